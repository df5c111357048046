"""The folder that `secondguess tables` writes, and its tables that set recipes side by side."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from secondguess.console import printable
from secondguess.evaluation.scores import score_title
from secondguess.report.canvas import save_figures
from secondguess.report.differences import against_table, gains_table, recipe_table
from secondguess.report.recipes import Recipe, caveats, label, rows_digest
from secondguess.report.results import MetricRow, Results, metric_table
from secondguess.report.shifts import Shifts
from secondguess.report.table import Table
from secondguess.store.files import digest, write_text
from secondguess.store.runs import Run

LATEX = r"""\documentclass{article}
\usepackage[margin=1.5cm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
%s\end{document}
"""

# The columns where the user names none.
SWEEP = ["accuracy", "auroc", "aurc", "coverage_at_1pct", "brier", "novelty_auroc"]
SCORES = ["accuracy", "auroc", "aurc", "coverage_at_1pct", "novelty_auroc", "fpr95"]


@dataclass
class Document:
    """Tables, figures and the frames behind them, each under the name of its file. `metrics` are the user's choice."""

    metrics: list[str] | None = None
    problems: list[str] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    frames: dict[str, pd.DataFrame] = field(default_factory=dict)

    def add_comparisons(self, results: Results, other: Run) -> None:
        rows = rows_digest(other)
        paired = []
        for recipe in results.recipes:
            if rows_digest(recipe.first) == rows:
                paired.append(recipe)
                continue
            for run in recipe.runs:
                self.problems.append(f"{run.folder} is not compared with {other.folder}: the test rows differ.")
        self.tables["against"] = against_table(paired, other, self.metrics)
        self.tables["against_recipe"] = recipe_table(paired, other, self.metrics)

    def add_sweeps(self, results: Results, root: Path) -> None:
        """Each folder of runs under `root` gets tables of its own. The word-level experiments have others instead."""
        sweeps: dict[str, list[Recipe]] = {}
        for recipe in results.recipes:
            if not recipe.first.metrics.keys() & {"word_level", "decomposition"}:
                folder = "/".join(recipe.first.folder.relative_to(root).parts[:-1])
                sweeps.setdefault(folder, []).append(recipe)
        for folder, recipes in sweeps.items():
            sweep = results.only(recipes)
            suffix = f"_{folder}".rstrip("_") if re.fullmatch(r"[a-z0-9_-]*", folder) else f"_{digest(folder)[:8]}"
            for name, query in (("sweep", sweep_table), ("gains", gains_table), ("scores", scores_table)):
                if table := query(sweep, folder or root.resolve().name, self.metrics):
                    self.tables[name + suffix] = table
            shifts = Shifts(sweep)
            if shifts.cases:
                self.tables[f"shifts{suffix}"] = shifts.table()
                self.figures[f"shifts{suffix}"] = shifts.figure()
            if len(recipes) > 1:  # The tables say so too, but their CSV files have no notes.
                self.problems += caveats({recipe: recipe.name for recipe in recipes})

    def markdown(self) -> str:
        return "\n".join(table.markdown() for table in self.tables.values())

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            table.save(folder / name)
        for name, frame in self.frames.items():
            frame.to_parquet(folder / f"{name}.parquet")
        save_figures(self.figures, folder)
        write_text(folder / "all.tex", LATEX % "".join(f"\\input{{{name}}}\\clearpage\n" for name in self.tables))
        write_text(folder / "problems.txt", "".join(f"{printable(line)}\n" for line in self.problems))


def sweep_table(results: Results, folder: str, asked: list[str] | None) -> Table:
    """What each recipe delivers, and under a fusion, each of its parts alone."""
    labels = label(results.recipes)
    rows: list[MetricRow] = []
    for recipe, names in labels.cells.items():
        errors = np.mean(results.values(recipe, "calibrated", "calibration_errors"))
        cells = {}
        for metric in asked or SWEEP:  # A run finds out-of-scope texts by its novelty, not by its confidence.
            score = "novelty" if metric in ("novelty_auroc", "fpr95") else "calibrated"
            cells[metric] = results.cell(recipe, score, metric)
        rows.append(([*names, str(len(recipe.runs)), f"{errors:,.0f}", "calibrated"], cells))
        for part in results.parts(recipe):
            alone = {metric: results.cell(recipe, part, metric) for metric in cells}
            rows.append(([*names, "", "", score_title(part)], alone))
    notes = labels.notes
    if len(rows) > len(results.recipes):
        notes.append("A part alone gives its own answers, with its own probability.")
    header = [*labels.header, "seeds", "calibration errors", "score"]
    return metric_table(f"Runs in {folder}", header, rows, notes + results.seed_notes(), keep_empty=bool(asked))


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
            if results.values(recipe, score, "rows")[0] < len(predictions):
                partial.append(score_title(score))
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
    return metric_table(f"Every score in {folder}", header, rows, notes + results.seed_notes(), keep_empty=bool(asked))
