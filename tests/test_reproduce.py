import importlib
from pathlib import Path


def test_publishing_some_steps_leaves_the_other_steps_rows(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    reproduce = importlib.import_module("reproduce")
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
