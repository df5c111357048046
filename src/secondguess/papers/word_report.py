"""A word-level study's part of a run's report, folder and terminal output."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from secondguess.confidence.pipeline import Pipeline
from secondguess.explain.explainer import explain
from secondguess.explain.heatmap import PALETTES, caption
from secondguess.files.writing import write_csv
from secondguess.pages import render
from secondguess.papers.faithfulness import DELETED_WORDS
from secondguess.papers.word_figures import scatter_figure, text_figure
from secondguess.papers.word_level import FIGURE_3_TEXT, Findings
from secondguess.report.canvas import save_figures
from secondguess.report.explanation_page import explanation_page, reading_figures
from secondguess.report.table import Table, with_interval
from secondguess.report.terminal import show, show_explanation
from secondguess.store.runs import Run


def study_section(findings: Findings, folder: Path) -> str:
    """Write the figures and the words' statistics into a run's `folder`, and return HTML for its report."""
    _write_words(findings, folder / "words")
    return render(
        "word_level.html",
        figures=save_figures(_study_figures(findings, len(findings.sentence.by_class)), folder / "figures"),
        sentence=findings.sentence,
        caption=caption,
        extremes=[
            extreme_words(findings.words, f"Words that {verb} the most doubt", sign)
            for verb, sign in (("add", 1), ("remove", -1))
        ],
        tables=study_tables(findings.numbers).values(),
    )


def show_study(run: Run) -> None:
    show(*(f"{one['claim']}: {one['verdict']}" for one in run.metrics["word_level"]["claims"].values()), "")
    show_explanation(explain(Pipeline.load(run), FIGURE_3_TEXT, run.config["study"]["positive"]), "paper")


def _study_figures(findings: Findings, classes: int) -> dict[str, Figure]:
    figures = dict(zip(("figure_1a", "figure_1b"), reading_figures(findings.joined, findings.boundary), strict=True))
    figures["figure_2a"] = scatter_figure(findings.words, "aleatoric", classes)
    figures["figure_2b"] = scatter_figure(findings.words, "epistemic", classes)
    for palette in PALETTES:
        suffix = "" if palette == "paper" else f"_{palette}"
        figures[f"figure_3a{suffix}"] = text_figure(findings.sentence, "relevance", palette)
        figures[f"figure_3b{suffix}"] = text_figure(findings.sentence, "total", palette)
    return figures


def _write_words(findings: Findings, folder: Path) -> None:
    folder.mkdir()
    (folder / "figure_3.html").write_text(explanation_page(findings.sentence), encoding="utf-8")
    with (folder / "statistics.csv").open("w", encoding="utf-8", newline="") as file:
        write_csv(file, list(findings.words), [findings.words.to_numpy().tolist()])


def study_tables(numbers: dict[str, Any]) -> dict[str, Table]:
    intervals = "Brackets hold 95% bootstrap intervals. Uncertainty is the raw trace."
    claims = [
        [
            claim["claim"],
            claim["measure"],
            f"{claim['rows']:,}",
            with_interval(claim["interval"], 4),
            f"{sum(value > 0 for value in claim['by_mask_seed'])} of {len(claim['by_mask_seed'])}",
            claim["verdict"],
        ]
        for claim in numbers["claims"].values()
    ]
    changes = ["probability", "probability_beyond_random", "uncertainty", "uncertainty_beyond_random"]
    ranked, sample = ["relevance", "total", "epistemic"], numbers["texts"]["sample"]
    return {
        "claims": Table(
            "The paper's claims",
            ["claim", "measure", "n", "value", "mask seeds in favour", "verdict"],
            claims,
            [intervals],
        ),
        "deletion": Table(
            f"Change after deleting the top {DELETED_WORDS} words of {sample} texts",
            ["words ranked by", *(name.replace("_", " ") for name in changes)],
            [[row["ranking"], *(with_interval(row[name]) for name in changes)] for row in numbers["deletion"]],
            [f"The probability is that of the class first predicted. {intervals}"],
        ),
        "stability": Table(
            f"Rank correlation of a text's words under two independent sets of masks, over {sample} texts",
            ["passes", *ranked],
            [
                [str(row["passes"]), *(with_interval(row[n], bold=False) for n in ranked)]
                for row in numbers["stability"]
            ],
        ),
    }


def extreme_words(words: pd.DataFrame, title: str, sign: int) -> Table:
    """Among words seen often enough for a mean to say something."""
    steady = words[words["count"] >= min(20, words["count"].median())]
    top = steady.loc[(sign * steady["total"]).nlargest(15).index]
    rows = [
        [w["word"], f"{w['count']:,}", f"{w['relevance']:+.3f}", f"{w['total']:+.4f}"] for w in top.to_dict("records")
    ]
    return Table(title, ["word", "count", "relevance", "uncertainty"], rows)
