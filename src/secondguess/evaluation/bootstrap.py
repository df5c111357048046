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


class Resampled(NamedTuple):
    value: float  # on the rows as they are
    draws: np.ndarray  # on each bootstrap sample; NaN where it is undefined


def resample(
    statistic: Callable[[np.ndarray], float], rows: int, draws: int = 1000, groups: np.ndarray | None = None
) -> Resampled | None:
    """A statistic of row indices on bootstrap samples, or None if it is undefined on over a tenth of them.

    `groups` [rows] numbers the rows' groups from 0, and a group is then drawn whole. Every call with the same rows and
    groups draws the same samples, so its results are paired.
    """
    units = rows if groups is None else int(groups.max(initial=-1)) + 1

    def or_nan(chosen: np.ndarray) -> float:
        if groups is not None:
            chosen = np.repeat(np.arange(rows), np.bincount(chosen, minlength=units)[groups])
        try:
            return float(statistic(chosen))
        except Undefined:
            return np.nan

    if units < 2:
        return None
    value = or_nan(np.arange(units))
    if np.isnan(value):
        return None
    with warnings.catch_warnings(action="ignore"):  # about the undefined draws, which are counted below
        drawn = bootstrap((np.arange(units),), or_nan, n_resamples=draws, batch=50, method="percentile", rng=0)
    values = drawn.bootstrap_distribution
    return None if np.isnan(values).mean() > 0.1 else Resampled(value, values)


def interval(
    statistic: Callable[[np.ndarray], float], rows: int, draws: int = 1000, groups: np.ndarray | None = None
) -> Interval | None:
    """A 95% interval from `resample`. If the statistic is a difference on the same rows, the interval is paired."""
    found = resample(statistic, rows, draws, groups)
    return Interval(found.value, *np.nanquantile(found.draws, [0.025, 0.975]).tolist()) if found else None


def mean_interval(values: np.ndarray) -> Interval | None:
    return interval(lambda rows: values[rows].mean(), len(values))
