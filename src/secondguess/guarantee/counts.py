"""Errors and rows at each threshold, at the effective sample size of rows that come in clusters."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from secondguess.confidence.scored import View
from secondguess.guarantee.bounds import upper_bound

FEWEST_WRONG = 5  # clusters, from which to estimate how errors cluster


class Counts(NamedTuple):
    """Each is [V, T]: for V views of the same rows, and T thresholds."""

    errors: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(
        cls, views: Sequence[View], score: np.ndarray, wrong: np.ndarray, thresholds: np.ndarray, of_all: bool = False
    ) -> Self:
        """A row is accepted if its `score` reaches the threshold. `of_all` counts the other rows too, as no errors."""
        found = [_effective(score[rows], wrong[rows], clusters, thresholds, of_all) for rows, clusters in views]
        return cls(*np.stack(found, axis=1))

    def bounds(self, assurance: float) -> np.ndarray:
        """[T]. A threshold must pass in every view, which is an intersection-union test and needs no correction."""
        return upper_bound(self.errors, self.rows, assurance).max(0)


def totals(thresholds: np.ndarray, score: np.ndarray, *values: np.ndarray) -> np.ndarray:
    """[K, T]: the sum of each of K `values` [N] over the rows at or above each threshold."""
    order = np.argsort(-score)
    accepted = np.searchsorted(-score[order], np.negative(thresholds), side="right")
    return np.array([np.append(0.0, value[order].cumsum())[accepted] for value in values])


def _effective(
    score: np.ndarray, wrong: np.ndarray, clusters: np.ndarray, thresholds: np.ndarray, of_all: bool
) -> np.ndarray:
    """[2, T]: the errors and the rows, divided by the design effect.

    With w accepted rows in a cluster, e of them wrong, Kish's design effect is Σw² / Σw. Where errors come in larger
    clusters than other rows it is Σe² / Σe, so we take the larger. That one is estimated from at least the five most
    confident wrong clusters, as a strict threshold accepts too few errors.
    """
    order = np.lexsort((-score, clusters))
    score, wrong, clusters = score[order], wrong[order].astype(float), clusters[order]

    # As a falling threshold reaches a row, its cluster's w² grows by 2w - 1, and with an error its e² by 2e - 1.
    first = np.searchsorted(clusters, clusters)
    w = np.arange(len(score)) - first + 1
    e = wrong.cumsum() - (wrong.cumsum() - wrong)[first]
    rows, errors, ww = totals(thresholds, score, np.ones(len(score)), wrong, 2 * w - 1)
    if of_all:
        rows = np.full_like(rows, len(score))
        ww = (2 * w - 1).sum()

    first_errors = score[(wrong == 1) & (e == 1) & (score > -np.inf)]
    lowest = np.sort(first_errors)[-FEWEST_WRONG:].min(initial=np.inf)
    nearby, ee = totals(np.minimum(thresholds, lowest), score, wrong, wrong * (2 * e - 1))
    effect = np.maximum(ww / np.maximum(rows, 1), ee / np.maximum(nearby, 1))
    return np.array([errors, rows]) / np.maximum(effect, 1)
