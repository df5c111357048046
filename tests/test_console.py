import io
import subprocess
import sys

import pytest
import toy

from secondguess import console
from secondguess.classifiers.lexical import Lexical


def test_a_terminal_shows_one_line_for_nested_work(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(console.stderr, "_file", screen)
    monkeypatch.setattr(console.stderr, "_force_terminal", True)
    shown = []
    with console.step("Fitting"):
        shown.append(console._line.get_renderable())
        for _ in console.track("ab", "Folds"):
            for _ in console.track("abc", "Texts"):
                shown.append(console._line.get_renderable())
    lines = [list(group.renderables[0].columns[0].cells) for group in shown]
    assert [[cell.plain for cell in line] for line in lines] == [["Fitting"], *[["Folds"]] * 6]
    assert not console._line.live.is_started


def test_a_failure_ends_the_work_that_was_shown():
    class Failing(Lexical):
        kind = "tests.failing"

        def classify(self, texts):
            raise MemoryError

    with pytest.raises(MemoryError) as failure:
        Failing().outputs(["a", "b"], description="Scoring")
    assert failure.traceback  # It keeps the frames alive, as a notebook does.
    assert not console._line.tasks


def test_an_audit_imports_no_torch_and_is_brief(tmp_path):
    rows = [
        (text, label, label if row % 12 else "login", 0.6 + (row % 7) / 30 + (row % 12 > 0) / 10)
        for row, (text, label) in enumerate(toy.tickets(900))
    ]
    log = toy.write_csv(tmp_path / "log.csv", rows, ("text", "label", "prediction", "confidence"))
    program = "import sys; from secondguess.cli import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", program, "audit", log, f"hydra.run.dir={tmp_path / 'run'}"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [line for line in done.stderr.splitlines() if "fold" in line] == ["Cross-fitting 5 folds"]
    assert len(done.stdout.splitlines()) <= 13
    assert "Next: secondguess predict" in done.stdout
    assert "Pearson" not in done.stdout
    assert "Pearson" in (tmp_path / "run/report.html").read_text()
