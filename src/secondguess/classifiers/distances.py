"""How far a text's vector lies from the training texts' vectors: nearest neighbours, and the Mahalanobis distance."""

from collections.abc import Sequence

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1, in float32. A zero row stays zero."""
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)).astype(np.float32, copy=False)


def class_gaussians(vectors: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The whitening matrix [D, D] of the classes' one covariance (Ledoit and Wolf), and their whitened means [C, D]."""
    from sklearn.covariance import ledoit_wolf  # Slow to import, and only fitting needs it.

    present, classes = np.unique(classes, return_inverse=True)
    centres = np.stack([vectors[classes == index].mean(0) for index in range(len(present))])
    covariance, _ = ledoit_wolf(vectors - centres[classes], assume_centered=True)
    variances, axes = np.linalg.eigh(covariance)
    whitening = np.ascontiguousarray(axes / np.sqrt(variances.clip(min=1e-8)), vectors.dtype)
    return whitening, centres @ whitening


def mahalanobis(vectors: np.ndarray, whitening: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each vector's distance from the nearest of the whitened `centres`, [N]."""
    points = (vectors @ whitening).astype(float)  # [N, D]
    centres = np.atleast_2d(centres).astype(float)  # [C, D]
    squared = ((centres**2).sum(1) - 2 * points @ centres.T).min(1) + (points**2).sum(1)
    return np.sqrt(squared.clip(min=0))


def neighbours(
    vectors: np.ndarray, index: np.ndarray, count: int = 3, starts: Sequence[int] | np.ndarray = (0,)
) -> tuple[np.ndarray, np.ndarray]:
    """For unit vectors: the mean cosine with the `count` nearest rows of `index`, [N], and the highest cosine within
    each of the slices of `index` that begin at `starts`, [N, S]."""
    count = min(count, len(index))
    means = []
    highest = []
    for start in range(0, len(vectors), 512):
        cosines = vectors[start : start + 512] @ index.T
        highest.append(np.maximum.reduceat(cosines, starts, axis=1))
        cosines.partition(-count)
        means.append(cosines[:, -count:].mean(1))
    return np.concatenate(means, dtype=float), np.concatenate(highest, dtype=float)
