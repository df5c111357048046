"""Percentile bootstrap intervals."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap

from secondguess.evaluation.metrics import Undefined


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def interval(statistic: Callable[[np.ndarray], float], rows: int, draws: int = 1000) -> Interval | None:
    """A 95% interval for a statistic of row numbers, or None if it is undefined on a tenth of the draws.

    A statistic that is a difference on the same rows makes the interval a paired one.
    """

    def or_nan(chosen: np.ndarray) -> float:
        try:
            return float(statistic(chosen))
        except Undefined:
            return np.nan

    if rows < 2 or np.isnan(value := or_nan(np.arange(rows))):
        return None
    with warnings.catch_warnings(action="ignore"):  # about the undefined draws, which are counted below
        drawn = bootstrap((np.arange(rows),), or_nan, n_resamples=draws, batch=50, method="percentile", rng=0)
    values = drawn.bootstrap_distribution
    return None if np.isnan(values).mean() > 0.1 else Interval(value, *np.nanquantile(values, [0.025, 0.975]).tolist())


def mean_interval(values: np.ndarray) -> Interval | None:
    return interval(lambda rows: values[rows].mean(), len(values))
