"""Percentile bootstrap intervals, and whether two recipes differ across both test rows and seeds."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap
from scipy.stats import t as student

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


class Comparison(NamedTuple):
    difference: float
    low: float
    high: float
    p_value: float


def compare(first: Sequence[Resampled], second: Sequence[Resampled]) -> Comparison:
    """The first recipe's mean metric minus the second's, with a 95% interval and a two-sided p-value.

    Each recipe has one entry for each seed, all from the same bootstrap draws. The variance is that of the paired
    bootstrap plus s²/n for each recipe's seeds, and Student's t has Satterthwaite's degrees of freedom. A recipe with
    one seed adds no variance of its own.
    """
    values = [np.array([seed.value for seed in recipe]) for recipe in (first, second)]  # each [seeds]
    drawn = [np.mean([seed.draws for seed in recipe], axis=0) for recipe in (first, second)]  # each [draws]
    difference = float(values[0].mean() - values[1].mean())
    seeds = [(recipe.var(ddof=1) / len(recipe), len(recipe) - 1) for recipe in values if len(recipe) > 1]
    variance = np.nanvar(drawn[0] - drawn[1], ddof=1) + sum(part for part, _ in seeds)
    if not variance:
        return Comparison(difference, difference, difference, float(difference == 0))
    inverse_freedom = sum((part / variance) ** 2 / freedom for part, freedom in seeds)
    distribution = student(1 / inverse_freedom if inverse_freedom else np.inf, scale=np.sqrt(variance))
    half = float(distribution.ppf(0.975))
    return Comparison(difference, difference - half, difference + half, float(2 * distribution.sf(abs(difference))))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values: the chance that any true null hypothesis falls under a level is at most that level."""
    order = np.argsort(p_values)
    scaled = np.sort(p_values) * np.arange(len(order), 0, -1)
    adjusted = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted[np.argsort(order)].tolist()
