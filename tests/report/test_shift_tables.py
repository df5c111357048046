from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from secondguess.report.shifts import shift_figure, shift_table
from secondguess.report.table import Bold


def section(accuracy, accepted, errors):
    certified = {"threshold": 0.9, "test_share": accepted / 1000, "test_accepted": accepted, "test_errors": errors}
    rates = [{"max_error": 0.01, "threshold": None}, {"max_error": 0.05} | certified]
    calibrated = {"ece": 1 - accuracy, "brier": 0.1, "aurc": 0.02}
    return {"accuracy": accuracy, "confidence": {"calibrated": calibrated}, "guarantee": {"rates": rates}}


def saved(seed, typos, model="lstm"):
    return SimpleNamespace(
        folder=Path(model, str(seed)),
        config={"seed": seed, "model": model},
        manifest={"overrides": [f"model={model}", f"seed={seed}"], "data": {"checksums": {}}},
        metrics=section(0.9, 800, 42) | ({"shifts": {"typos": typos}} if typos else {}),
    )


RUNS = [saved(0, section(0.6, 500, 50)), saved(1, section(0.8, 300, 70)), saved(0, section(0.5, 0, 0), "gru")]


def test_the_table_sets_each_shift_beside_the_test_split(tmp_path):
    table = shift_table(RUNS)
    assert table.header == ["model", "shift", "accuracy", "ECE", "Brier", "AURC", "accepted at 5%", "error at 5%"]
    assert [[*row[:3], *row[-2:]] for row in table.rows] == [
        ["lstm", "none", "0.900 ± 0.000", "80.0%", "5.2%"],
        ["lstm", "typos", "0.700 ± 0.141", "40.0%", "15.0%"],
        ["gru", "none", "0.900", "80.0%", "5.2%"],
        ["gru", "typos", "0.500", "0.0%", "–"],
    ]
    assert [isinstance(row[-1], Bold) for row in table.rows] == [False, True, False, False]
    table.save(tmp_path / "shifts")
    assert pd.read_csv(tmp_path / "shifts.csv")["error at 5% value"][1] == pytest.approx(0.15)


def test_the_figure_draws_the_same_numbers():
    widths = [[bar.get_width() for bar in axes.patches] for axes in shift_figure(RUNS[:2]).axes]
    assert widths == [pytest.approx(one) for one in ([0.9, 0.7], [0.1, 0.3], [0.0525, 0.15])]


def test_runs_without_shifts_have_neither():
    assert shift_table([saved(0, None)]) is shift_figure([saved(0, None)]) is None
