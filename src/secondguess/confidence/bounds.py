"""Errors among the rows at or above each threshold, and bounds on their rate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from secondguess.confidence.held_out import Scored

WRONG_TEXTS = 5  # the fewest from which to tell how errors repeat


def upper_bound(errors: ArrayLike, rows: ArrayLike, assurance: float) -> np.ndarray:
    """Clopper and Pearson's one-sided bound on an error rate. The counts need not be whole."""
    from scipy.special import betaincinv  # Slow to import, and most predictions need no bound.

    right = np.subtract(rows, errors)
    return np.where(right > 0, betaincinv(np.add(errors, 1), np.maximum(right, 1e-9), assurance), 1.0)


def lower_bound(errors: ArrayLike, rows: ArrayLike, assurance: float) -> np.ndarray:
    return 1 - upper_bound(np.subtract(rows, errors), rows, assurance)


def totals(thresholds: ArrayLike, scores: np.ndarray, *values: np.ndarray) -> np.ndarray:
    """[V, T]: the sum of each of `values` [N] over the rows at or above each threshold."""
    order = np.argsort(-scores)
    accepted = np.searchsorted(-scores[order], np.negative(thresholds), side="right")
    return np.array([np.append(0.0, value[order].cumsum())[accepted] for value in values])


@dataclass(frozen=True)
class Counts:
    """Each is [2, T]: with one copy of each text, and with each text weighted by its copies."""

    errors: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, scored: Scored, thresholds: ArrayLike) -> Self:
        once = scored.once()
        plain = totals(thresholds, once.score, 1 - once.correct, np.ones(len(once)))
        return cls(*np.stack([plain, _weighted(scored, thresholds)], axis=1))

    def bounds(self, assurance: float) -> np.ndarray:
        """[T]. A threshold must pass both ways, which needs no correction."""
        return upper_bound(self.errors, self.rows, assurance).max(0)


def _weighted(scored: Scored, thresholds: ArrayLike) -> np.ndarray:
    """[2, T]: errors and rows, scaled down to the effective sample size.

    With w accepted copies of a text, e of them wrong, Kish's design effect is Σw² / Σw. Where wrong texts repeat more
    than others it is Σe² / Σe, so we take the larger. A strict threshold has too few errors to tell how they repeat,
    and borrows the most confident ones below it.
    """
    scored = scored.take(np.lexsort((-scored.score, scored.hashes)))
    wrong, first = 1 - scored.correct, np.searchsorted(scored.hashes, scored.hashes)
    # Each row adds what it changes of its text's w² and e², as a falling threshold reaches it.
    w, e = np.arange(len(scored)) - first + 1, wrong.cumsum() - (wrong.cumsum() - wrong)[first]
    rows, errors, ww = totals(thresholds, scored.score, np.ones(len(scored)), wrong, 2 * w - 1)
    reach = np.sort(scored.score[(wrong == 1) & (e == 1) & scored.eligible])[-WRONG_TEXTS:].min(initial=np.inf)
    nearby, ee = totals(np.minimum(thresholds, reach), scored.score, wrong, wrong * (2 * e - 1))
    effect = np.maximum(ww / np.maximum(rows, 1), ee / np.maximum(nearby, 1))
    return np.array([errors, rows]) / np.maximum(effect, 1)
