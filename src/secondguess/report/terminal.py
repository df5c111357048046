"""Results on stdout."""

import shlex
from pathlib import Path

from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.text import Text

from secondguess.console import printable
from secondguess.explain.explanation import Explanation
from secondguess.explain.heatmap import TWO_KINDS, caption
from secondguess.guarantee.outcomes import RATES
from secondguess.report import guarantee_text, run_tables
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
    from secondguess.report import findings  # `explain` does without pandas.

    guarantee = run.metrics.get("guarantee")
    decision = [*guarantee_text.certified_sentences(guarantee), *guarantee_text.class_sentences(guarantee)]
    missed = guarantee_text.missed_sentences(guarantee)
    measured = [findings.accuracy(run), *findings.audit(run), *run_tables.facts(run)]
    show(*findings.doubts(run))
    if "path" in run.config["dataset"]:  # Someone who brings a file wants the decision. The report has the rest.
        show(*decision, *missed[:1], *guarantee_text.conditions(guarantee), _next_step(run), "", *measured)
    else:
        show(run_tables.confidence_table(run, standard=False), *measured)
        if guarantee:
            show(*decision, *missed, *guarantee_text.conditions(guarantee))
    show(*filter(None, [findings.model_table(run)]))
    if "shifts" in run.metrics:
        from secondguess.report.shifts import Shifts

        show(Shifts.of_run(run).table())


def _next_step(run: Run) -> str:
    guarantee = run.metrics.get("guarantee")
    predict = f"Next: secondguess predict {shlex.quote(str(_near(run.folder)))} NEW_FILE"
    if guarantee is None:
        return predict
    rates = [rate["max_error"] for rate in guarantee_text.certified_rates(guarantee)]
    if guarantee["withheld"]:
        return "Next: follow the advice above. Until then, every row goes to review."
    if not rates or rates[0] > max(RATES):
        return (
            "Next: label more rows, drawn at random, and run this again. Or finish one file with `secondguess label`."
        )
    return f"{predict} --max-error {rates[0]:g}"


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def show_report_path(run: Run) -> None:
    show(f"Report: {_near(run.folder / 'report.html')}")


def show_explanation(explanation: Explanation, palette: str) -> None:
    reasons = ", ".join(f"'{word}'" for word in explanation._reasons())
    show(
        f"Prediction: {explanation.prediction} (confidence {explanation.confidence:.3f})",
        f"{explanation.prediction} rather than {explanation.runner_up}, "
        + (f"because of {reasons}." if reasons else "and no single word decides that."),
        *explanation.notes,
    )
    for view, title in explanation._views().items():
        show("", f"{title}: {caption(view, palette)}")
        text = Text()
        for piece in explanation._pieces(view):
            ink, background = (Color.from_rgb(*paint(view, palette)) for paint in (piece.ink, piece.background))
            style = Style(color=ink, bgcolor=background) if piece.word else Style(dim=piece.unread, strike=piece.unread)
            text.append(printable(f"[not read: {piece.text}]" if piece.unread else piece.text), style)
        _stdout().print(text, soft_wrap=True)
    columns = ["support", *explanation.final]
    strongest = sorted(explanation.words, key=lambda word: -abs(word.support))[:10]
    rows = [
        [word.text, *(f"{getattr(word, name):+.3f}" for name in columns)]
        for word in sorted(strongest, key=lambda word: word.start)
    ]
    if rows:
        show(
            "", Table("The words that matter most", ["word", *columns], rows, [TWO_KINDS] if explanation.final else [])
        )
