"""Fixed-sequence testing of thresholds, as in Learn then Test (Angelopoulos et al., 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from secondguess.guarantee.bounds import upper_bound
from secondguess.guarantee.counts import Counts, Sample, totals
from secondguess.guarantee.special import special

COVERAGES = np.linspace(0.05, 1, 96)
ERROR_MULTIPLIERS = (0.5, 1, 2)  # by which a forecast error rate may be off


def last_passing(passes: np.ndarray, start: int) -> int | None:
    """Test from `start` on, and stop at the first failure. An order that is fixed beforehand needs no correction."""
    passed = int(np.minimum.accumulate(passes[start:]).sum())
    return start + passed - 1 if passed else None


def chance_of_passing(rows: np.ndarray, rates: np.ndarray, max_error: float, assurance: float) -> np.ndarray:
    """[T]: that the bound on `rows` [T] is within `max_error`, if their error rate is any of `rates` [F, T]."""
    enough = upper_bound(0, rows, assurance) <= max_error
    allowed = np.where(enough, special().bdtrik(1 - assurance, rows, max_error), 0)  # errors, as a real number
    return enough * special().betainc(rows - allowed, allowed + 1, 1 - np.minimum(rates, 1)).mean(0)


@dataclass(frozen=True)
class ThresholdGrid:
    """Thresholds from strict to lax, with a forecast for each, fixed without the certification rows' labels.

    A wrong forecast costs coverage, and never the promise.
    """

    thresholds: list[float]
    shares: list[float]  # the effective rows accepted, for each independent row
    rates: list[float]  # the error rate among them
    error_multipliers: Sequence[float] = ERROR_MULTIPLIERS

    @classmethod
    def fit(cls, views: Sequence[Sample]) -> Self:
        """The first view has one row for each cluster. A loss is NaN where it is not known.

        The few errors seen would be a noisy forecast, so they are averaged with those that the scores expect.
        """
        score = views[0].score
        if not (eligible := score > -np.inf).any():
            return cls((1 - COVERAGES).tolist(), COVERAGES.tolist(), (COVERAGES / 2).tolist())
        thresholds = np.unique(np.quantile(score[eligible], 1 - COVERAGES, method="lower"))[::-1]
        expected = np.divide(*totals(thresholds, score, np.where(eligible, 1 - score, 0), np.ones(len(score))))
        counts = Counts.of([view._replace(loss=np.nan_to_num(view.loss)) for view in views], thresholds)
        seen = expected if np.isnan(views[0].loss).any() else (counts.errors / np.maximum(counts.rows, 1)).max(0)
        rates = np.clip((seen + expected) / 2, 1e-6, 1 - 1e-6)
        return cls(thresholds.tolist(), (counts.rows.min(0) / len(score)).tolist(), rates.tolist())

    @classmethod
    def from_scores(cls, views: Sequence[Sample]) -> Self:
        return cls.fit([view._replace(loss=np.full(len(view.loss), np.nan)) for view in views])

    def start(self, rows: np.ndarray) -> int:
        """Where the search begins, given the effective `rows` that each threshold accepts. Any rate starts there."""
        rates = np.minimum(np.outer(self.error_multipliers, self.rates), 1)  # [F, T]
        return int(upper_bound(rows * rates, rows, 0.95).mean(0).argmin())

    def likeliest(self, max_error: float, assurance: float, size: int) -> int:
        """The threshold with the best chance of passing on `size` rows. Among those within 0.1% of it, the lowest."""
        rows = np.maximum(np.multiply(self.shares, size), 1)
        if not (upper_bound(0, rows, assurance) <= max_error).any():
            return len(rows) - 1
        chance = chance_of_passing(rows, np.outer(self.error_multipliers, self.rates), max_error, assurance)
        return int(np.flatnonzero(chance >= 0.999 * chance.max())[-1 if chance.max() else 0])

    def tightest(self, assurance: float, size: int) -> int:
        """The threshold with the lowest forecast bound on `size` rows, whatever the rate."""
        rows = np.multiply(self.shares, size)
        return int(upper_bound(rows * self.rates, rows, assurance).argmin())
