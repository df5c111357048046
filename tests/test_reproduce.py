import importlib
import json
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def reproduce(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return importlib.import_module("reproduce")


def test_what_is_published_was_made_by_todays_steps(reproduce):
    record = json.loads((ROOT / "outputs/reference/provenance.json").read_text())
    assert {run["command"] for run in record.values()} == {
        shlex.join(reproduce.command(step)) for step in reproduce.STEPS
    }
    published = {path.stem for path in (ROOT / "outputs/reference/metrics").iterdir()}
    assert published == {name.replace("/", "_") for name in record}


def test_publishing_some_steps_leaves_the_other_steps_rows(reproduce, tmp_path):
    names = ["gains.csv", "word_level.csv", "problems.txt", "traffic.csv", "gains_ablation_traffic.csv"]
    for side, inputs in (("old", ["table_2", "gains"]), ("new", ["gains", "traffic"])):
        (tmp_path / side).mkdir()
        for name in names:
            (tmp_path / side / name).write_text(side)
        (tmp_path / side / "all.tex").write_text(
            "".join(f"\\input{{{table}}}\n" for table in inputs) + "\\end{document}"
        )

    def published(finished):
        reproduce.copy_tables(tmp_path / "new", tmp_path / "old", set(finished))
        return [(tmp_path / "old" / name).read_text() for name in names]

    assert published(["default", "word_level_gru", "ablation_traffic"]) == ["old"] * 4 + ["new"]
    assert (
        tmp_path / "old/all.tex"
    ).read_text() == "\\input{table_2}\n\\input{gains}\n\\input{traffic}\n\\end{document}"
    assert published(reproduce.PAPERS)[1] == "new"
    assert published(reproduce.STEPS) == ["new"] * 5
