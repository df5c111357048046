"""What runs have measured, as one long frame. A table is a query on it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from secondguess.errors import SecondguessError
from secondguess.evaluation.metrics import MEASURES, METRICS, Metric, Undefined, describe, ece
from secondguess.evaluation.scores import ALONE, confidence_scores
from secondguess.report.recipes import Recipe, find_recipes, run_folders
from secondguess.report.table import MISSING, Table, mean_and_spread
from secondguess.store.runs import Run

UNSHIFTED = "none"
SEEDS = "With several seeds, a cell is their mean ± their standard deviation."

MetricRow = tuple[list[str], dict[str, str]]  # the cells that name the row, and a cell for each metric


class Measurement(NamedTuple):
    score: str
    metric: str
    value: float  # NaN if it is undefined
    shift: str = UNSHIFTED
    undefined: str = ""  # the reason
    max_error: float = np.nan  # the certified rate, for a count of the test rows that it accepts


@dataclass(frozen=True)
class Results:
    recipes: list[Recipe]
    frame: pd.DataFrame  # a row for each number: its `recipe`, `run` and `seed`, and the fields of `Measurement`

    @classmethod
    def of(cls, recipes: list[Recipe], complete: bool = False) -> Self:
        """What the runs saved. `complete` adds the metrics that their callbacks left out."""
        rows = []
        for recipe in recipes:
            for run in recipe.runs:
                with run.reading():
                    found = list(_saved(run))
                    if complete:
                        found += _unsaved(run, found)
                rows += [(recipe.name, str(run.folder), run.config["seed"], *row) for row in found]
        return cls(recipes, pd.DataFrame(rows, columns=["recipe", "run", "seed", *Measurement._fields]))

    def only(self, recipes: list[Recipe]) -> "Results":
        return Results(recipes, self.frame[self.frame["recipe"].isin([recipe.name for recipe in recipes])])

    def having(self, section: str) -> "Results":
        """Of the recipes whose metrics.json has that section."""
        return self.only([recipe for recipe in self.recipes if recipe.first.metrics.get(section)])

    @cached_property
    def _by_seed(self) -> dict[tuple[str, ...], list[float]]:
        return self.frame.groupby(["recipe", "shift", "score", "metric"])["value"].agg(list).to_dict()

    def values(self, recipe: Recipe, score: str, metric: str, shift: str = UNSHIFTED) -> list[float]:
        """One for each seed, or a NaN if any seed lacks it."""
        values = self._by_seed.get((recipe.name, shift, score, metric), [])
        return values if len(values) == len(recipe.runs) else [np.nan]

    def cell(self, recipe: Recipe, score: str, metric: str, shift: str = UNSHIFTED) -> str:
        return mean_and_spread(self.values(recipe, score, metric, shift), describe(metric).digits)

    def distinct(self, column: str, **equal: str) -> list[str]:
        """The scores, metrics or shifts of the rows that match, in the order in which the runs saved them."""
        rows = self.frame[self.frame["max_error"].isna()]
        for name, value in equal.items():
            rows = rows[rows[name] == value]
        return rows[column].unique().tolist()

    def parts(self, recipe: Recipe) -> list[str]:
        """The scores of a fusion's parts, the main classifier's first."""
        scores = self.distinct("score", recipe=recipe.name)
        return [score for score in scores if score.startswith(ALONE) or score == "ensemble"]

    def seed_notes(self) -> list[str]:
        return [SEEDS] if any(len(recipe.runs) > 1 for recipe in self.recipes) else []

    def metrics_named(self, names: list[str]) -> list[str]:
        """Each must be one of our metrics, or a number that a user's callback saved."""
        known = dict.fromkeys([*METRICS, *self.distinct("metric", score="calibrated")])
        if unknown := [name for name in names if name not in known]:
            raise SecondguessError(f"--metrics: there is no metric '{unknown[0]}'. Choose among {', '.join(known)}.")
        return list(dict.fromkeys(names))


def gather(root: Path, planned: dict[Path, list[str]]) -> tuple[Results, list[str]]:
    """The runs under a folder, and a sentence for each that was left out, or was `planned` and never began."""
    if not root.is_dir():
        raise SecondguessError(f"There is no folder {root}.")
    folders = run_folders(root)
    recipes, problems = find_recipes(folders)
    if not recipes:
        raise SecondguessError("\n".join([f"There is no finished run under {root}.", *problems]))
    for folder, overrides in planned.items():
        if folder not in folders:
            problems.append(f"The run {folder} is missing: {' '.join(overrides)}")
    return Results.of(recipes, complete=True), problems


def metric_table(title: str, header: list[str], rows: list[MetricRow], notes: list[str], keep_empty: bool) -> Table:
    """A column for each metric. One without any value is left out, unless the user asked for it."""
    names = [name for name in rows[0][1] if keep_empty or any(cells[name] != MISSING for _, cells in rows)]
    metrics = [describe(name) for name in names]
    if lower := [metric.title for metric in metrics if metric.lower_is_better]:
        notes = [*notes, f"Lower is better for {', '.join(lower)}."]
    lines = [[*labels, *(cells[name] for name in names)] for labels, cells in rows]
    return Table(title, [*header, *(metric.title for metric in metrics)], lines, notes)


def run_metric(run: Run, name: str) -> Metric:
    """ECE takes the run's own bins."""
    if name != "ece":
        return METRICS[name]
    binning = (run.config.get("callbacks") or {}).get("reliability") or {}
    measure = partial(ece, bins=binning.get("bins", 10), equal_mass=binning.get("equal_mass", False))
    return replace(METRICS[name], measure=measure)


def _saved(run: Run) -> Iterator[Measurement]:
    """The numbers of metrics.json, whatever their scores and metrics are called."""
    for shift, section in ({UNSHIFTED: run.metrics} | run.metrics.get("shifts", {})).items():
        for score, numbers in _scores(section).items():
            for metric, value in numbers.items():
                if value is None:
                    yield Measurement(score, metric, np.nan, shift, numbers.get("undefined", {}).get(metric, ""))
                elif isinstance(value, int | float):
                    yield Measurement(score, metric, float(value), shift)
        for rate in section.get("guarantee", {}).get("rates", ()):
            if rate["threshold"] is not None:
                for count in ("test_share", "test_accepted", "test_errors"):
                    yield Measurement(
                        "calibrated", count, float(rate[count]), shift, max_error=float(rate["max_error"])
                    )
    yield Measurement("calibrated", "calibration_errors", float(run.metrics["calibration"]["errors"]))


def _scores(section: dict[str, Any]) -> dict[str, dict[str, Any]]:
    scores = section["confidence"] | {ALONE + part: numbers for part, numbers in section.get("alone", {}).items()}
    if section.get("alone"):
        scores.pop("ensemble", None)  # It is among the parts.
    for score, numbers in section.get("novelty", {}).items():
        scores[score] = scores.get(score, {}) | {"novelty_auroc": numbers["auroc"], "fpr95": numbers.get("fpr95")}
    return scores


def _unsaved(run: Run, saved: list[Measurement]) -> list[Measurement]:
    known = {(row.score, row.metric) for row in saved if row.shift == UNSHIFTED}
    found = []
    for name, score in confidence_scores(run.predictions).items():
        for metric in MEASURES:
            if (name, "accuracy") in known and (name, metric) not in known:
                with suppress(Undefined):
                    found.append(Measurement(name, metric, score.rated().measure(run_metric(run, metric))))
    return found
