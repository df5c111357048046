"""Models that answered the same rows, compared row by row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.evaluation import metrics
from secondguess.evaluation.bootstrap import interval

COMPARED = ("auroc", "aurc", "brier")
MOST_ROWS = 20_000  # that are resampled


def ranking(correct: dict[str, np.ndarray], clusters: np.ndarray) -> dict[str, dict[str, Any]]:
    """Each model's accuracy and its difference from the best one's, with 95% intervals. The best comes first."""
    ranked = sorted(correct, key=lambda name: -correct[name].mean())
    found = {}
    for name in ranked:
        accuracy, *bounds = mean_with_interval(correct[name].astype(float), clusters)
        difference, low, high = mean_with_interval(correct[name].astype(float) - correct[ranked[0]], clusters)
        found[name] = {"accuracy": accuracy, "accuracy_interval": np.clip(bounds, 0, 1).tolist()}
        found[name] |= {"difference": difference, "low": low, "high": high}
    return found


def against(new: Scored, old: Scored) -> dict[str, dict[str, float]]:
    """The new run's metrics minus the old one's, with paired 95% intervals. One that is undefined is left out."""
    if len(new) < 2:
        return {}
    found: dict[str, Any] = {"accuracy": mean_with_interval(new.correct - old.correct, new.groups)}
    some = np.argsort(new.groups, kind="stable")[:MOST_ROWS]  # whole groups, in the order of their hashes
    new, old = new.take(some), old.take(some)
    groups = np.unique(new.groups, return_inverse=True)[1]

    def difference(measure: Callable[[np.ndarray, np.ndarray], float], rows: np.ndarray) -> float:
        return measure(new.confidence[rows], new.correct[rows]) - measure(old.confidence[rows], old.correct[rows])

    for name in COMPARED:
        found[name] = interval(partial(difference, metrics.MEASURES[name]), len(new), groups=groups)
    return {name: dict(zip(("difference", "low", "high"), ends, strict=True)) for name, ends in found.items() if ends}


def mean_with_interval(values: np.ndarray, clusters: np.ndarray) -> tuple[float, float, float]:
    """By the cluster-robust standard error. Unless all are 0, one more row that differs is allowed for."""
    mean = float(values.mean())
    residuals = np.bincount(np.unique(clusters, return_inverse=True)[1], values - mean)
    half = 1.96 * float(np.sqrt(residuals @ residuals + bool(values.any()))) / len(values)
    return mean, mean - half, mean + half
