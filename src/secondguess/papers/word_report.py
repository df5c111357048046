"""A word-level study's figures and tables: for its own report, the terminal, and `tables`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from secondguess.classifiers.sampling import percent_of_maximum
from secondguess.confidence.pipeline import Pipeline
from secondguess.explain.explainer import explain
from secondguess.explain.explanation import Explanation
from secondguess.explain.heatmap import PALETTES, Quantity, caption
from secondguess.files.writing import write_csv
from secondguess.pages import render
from secondguess.papers.claims import across_seeds
from secondguess.papers.word_level import DELETED_WORDS, FIGURE_3_TEXT, RANKED, Findings
from secondguess.report.canvas import GREY, canvas, save_figures
from secondguess.report.document import Document
from secondguess.report.explanation_page import explanation_page, reading_figures
from secondguess.report.results import Results
from secondguess.report.table import MISSING, Table, number, numeric, with_interval
from secondguess.report.terminal import show, show_explanation
from secondguess.store.files import write_text
from secondguess.store.runs import Run

INTERVALS = "Brackets hold 95% bootstrap intervals. Uncertainty is the raw trace."


def study_section(findings: Findings, folder: Path) -> str:
    """Write the figures and the words' statistics into a run's `folder`, and return HTML for its report."""
    write_text(folder / "words/figure_3.html", explanation_page(findings.sentence))
    with (folder / "words/statistics.csv").open("w", encoding="utf-8", newline="") as file:
        write_csv(file, list(findings.words), [findings.words.to_numpy().tolist()])
    return render(
        "word_level.html",
        figures=save_figures(_study_figures(findings), folder / "figures"),
        sentence=findings.sentence,
        caption=caption,
        extremes=[
            _extreme_words(findings.words, "Words that add the most doubt", sign=1),
            _extreme_words(findings.words, "Words that remove the most doubt", sign=-1),
        ],
        tables=[table(findings.numbers) for table in (_claims_table, _deletion_table, _stability_table)],
    )


def show_study(run: Run) -> None:
    claims = run.metrics["word_level"]["claims"].values()
    show(
        "The paper's claims, for this training seed:",
        *(f"  {claim['claim']}: {claim['verdict']}" for claim in claims),
        "",
    )
    show_explanation(explain(Pipeline.load(run), FIGURE_3_TEXT, run.config["study"]["positive"]), "paper")


def _study_figures(findings: Findings) -> dict[str, Figure]:
    classes = len(findings.sentence.by_class)
    figures = {}
    figures["figure_1a"], figures["figure_1b"] = reading_figures(findings.joined, findings.boundary)
    figures["figure_2a"] = _scatter_figure(findings.words, "aleatoric", classes)
    figures["figure_2b"] = _scatter_figure(findings.words, "epistemic", classes)
    for palette in PALETTES:
        suffix = "" if palette == "paper" else f"_{palette}"
        figures[f"figure_3a{suffix}"] = _text_figure(findings.sentence, "relevance", palette)
        figures[f"figure_3b{suffix}"] = _text_figure(findings.sentence, "total", palette)
    return figures


def _scatter_figure(words: pd.DataFrame, quantity: str, classes: int) -> Figure:
    """Figure 2: a dot for each word type, the frequent ones on top."""
    figure, axes = canvas(5.2, 4)
    words = words.sort_values("count", kind="stable")
    change = words[quantity] * percent_of_maximum(classes)
    dots = axes.scatter(
        words["relevance"], change, s=3, c=words["count"], norm=LogNorm(1, 100), linewidths=0, rasterized=True
    )
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.axvline(0, color=GREY, linewidth=0.5)
    axes.set(xlabel="mean relevance", ylabel=f"mean change in {quantity} uncertainty\n(% of maximum)")
    figure.colorbar(dots, label="occurrences", extend="max")
    return figure


def _text_figure(explanation: Explanation, view: Quantity, palette: str) -> Figure:
    """Figure 3: the text on its colours. A line breaks only at a space."""
    figure = Figure(figsize=(7.5, 1.3), dpi=200)
    renderer = FigureCanvasAgg(figure).get_renderer()
    x, y = 0.02, 0.78
    for piece in explanation._pieces(view):
        box = {"facecolor": np.divide(piece.background(view, palette), 255), "linewidth": 0, "pad": 1.0}
        ink = np.divide(piece.ink(view, palette), 255)
        drawn = figure.text(x, y, piece.text, size=12, color=ink, bbox=box if piece.word else None, parse_math=False)
        x += drawn.get_window_extent(renderer).width / figure.bbox.width + 0.003
        if x > 0.85 and piece.text.endswith(" "):
            x, y = 0.02, y - 0.24
    figure.text(0.02, 0.08, caption(view, palette).capitalize() + ".", size=8, color=GREY)
    return figure


def _claims_table(numbers: dict[str, Any]) -> Table:
    rows = []
    for claim in numbers["claims"].values():
        value = with_interval(claim["interval"], 4)
        above = [mean > claim["bar"] for mean in claim["by_mask_seed"]]
        in_favour = f"{sum(above)} of {len(above)}"
        rows.append([claim["claim"], claim["measure"], f"{claim['rows']:,}", value, in_favour, claim["verdict"]])
    header = ["claim", "measure", "n", "value", "mask seeds in favour", "verdict"]
    return Table("The paper's claims", header, rows, [INTERVALS])


def _deletion_table(numbers: dict[str, Any]) -> Table:
    changes = ["probability", "probability_beyond_random", "uncertainty", "uncertainty_beyond_random"]
    title = f"Change after deleting the top {DELETED_WORDS} words of {numbers['texts']['sample']} texts"
    header = ["words ranked by", *(name.replace("_", " ") for name in changes)]
    rows = [[row["ranking"], *(with_interval(row[name]) for name in changes)] for row in numbers["deletion"]]
    return Table(title, header, rows, [f"The probability is that of the class first predicted. {INTERVALS}"])


def _stability_table(numbers: dict[str, Any]) -> Table:
    texts = numbers["texts"]["sample"]
    title = f"Rank correlation of a text's words under two independent sets of masks, over {texts} texts"
    rows = [
        [str(row["passes"]), *(with_interval(row[name], bold=False) for name in RANKED)] for row in numbers["stability"]
    ]
    return Table(title, ["passes", *RANKED], rows)


def _extreme_words(words: pd.DataFrame, title: str, sign: int) -> Table:
    """Among words seen often enough for a mean to say something."""
    steady = words[words["count"] >= min(20, words["count"].median())]
    top = steady.loc[(sign * steady["total"]).nlargest(15).index]
    rows = [[row.word, f"{row.count:,}", f"{row.relevance:+.3f}", f"{row.total:+.4f}"] for row in top.itertuples()]
    return Table(title, ["word", "count", "relevance", "uncertainty"], rows)


def add_word_level(document: Document, results: Results) -> None:
    """A column for each run, since its intervals are over that run's own texts and words."""
    recipes = results.having("word_level").recipes
    if not recipes:
        return
    shared = set.intersection(*(set(recipe.overrides.items()) for recipe in recipes))
    columns = {}
    notes = []
    for place, recipe in enumerate(recipes, 1):
        own = [f"{key}={value}" for key, value in recipe.overrides.items() if (key, value) not in shared]
        notes.append(f"Column {place}: {', '.join(own) or 'the defaults'}.")
        name = f"{place}: {recipe.first.manifest['choices']['model']}"
        for seed, run in recipe.by_seed.items():
            columns[f"{name}, seed {seed}" if len(recipe.runs) > 1 else name] = _column(run)
        if len(recipe.runs) > 1:
            columns[f"{name}, all seeds"] = _verdicts(recipe.runs)
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, MISSING) for column in columns.values())] for name in names]
    notes.append("Brackets hold 95% bootstrap intervals. A claim holds only if it does for three training seeds.")
    document.tables["word_level"] = Table("The word-level experiment", ["measure", *columns], rows, notes)


def _verdicts(runs: list[Run]) -> dict[str, str]:
    by_claim: dict[str, list[str]] = {}
    for run in runs:
        for claim in run.metrics["word_level"]["claims"].values():
            by_claim.setdefault(f"{claim['claim']}: verdict", []).append(claim["verdict"])
    return {name: across_seeds(verdicts) for name, verdicts in by_claim.items()}


def _column(run: Run) -> dict[str, str]:
    study = run.metrics["word_level"]
    column = {"Decomposition": run.config["mc"]["decomposition"], "Test accuracy": number(run.metrics["accuracy"])}
    for name, count in study["texts"].items():
        column[f"Texts: {name}"] = numeric(f"{count:,}", value=count)
    for name, value in study.get("shape", {}).items():
        column[f"Figure 2: {name}"] = number(value)
    for claim in study["claims"].values():
        column[claim["claim"]] = with_interval(claim["interval"], 4, bold=False)
        column[f"{claim['claim']}: verdict"] = claim["verdict"]
    for row in study["deletion"]:
        if row["ranking"] != "random":
            quantity = "uncertainty" if "uncertainty" in row["ranking"] else "probability"
            measure = f"Deleting by {row['ranking']}: change in {quantity} beyond random"
            column[measure] = with_interval(row[f"{quantity}_beyond_random"])
    for row in study["stability"]:
        cells = (f"{row[name][0]:.2f}" if row[name] else MISSING for name in ("relevance", "total"))
        column[f"Stability of relevance / uncertainty, {row['passes']} passes"] = " / ".join(cells)
    return column
