"""Clopper and Pearson's one-sided bounds on an error rate. The counts need not be whole."""

import numpy as np
from numpy.typing import ArrayLike

from secondguess.guarantee.special import special


def upper_bound(errors: ArrayLike, rows: ArrayLike, assurance: float) -> np.ndarray:
    """
    >>> float(upper_bound(0, 59, 0.95).round(4))
    0.0495
    """
    right = np.subtract(rows, errors)
    return np.where(right > 0, special().betaincinv(np.add(errors, 1), np.maximum(right, 1e-9), assurance), 1.0)


def rows_needed(rate: float, assurance: float) -> int:
    """The fewest independent rows, all right, that prove an error rate.

    >>> rows_needed(0.05, 0.95), rows_needed(0.02, 0.95)
    (59, 149)
    """
    return int(np.ceil(np.log1p(-assurance) / np.log1p(-rate)))


def lower_bound(errors: ArrayLike, rows: ArrayLike, assurance: float) -> np.ndarray:
    return 1 - upper_bound(np.subtract(rows, errors), rows, assurance)
