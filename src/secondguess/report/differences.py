"""Paired differences between scores of the same test rows, and the table `gains`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from secondguess.data.copies import clusters
from secondguess.evaluation.bootstrap import Interval, interval
from secondguess.evaluation.metrics import METRICS, describe
from secondguess.evaluation.scores import Score, score_title
from secondguess.report.recipes import Recipe, label
from secondguess.report.results import Results, run_metric
from secondguess.report.sweep_tables import MetricRow, metric_table
from secondguess.report.table import MISSING, Table, with_interval
from secondguess.store.runs import Run

DRAWS = 500
SHOWN = ["accuracy", "auroc", "aurc", "brier"]  # where the user names no metrics
INTERVALS = "A difference has a paired 95% bootstrap interval over test texts, and is bold only if that excludes zero."
COMPARABLE = (
    "Across different predictions, only these tell which is better: "
    f"{', '.join(metric.title for metric in METRICS.values() if metric.across_predictions)}. "
    "The other metrics can reward errors that are easy to foresee."
)


def difference(run: Run, pairs: Sequence[tuple[Score, Score]], name: str) -> Interval | None:
    """The first score's metric minus the second's, on the rows that both rated, averaged over the pairs.

    One draw of the run's test texts serves both scores and every pair, so the interval is paired. It covers the choice
    of test texts, and not the spread over seeds.
    """
    metric = run_metric(run, name)
    both_rated = [~np.isnan(first.values + second.values) for first, second in pairs]

    def mean_gain(drawn: np.ndarray) -> float:
        gains = []
        for (first, second), rated in zip(pairs, both_rated, strict=True):
            rows = drawn[rated[drawn]]
            gains.append(first.take(rows).measure(metric) - second.take(rows).measure(metric))
        return float(np.mean(gains))

    return interval(mean_gain, len(run.predictions), DRAWS, clusters(run.predictions))


def gain(recipe: Recipe, of: str, over: str, metric: str) -> Interval | None:
    """The difference between two of a recipe's scores, averaged over its seeds."""
    if not all(of in scores and over in scores for scores in recipe.scores):
        return None
    return difference(recipe.first, [(scores[of], scores[over]) for scores in recipe.scores], metric)


def paired(metrics: list[str]) -> list[str]:
    """Those that follow from the test rows, so that their differences have intervals."""
    return [name for name in metrics if describe(name).measure]


def paired_cells(
    found: Callable[[str], Interval | None], metrics: list[str], same_answers: bool, bold: bool | None = None
) -> dict[str, str]:
    """Between different answers, a metric that does not tell which are better stays empty."""
    return {
        name: with_interval(found(name), 4, bold=bold) if same_answers or METRICS[name].across_predictions else MISSING
        for name in metrics
    }


def gains_table(results: Results, folder: str, asked: list[str] | None) -> Table | None:
    """A row for each step from the main classifier to the confidence, so that none is credited with another's gain."""
    steps = {recipe: _steps(recipe, results.parts(recipe)) for recipe in results.recipes}
    taken = {step for own in steps.values() for step in own}
    metrics = paired(asked or SHOWN)
    if not asked and "fusion" not in taken:
        metrics.remove("accuracy")  # No other step changes an answer.
    if not metrics:
        return None

    labels = label(results.recipes)
    rows: list[MetricRow] = []
    for recipe, names in labels.cells.items():
        for step, (of, over) in steps[recipe].items():
            cells = paired_cells(partial(gain, recipe, of, over), metrics, same_answers=step != "fusion")
            rows.append(([*names, step, f"{of} − {score_title(over)}"], cells))

    notes = [
        *labels.notes,
        "The baseline is the main classifier's probability of the final answer. "
        "The calibrator is compared with its own input, on the same predictions.",
    ]
    if "second opinions" in taken:
        notes.append("So is the consensus of the second opinions with the baseline.")
    if "fusion" in taken:
        notes.append(f"Fusion changes the predictions. {COMPARABLE}")
    header = [*labels.header, "gain of", "difference"]
    return metric_table(f"What each step adds in {folder}", header, rows, [*notes, INTERVALS], keep_empty=bool(asked))


def _steps(recipe: Recipe, parts: list[str]) -> dict[str, tuple[str, str]]:
    """For each step that the recipe takes, the score after it and the score before it."""
    audit = recipe.first.metrics.get("audit")
    steps = {}
    if parts and audit is None and any(_changes_an_answer(run, parts[0]) for run in recipe.runs):
        steps["fusion"] = "baseline", parts[0]
    calibrator_input = "baseline"
    if "consensus" in recipe.scores[0]:
        steps["second opinions"] = "consensus", "baseline"
        starts_from_logged_confidence = audit and audit.get("given")
        if not starts_from_logged_confidence and not all(map(_returns_the_baseline, recipe.scores)):
            calibrator_input = "consensus"
    steps["calibrator"] = "calibrated", calibrator_input
    return steps


def _changes_an_answer(run: Run, main: str) -> bool:
    return (run.predictions[f"{main}_prediction"] != run.predictions["prediction"]).any()


def _returns_the_baseline(scores: dict[str, Score]) -> bool:
    if "baseline" not in scores:
        return False
    rated = ~np.isnan(scores["baseline"].values)
    return np.array_equal(scores["calibrated"].values[rated].clip(0, 1), scores["baseline"].values[rated].clip(0, 1))
