"""Errors and rows at each threshold, at the effective sample size of rows that come in clusters."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from secondguess.guarantee.bounds import upper_bound

FEWEST_WRONG = 5  # clusters, from which to estimate how errors cluster


class Sample(NamedTuple):
    """Each is [N]. A row is accepted if its score reaches the threshold."""

    score: np.ndarray  # -inf for a row that is never accepted
    loss: np.ndarray  # 1 or 0
    cluster: np.ndarray  # equal for rows that are not independent


class Counts(NamedTuple):
    """Each is [V, T]: for V views of the same rows, which differ in what they take as independent."""

    errors: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, views: Sequence[Sample], thresholds: ArrayLike) -> Self:
        return cls(*np.stack([effective_counts(view, thresholds) for view in views], axis=1))

    def bounds(self, assurance: float) -> np.ndarray:
        """[T]. A threshold must pass in every view, which is an intersection-union test and needs no correction."""
        return upper_bound(self.errors, self.rows, assurance).max(0)


def totals(thresholds: ArrayLike, scores: np.ndarray, *values: np.ndarray) -> np.ndarray:
    """[V, T]: the sum of each of `values` [N] over the rows at or above each threshold."""
    order = np.argsort(-scores)
    accepted = np.searchsorted(-scores[order], np.negative(thresholds), side="right")
    return np.array([np.append(0.0, value[order].cumsum())[accepted] for value in values])


def effective_counts(sample: Sample, thresholds: ArrayLike, all_rows: bool = False) -> np.ndarray:
    """[2, T]: the accepted errors, and the accepted rows or else `all_rows`, divided by the design effect.

    With w accepted rows in a cluster, e of them wrong, Kish's design effect is Σw² / Σw. Where errors come in larger
    clusters than other rows it is Σe² / Σe, so we take the larger. That one is estimated from at least the five most
    confident wrong clusters, as a strict threshold accepts too few errors.
    """
    order = np.lexsort((-sample.score, sample.cluster))
    score, loss, cluster = (column[order] for column in sample)
    # As a falling threshold reaches a row, its cluster's w² grows by 2w - 1, and with an error its e² by 2e - 1.
    first = np.searchsorted(cluster, cluster)
    w, e = np.arange(len(score)) - first + 1, loss.cumsum() - (loss.cumsum() - loss)[first]
    rows, errors, ww = totals(thresholds, score, np.ones(len(score)), loss, 2 * w - 1)
    if all_rows:
        rows, ww = np.full_like(rows, len(score)), (2 * w - 1).sum()
    lowest = np.sort(score[(loss == 1) & (e == 1) & (score > -np.inf)])[-FEWEST_WRONG:].min(initial=np.inf)
    nearby, ee = totals(np.minimum(thresholds, lowest), score, loss, loss * (2 * e - 1))
    effect = np.maximum(ww / np.maximum(rows, 1), ee / np.maximum(nearby, 1))
    return np.array([errors, rows]) / np.maximum(effect, 1)
