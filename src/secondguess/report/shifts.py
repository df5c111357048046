"""Accuracy, calibration and the certified rates' real errors, on the test split and under each of `shifts`."""

from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.stats import binomtest

from secondguess.evaluation.metrics import METRICS
from secondguess.report.canvas import BLUE, GREEN, GREY, ORANGE, canvas
from secondguess.report.recipes import Recipe, label
from secondguess.report.results import SEEDS, MetricRow, Results, metric_table
from secondguess.report.table import MISSING, Table, numeric
from secondguess.store.runs import Run

SHOWN = ("accuracy", "ece", "brier", "aurc")
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7")


class Shifts:
    """The results of the recipes that were tested under shifts, with a case for each recipe and shift."""

    def __init__(self, results: Results) -> None:
        self.results = results.having("shifts")
        self.labels = label(self.results.recipes)
        if len(self.results.recipes) == 1:
            self.labels = self.labels._replace(header=[], cells={self.results.recipes[0]: []}, notes=[])
        self.cases = {
            (recipe, shift): [*names, shift]
            for recipe, names in self.labels.cells.items()
            for shift in self.results.distinct("shift", recipe=recipe.name)
        }
        self.certified = self.results.frame.dropna(subset="max_error")
        self.rates = sorted(set(self.certified["max_error"]))

    @classmethod
    def of_run(cls, run: Run) -> Self:
        return cls(Results.of([Recipe([run])]))

    def table(self) -> Table:
        rows: list[MetricRow] = []
        for (recipe, shift), names in self.cases.items():
            cells = {metric: self.results.cell(recipe, "calibrated", metric, shift) for metric in SHOWN}
            for rate in self.rates:
                counts = self._counts(recipe, shift, rate)
                share = MISSING if counts.empty else numeric(f"{counts['test_share']:.1%}", value=counts["test_share"])
                cells[f"accepted at {100 * rate:g}%"] = share
                cells[f"error at {100 * rate:g}%"] = _error_cell(counts, rate)
            rows.append((names, cells))
        notes = [*self.labels.notes, "The calibrator is fitted on unshifted rows."]
        if self.rates:
            notes.append(
                "Each rate was certified on unshifted rows, and promises nothing under a shift. The error is that "
                "among the accepted rows, and is bold where a one-sided binomial test at 5% puts it above the rate."
            )
        if any(len(recipe.runs) > 1 for recipe in self.results.recipes):
            notes.append(f"{SEEDS} The shares accepted and their errors pool the seeds." if self.rates else SEEDS)
        header = [*self.labels.header, "shift"]
        return metric_table("The test split under each shift", header, rows, notes, keep_empty=True)

    def figure(self) -> Figure:
        """The table's means as bars, with a dashed line at each certified rate."""
        positions = np.arange(len(self.cases))
        height = 1.3 + len(self.cases) * max(0.35, 0.17 * len(self.rates))
        figure, axes = canvas(10 if self.rates else 7, height, ncols=3 if self.rates else 2, sharey=True)
        for metric, panel in zip(("accuracy", "ece"), axes, strict=False):
            means = [np.mean(self.results.values(recipe, "calibrated", metric, shift)) for recipe, shift in self.cases]
            panel.bar_label(panel.barh(positions, means, 0.6, color=GREY), fmt="%.3f", padding=3, fontsize=8)
            panel.set(xlabel=METRICS[metric].title, xmargin=0.2)
        if self.rates:
            self._draw_errors(axes[2], positions)
        axes[0].set_yticks(positions, [", ".join(names) for names in self.cases.values()], parse_math=False)
        axes[0].set_ylabel("shift")
        axes[0].invert_yaxis()
        return figure

    def _draw_errors(self, panel: Axes, positions: np.ndarray) -> None:
        width = 0.8 / len(self.rates)
        for index, rate in enumerate(self.rates):
            errors = [_error(self._counts(recipe, shift, rate)) for recipe, shift in self.cases]
            colour = COLOURS[index % len(COLOURS)]
            centres = positions - 0.4 + (index + 0.5) * width
            panel.barh(centres, errors, width, color=colour, alpha=0.6, label=f"{100 * rate:g}%")
            panel.axvline(rate, color=colour, linestyle="--", linewidth=1)
        panel.set_xlabel("errors among the accepted")
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.legend(title="certified", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))

    def _counts(self, recipe: Recipe, shift: str, rate: float) -> pd.Series:
        """Means over the seeds. A seed that did not certify the rate accepts nothing. Empty if none did."""
        rows = self.certified
        rows = rows[(rows["recipe"] == recipe.name) & (rows["shift"] == shift) & (rows["max_error"] == rate)]
        return rows.groupby("metric")["value"].sum() / len(recipe.runs)


def _error(counts: pd.Series) -> float:
    return counts["test_errors"] / counts["test_accepted"] if counts.get("test_accepted") else np.nan


def _error_cell(counts: pd.Series, rate: float) -> str:
    error = _error(counts)
    if np.isnan(error):
        return MISSING
    # The seeds are tested on the same rows, so the test has the counts of one seed.
    test = binomtest(round(counts["test_errors"]), max(round(counts["test_accepted"]), 1), rate, alternative="greater")
    return numeric(f"{error:.1%}", bold=test.pvalue < 0.05, value=error)
