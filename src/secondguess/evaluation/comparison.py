"""Whether two recipes differ, given that both the test rows and the training seeds are samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import t as student

from secondguess.evaluation.bootstrap import Resampled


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
