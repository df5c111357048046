"""Recipes side by side: the tables `sweep` and `scores`."""

import numpy as np

from secondguess.evaluation.metrics import describe
from secondguess.evaluation.scores import score_title
from secondguess.report.recipes import label
from secondguess.report.results import SEEDS, Results
from secondguess.report.table import MISSING, Table

# The columns where the user names none.
SWEEP = ["accuracy", "auroc", "aurc", "coverage_at_1pct", "brier", "novelty_auroc"]
SCORES = ["accuracy", "auroc", "aurc", "coverage_at_1pct", "novelty_auroc", "fpr95"]

MetricRow = tuple[list[str], dict[str, str]]  # the cells that name the row, and a cell for each metric


def metric_table(title: str, header: list[str], rows: list[MetricRow], notes: list[str], keep_empty: bool) -> Table:
    """A column for each metric. One without any value is left out, unless the user asked for it."""
    names = [name for name in rows[0][1] if keep_empty or any(cells[name] != MISSING for _, cells in rows)]
    metrics = [describe(name) for name in names]
    if lower := [metric.title for metric in metrics if metric.lower_is_better]:
        notes = [*notes, f"Lower is better for {', '.join(lower)}."]
    lines = [[*labels, *(cells[name] for name in names)] for labels, cells in rows]
    return Table(title, [*header, *(metric.title for metric in metrics)], lines, notes)


def seed_notes(results: Results) -> list[str]:
    return [SEEDS] if any(len(recipe.runs) > 1 for recipe in results.recipes) else []


def sweep_table(results: Results, folder: str, asked: list[str] | None) -> Table:
    """What each recipe delivers, and under a fusion, each of its parts alone."""
    labels = label(results.recipes)
    rows: list[MetricRow] = []
    for recipe, names in labels.cells.items():
        errors = np.mean(results.values(recipe, "calibrated", "calibration_errors"))
        cells = {}
        for metric in asked or SWEEP:  # A run finds out-of-scope texts by its novelty, not by its confidence.
            cells[metric] = results.cell(
                recipe, "novelty" if metric in ("novelty_auroc", "fpr95") else "calibrated", metric
            )
        rows.append(([*names, str(len(recipe.runs)), f"{errors:,.0f}", "calibrated"], cells))
        for part in results.parts(recipe):
            rows.append(
                ([*names, "", "", score_title(part)], {name: results.cell(recipe, part, name) for name in cells})
            )
    notes = labels.notes
    if len(rows) > len(results.recipes):
        notes.append("A part alone gives its own answers, with its own probability.")
    header = [*labels.header, "seeds", "calibration errors", "score"]
    return metric_table(f"Runs in {folder}", header, rows, notes + seed_notes(results), keep_empty=bool(asked))


def scores_table(results: Results, folder: str, asked: list[str] | None) -> Table:
    """Every score, as a detector of errors and of out-of-scope texts. Those of the run's own answers come first."""
    labels = label(results.recipes)
    rows: list[MetricRow] = []
    partial = []
    for recipe, names in labels.cells.items():
        predictions = recipe.first.predictions
        scores = results.distinct("score", recipe=recipe.name)
        apart = [score for score in scores if f"{score}_correct" in predictions]
        for score in sorted(scores, key=lambda score: score in apart):
            title = f"{score_title(score)} †" if score in apart else score_title(score)
            rows.append(([*names, title], {metric: results.cell(recipe, score, metric) for metric in asked or SCORES}))
        partial += [
            score_title(score) for score in scores if results.values(recipe, score, "rows")[0] < len(predictions)
        ]
    notes = [
        *labels.notes,
        "A recipe's scores all judge the same predictions, except those marked †, which give their own.",
    ]
    if results.distinct("score", metric="novelty_auroc"):
        notes.append(
            "AUROC is for finding errors, and novelty AUROC for finding out-of-scope texts. "
            "FPR95 is the share of those kept when 95% of the others are."
        )
    if partial:
        notes.append(f"Measured on only the rows that they rated: {', '.join(dict.fromkeys(partial))}.")
    header = [*labels.header, "score"]
    return metric_table(f"Every score in {folder}", header, rows, notes + seed_notes(results), keep_empty=bool(asked))
