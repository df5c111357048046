"""Percentile bootstrap intervals."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from secondguess.evaluation.metrics import Undefined


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def interval(statistic: Callable[[np.ndarray], float], rows: int, draws: int = 1000) -> Interval | None:
    """A 95% interval for a statistic of row numbers, or None if it is undefined on a tenth of the draws.

    A statistic that is a difference on the same rows makes the interval a paired one.
    """
    random, values = np.random.default_rng(0), []
    for _ in range(draws if rows > 1 else 0):
        with suppress(Undefined):
            values.append(statistic(random.integers(rows, size=rows)))
    if len(values) < 0.9 * draws:
        return None
    return Interval(float(statistic(np.arange(rows))), *np.quantile(values, [0.025, 0.975]).tolist())


def mean_interval(values: np.ndarray) -> Interval | None:
    return interval(lambda rows: values[rows].mean(), len(values))
