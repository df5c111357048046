"""A value's rank among dev's."""

import numpy as np
from numpy.typing import ArrayLike


def rank(values: np.ndarray, quantiles: ArrayLike, levels: np.ndarray) -> np.ndarray:
    """Interpolate `levels` between `quantiles`.

    Copies of a text give near-equal quantiles, between which a rounding error would jump. They count as one.
    """
    knots = np.asarray(quantiles)
    group = np.concatenate([[0], np.cumsum(~np.isclose(knots[1:], knots[:-1], rtol=1e-4, atol=0))])
    sizes = np.bincount(group)
    return np.interp(values, np.bincount(group, knots) / sizes, np.bincount(group, levels) / sizes)
