"""The special functions that a promise needs when predicting: SciPy's, or the same in NumPy for secondguess-lite.

SciPy would make that install two fifths larger. Its own functions are a hundred times as fast, which simulations need.
"""

import math
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

_lgamma = np.vectorize(lambda value: math.lgamma(value) if value > 0 else math.nan, otypes=[float])


@cache
def special() -> ModuleType:
    """`scipy.special` if it is installed, and otherwise this module. It is slow to import, so ask late."""
    try:
        import scipy.special
    except ModuleNotFoundError:
        return sys.modules[__name__]
    return scipy.special


def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> np.ndarray:
    """The beta distribution's CDF, by its continued fraction (DLMF 8.17.22) and Lentz's method."""
    a, b, x = _floats(a, b, x)
    mirrored = x > (a + 1) / (a + b + 2)  # The fraction converges quickly below this point.
    a, b, x = np.where(mirrored, b, a), np.where(mirrored, a, b), np.where(mirrored, 1 - x, x)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.exp(a * np.log(x) + b * np.log1p(-x) + _lgamma(a + b) - _lgamma(a) - _lgamma(b)) / a
        numerators, denominators, unsettled = np.ones_like(x), np.zeros_like(x), np.ones(x.shape, dtype=bool)
        for step in range(1, 10_000):
            m = step // 2
            term = (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) * x / ((a + step - 1) * (a + step))
            numerators, denominators = 1 + term / numerators, 1 / (1 + term * denominators)
            change = numerators * denominators
            value = np.where(unsettled, value / change, value)
            if step % 2 and not (unsettled := unsettled & (np.abs(change - 1) > 1e-14)).any():
                break
    return np.where(mirrored, 1 - value, value)


def betaincinv(a: ArrayLike, b: ArrayLike, y: ArrayLike) -> np.ndarray:
    """The beta distribution's quantile at `y`."""
    a, b, y = _floats(a, b, y)
    return _inverse(lambda x: betainc(a, b, x), y, a / (a + b))


def bdtrik(y: ArrayLike, n: ArrayLike, p: ArrayLike) -> np.ndarray:
    """The real number of successes, from 0 to `n`, at which the binomial CDF is `y`."""
    y, n, p = _floats(y, n, p)
    return n * _inverse(lambda share: betainc(n * (1 - share), n * share + 1, 1 - p), y, p)


def _inverse(rising: Callable[[np.ndarray], np.ndarray], y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Where in (0, 1) `rising` equals `y`: secant steps from `x`, and bisection where they leave the bracket."""

    def gap_at(x: np.ndarray) -> np.ndarray:
        """In log odds, in which a CDF is nearly straight."""
        value = rising(x)
        return np.log(value * (1 - y) / (y * (1 - value)))

    low, high, x = np.zeros_like(x), np.ones_like(x), np.clip(x, 1e-9, 1 - 1e-9)
    with np.errstate(all="ignore"):
        before, gap_before, done = x * 0.999, gap_at(x * 0.999), np.zeros(x.shape, dtype=bool)
        for _ in range(100):
            gap = gap_at(x)
            low, high = np.where(gap < 0, x, low), np.where(gap < 0, high, x)
            if (done := done | ~(np.abs(gap) > 1e-10) | (np.abs(x - before) < 1e-13)).all():
                break
            secant = x - gap * (x - before) / (gap - gap_before)
            following = np.where((low < secant) & (secant < high), secant, (low + high) / 2)
            before, gap_before, x = x, gap, np.where(done, x, following)
    return x


def _floats(*values: ArrayLike) -> tuple[np.ndarray, ...]:
    return np.broadcast_arrays(*(np.asarray(one, dtype=float) for one in values))
