"""A bound on the errors of one file, from a uniform sample of its rows: PAC labels (Candès, Ilyas and Zrnic 2025).

The rows are in a fixed order, the surest first. Those before the sample's error number K + 1 keep their answers, and
the rest are reviewed. More than B errors stay only if at most K of the first B + K + 1 errors were sampled. That
chance is hypergeometric, whatever the model and wherever its errors are.
"""

import math
from bisect import bisect_left
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv, gammaln


class Check(NamedTuple):
    size: int  # of the sample
    reviews: float  # the expected rows to review: the sample, and those past the cut
    doubtful: float  # the expected rows past the cut


def error_budget(rate: float, rows: int) -> int:
    """B = ⌊rate × rows⌋, for the rate as it was written: in floating point, 0.29 × 100 is less than 29."""
    return math.floor(Fraction(str(rate)) * rows)


def allowed_errors(rows: int, size: int, budget: int, assurance: float) -> int:
    """K, for a sample of `size` among `rows`. It is -1 if even a sample without an error would show nothing."""
    if rows - size <= budget:
        return size
    return bisect_left(range(size), True, key=lambda k: _failure(rows, size, budget, k) > 1 - assurance) - 1


def cut(rows: int, wrong: np.ndarray, allowed: int) -> int:
    """How many of the surest rows need no review. `wrong` holds the positions of the sample's errors in the order."""
    if allowed < 0:
        return 0
    return int(np.sort(wrong)[allowed]) if len(wrong) > allowed else rows


def best_check(doubt: np.ndarray, budget: int, assurance: float) -> Check:
    """The sample size with the fewest expected reviews. `doubt` [L] is each row's chance of an error, ascending.

    A wrong `doubt` costs reviews, and does not touch the promise.
    """
    rows = len(doubt)
    most = max(rows - budget, 0)
    best = Check(size=most, reviews=most, doubtful=most)  # It leaves so few rows that all may be wrong.
    errors = np.cumsum(np.maximum(doubt, 1e-9))
    for allowed in np.unique(np.geomspace(1, budget + 1, 40).astype(int) - 1).tolist():
        size = _smallest_sample(rows, budget, allowed, assurance)
        if size >= best.reviews:
            break
        # The errors up to the sample's error number K + 1 are about gamma distributed.
        reached = gammaincinv(allowed + 1, np.linspace(0.025, 0.975, 20)) * rows / size
        end = float(np.interp(reached, errors, np.arange(1, rows + 1)).mean())
        reviews = rows - end * (1 - size / rows)
        if reviews < best.reviews:
            best = Check(size=size, reviews=reviews, doubtful=rows - end)
    return best


def errors_left(rows: int, size: int, found: int, assurance: float) -> int:
    """The most errors outside a sample that held `found`. With more, so few would have been too unlikely."""
    return bisect_left(range(rows - size), True, key=lambda left: _failure(rows, size, left, found) <= 1 - assurance)


def best_sample(doubt: np.ndarray, reviews: int, most: int, assurance: float) -> int:
    """How many of the `reviews` to sample, for the lowest expected bound. The others go to the most doubtful rows.

    `doubt` [L] is ascending. The forecast ignores what those rows will teach, so the sample has a limit, `most`.
    """
    sizes = np.arange(1, min(reviews, most) + 1)
    unread = len(doubt) - reviews
    rate = np.cumsum(doubt)[unread + sizes - 1] / (unread + sizes)
    margin = betaincinv(rate * sizes + 1, (1 - rate) * sizes + 1e-9, assurance) - rate
    bounds = rate + margin * np.sqrt(1 + sizes / unread)
    # They are flat around the lowest, and a larger sample tells the true error and the class shares more closely.
    return int(sizes[bounds <= 1.02 * bounds.min()][-1])


def _smallest_sample(rows: int, budget: int, allowed: int, assurance: float) -> int:
    sizes = range(max(rows - budget, 0))
    return bisect_left(sizes, True, key=lambda m: m > allowed and _failure(rows, m, budget, allowed) <= 1 - assurance)


def _failure(rows: int, size: int, budget: int, allowed: int) -> float:
    """The chance that a sample holds at most K of B + K + 1 errors, which grows with K. It needs size < L − B.

    SciPy's hypergeometric distribution gives the same, but too slowly for a search.
    """
    errors = budget + allowed + 1
    found = np.arange(max(0, size + errors - rows), allowed + 1)
    ways = _log_choose(errors, found) + _log_choose(rows - errors, size - found)
    return float(np.exp(ways - _log_choose(rows, size)).sum())


def _log_choose(n: int, k: np.ndarray | int) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
