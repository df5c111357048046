"""Results on stdout."""

from pathlib import Path

from rich.console import Console
from rich.style import Style
from rich.text import Text

from secondguess.api import Model
from secondguess.console import printable
from secondguess.explain.explanation import Explanation
from secondguess.explain.heatmap import View, caption, pieces
from secondguess.papers.word_level import FIGURE_3_TEXT
from secondguess.report import run_tables
from secondguess.report.table import Table
from secondguess.store.runs import Run


def _stdout() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


def show(*items: str | Table) -> None:
    console = _stdout()
    for item in items:
        if isinstance(item, Table):
            console.print(item.terminal())
        for line in item.notes if isinstance(item, Table) else [item]:
            console.print(printable(line), soft_wrap=True)


def show_run(run: Run) -> None:
    show(run_tables.confidence_table(run), *run_tables.facts(run))
    if "guarantee" in run.metrics:
        show(*run_tables.answers(run))
    if "word_level" in run.metrics:
        show(*(f"{one['claim']}: {one['verdict']}" for one in run.metrics["word_level"]["claims"].values()), "")
        show_explanation(Model.load(run).explain(FIGURE_3_TEXT, run.config["study"]["positive"]), "paper")
    report, here = run.folder / "report.html", Path.cwd()
    show(f"Report: {report.relative_to(here) if report.is_relative_to(here) else report}")


def show_explanation(explanation: Explanation, palette: str) -> None:
    show(f"Prediction: {explanation.prediction} (confidence {explanation.confidence:.3f})", *explanation.notes)
    titles: dict[View, str] = {"relevance": f"Relevance for '{explanation.label}'", "total": "Uncertainty"}
    for view, title in titles.items():
        show("", f"{title}: {caption(view, palette)}")
        text = Text()
        for piece in pieces(explanation, view):
            ink, background = (
                "#{:02x}{:02x}{:02x}".format(*colour)
                for colour in (piece.ink(view, palette), piece.background(view, palette))
            )
            style = Style(color=ink, bgcolor=background) if piece.word else Style(dim=piece.unread, strike=piece.unread)
            text.append(printable(f"[not read: {piece.text}]" if piece.unread else piece.text), style)
        _stdout().print(text, soft_wrap=True)
    strongest = sorted(explanation.words, key=lambda word: -abs(word.total))[:10]
    rows = [
        [word.text, *(f"{value:+.3f}" for value in (word.relevance, word.aleatoric, word.epistemic, word.total))]
        for word in sorted(strongest, key=lambda word: word.start)
    ]
    if rows:
        show(
            "", Table("Largest changes in uncertainty", ["word", "relevance", "aleatoric", "epistemic", "total"], rows)
        )
