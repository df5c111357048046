"""Saved runs whose metrics are set by hand."""

import json
import shutil
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from secondguess.store.files import checksum

SAVED = Path(__file__).parents[1] / "saved/format_3/cosine"


def section(accuracy, accepted, errors):
    certified = {"threshold": 0.9, "test_share": accepted / 1000, "test_accepted": accepted, "test_errors": errors}
    rates = [{"max_error": 0.01, "threshold": None}, {"max_error": 0.05} | certified]
    calibrated = {"accuracy": accuracy, "ece": 1 - accuracy, "brier": 0.1, "aurc": 0.02}
    confidence = {"calibrated": calibrated, "baseline": {}}
    return {"accuracy": accuracy, "confidence": confidence, "guarantee": {"rates": rates}}


def save(root, model, seed, typos):
    folder = shutil.copytree(SAVED, root / f"{model}_{seed}")
    metrics, manifest = (json.loads((folder / f"{name}.json").read_text()) for name in ("metrics", "manifest"))
    metrics |= section(0.9, 800, 42) | {"shifts": {"typos": typos} if typos else {}}
    (folder / "metrics.json").write_text(json.dumps(metrics))
    manifest["files"]["metrics.json"] = checksum(folder / "metrics.json")
    manifest["config"]["seed"] = seed
    manifest["config"]["dataset"]["name"] = model
    manifest["overrides"] = [f"model={model}", f"seed={seed}"]
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_each_shift_stands_beside_the_test_split_in_a_table_and_a_figure(cli, tmp_path):
    save(tmp_path, "gru", 0, section(0.5, 0, 0))
    save(tmp_path, "lstm", 0, section(0.6, 500, 50))
    save(tmp_path, "lstm", 1, section(0.8, 300, 70))
    save(tmp_path, "unshifted", 0, None)
    with mock.patch("matplotlib.figure.Figure.savefig", autospec=True) as drawn:
        cli("tables", tmp_path, "--metrics", "fpr95")
    lines = (tmp_path / "tables/shifts.md").read_text().splitlines()
    assert [line for line in lines if line.startswith("| ") and "---" not in line] == [
        "| model | shift | accuracy | ECE | Brier | AURC | accepted at 5% | error at 5% |",
        "| gru | none | 0.900 | 0.100 | 0.100 | 0.0200 | 80.0% | 5.2% |",
        "| gru | typos | 0.500 | 0.500 | 0.100 | 0.0200 | 0.0% | – |",
        "| lstm | none | 0.900 ± 0.000 | 0.100 ± 0.000 | 0.100 ± 0.000 | 0.0200 ± 0.0000 | 80.0% | 5.2% |",
        "| lstm | typos | 0.700 ± 0.141 | 0.300 ± 0.141 | 0.100 ± 0.000 | 0.0200 ± 0.0000 | 40.0% | **15.0%** |",
    ]
    assert pd.read_csv(tmp_path / "tables/shifts.csv")["error at 5% value"][3] == pytest.approx(0.15)
    widths = [[bar.get_width() for bar in axes.patches[2:]] for axes in drawn.call_args.args[0].axes]
    assert widths == [pytest.approx(bars) for bars in ([0.9, 0.7], [0.1, 0.3], [0.0525, 0.15])]


def test_runs_without_shifts_have_neither(cli, tmp_path):
    save(tmp_path, "lstm", 0, None)
    cli("tables", tmp_path, "--metrics", "fpr95")
    assert not list(tmp_path.glob("tables/shifts*"))
