"""The thresholds to try and where to start, fixed without a look at the held-out rows' labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from secondguess.confidence.bounds import Counts, totals, upper_bound
from secondguess.confidence.held_out import Scored
from secondguess.data.copies import copy_counts

COVERAGES = np.linspace(0.05, 1, 96)


@dataclass(frozen=True)
class Plan:
    """Dev's forecast for each threshold, strict to lax. A wrong forecast costs coverage, and never the promise."""

    thresholds: list[float]
    shares: list[float]  # the effective rows accepted, for each text held out
    rates: list[float]  # the error rate among them
    misjudged: Sequence[float] = (0.5, 1, 2)  # the factors by which those rates may be off

    @classmethod
    def fit(cls, dev: Scored) -> Self:
        """Dev's few errors alone would be a noisy forecast, so they are averaged with those its confidences expect.

        Rows without `correct` have only the latter.
        """
        dev = dev.take(copy_counts(dev.hashes) <= max(10, 0.05 * len(dev)))  # A stock text would set the forecast.
        once = dev.once()
        if not once.eligible.any():
            return cls((1 - COVERAGES).tolist(), COVERAGES.tolist(), (COVERAGES / 2).tolist())
        thresholds = np.unique(np.quantile(once.confidence[once.eligible], 1 - COVERAGES, method="lower"))[::-1]
        doubt, rows = totals(thresholds, once.score, 1 - once.confidence, np.ones(len(once)))
        labelled = not np.isnan(dev.correct).any()
        counts = Counts.of(dev if labelled else replace(dev, correct=np.ones(len(dev))), thresholds)
        seen = (counts.errors / np.maximum(counts.rows, 1)).max(0) if labelled else doubt / rows
        rates = np.clip((seen + doubt / rows) / 2, 1e-6, 1 - 1e-6)
        return cls(thresholds.tolist(), (counts.rows.min(0) / len(once)).tolist(), rates.tolist())

    def start(self, max_error: float, assurance: float, texts: int) -> int:
        """The threshold likeliest to pass. Too strict a one accepts too few rows, and too lax a one too many errors.

        Of those that are all but as likely, the laxest leaves the fewest chances to stop early.
        """
        from scipy.special import bdtrik, betainc

        rows = np.maximum(np.multiply(self.shares, texts), 1)
        enough = upper_bound(0, rows, assurance) <= max_error
        if not enough.any():
            return len(rows) - 1
        allowed = np.where(enough, bdtrik(1 - assurance, rows, max_error), 0)  # errors, as a real number
        rates = np.minimum(np.outer(self.misjudged, self.rates), 1)  # [F, T]
        chance = enough * betainc(rows - allowed, allowed + 1, 1 - rates).mean(0)
        return int(np.flatnonzero(chance >= 0.999 * chance.max())[-1 if chance.max() else 0])

    def tightest(self, assurance: float, texts: int) -> int:
        """The threshold that promises the lowest bound, whatever the rate."""
        rows = np.multiply(self.shares, texts)
        return int(upper_bound(rows * self.rates, rows, assurance).argmin())
