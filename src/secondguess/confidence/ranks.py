"""A value's rank among dev's."""

import numpy as np
from numpy.typing import ArrayLike


def knots(quantiles: ArrayLike, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points between which `np.interp` turns a value into its level.

    Copies of a text give near-equal quantiles, between which a rounding error would jump. They count as one.
    """
    values = np.asarray(quantiles)
    group = np.concatenate([[0], np.cumsum(~np.isclose(values[1:], values[:-1], rtol=1e-4, atol=0))])
    sizes = np.bincount(group)
    return np.bincount(group, values) / sizes, np.bincount(group, levels) / sizes
