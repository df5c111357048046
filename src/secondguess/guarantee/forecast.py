"""Which thresholds to try for a promise, and how each will probably fare.

A forecast reads no label of the certification rows. So a wrong one costs coverage, and never the promise.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.guarantee.counts import Counts, totals
from secondguess.guarantee.promises import Promise

COVERAGES = np.linspace(0.05, 1, 96)  # of dev, at the thresholds for the error rate
QUANTILES = np.linspace(1, 0, 201)  # of the scores, at the thresholds for a promise by class


class Ladder(NamedTuple):
    """One promise's thresholds, from strict to lax."""

    thresholds: np.ndarray  # [T]
    rates: np.ndarray  # [T]: the forecast share of the counted rows that break the promise


@dataclass(frozen=True)
class Forecast:
    thresholds: list[float]  # on the confidence
    rates: list[float]  # of errors among the rows that reach each
    margins: list[float] = field(default_factory=lambda: [0.5, 1, 2])  # the factors by which those may be off
    by_class: dict[str, list[float]] = field(default_factory=dict)  # dev's errors over those that it expected

    @classmethod
    def fit(cls, dev: Scored, classes: int = 0) -> Self:
        """The few errors seen would be a noisy forecast, so they are averaged with those that the scores expect."""
        score = np.where(dev.eligible, dev.confidence, -np.inf)
        distinct = score[dev.views[0].rows]
        eligible = distinct[distinct > -np.inf]
        if not len(eligible):
            return cls((1 - COVERAGES).tolist(), (COVERAGES / 2).tolist())
        thresholds = np.unique(np.quantile(eligible, 1 - COVERAGES, method="lower"))[::-1]
        doubt, accepted = totals(thresholds, eligible, 1 - eligible, np.ones(len(eligible)))
        rates = doubt / accepted
        if dev.labelled.all():
            counts = Counts.of(dev.views, score, dev.wrong, thresholds)
            rates = (rates + (counts.errors / np.maximum(counts.rows, 1)).max(0)) / 2
        by_class = {
            kind: [_surprise(Promise(kind, 1, label), dev) for label in range(classes)]
            for kind in ("precision", "recall")
        }
        return cls(thresholds.tolist(), rates.clip(1e-6, 1 - 1e-6).tolist(), by_class=by_class)

    @classmethod
    def without_labels(cls, rows: Scored) -> Self:
        """From the confidences alone, so that the same rows may certify."""
        return cls.fit(rows.assign(correct=None))

    def for_harder_rows(self) -> Self:
        """Later rows are often far harder than forecast, so the search then starts from a stricter threshold."""
        return replace(self, margins=[0.5, 1, 2, 4, 8])

    def ladder(self, promise: Promise, rows: Scored, lowest: float) -> Ladder:
        """For the certification `rows`. They say nothing about a confidence under their `lowest`."""
        if promise.kind == "max_error":
            return Ladder(np.maximum(self.thresholds, lowest), np.array(self.rates))
        score = np.where(rows.eligible, promise.score(rows), -np.inf)
        restricted = score[np.isfinite(score)]
        if not len(restricted):
            return Ladder(np.empty(0), np.empty(0))
        thresholds = np.unique(np.quantile(restricted, QUANTILES, method="lower"))[::-1]
        members = self.members(promise, rows)
        errors, accepted = totals(thresholds, score, self._errors(promise, rows), members)
        return Ladder(thresholds, errors / np.maximum(members.sum() if promise.of_all else accepted, 1e-9))

    def members(self, promise: Promise, rows: Scored) -> np.ndarray:
        """Each row's chance of being among the promise's members."""
        if promise.kind == "recall":
            return np.where(rows.answers == promise.label, rows.confidence.clip(0, 1), self._errors(promise, rows))
        return promise.members(rows).astype(float)

    def _errors(self, promise: Promise, rows: Scored) -> np.ndarray:
        factors = self.by_class.get(promise.kind)
        return (_expected_errors(promise, rows) * (factors[promise.label] if factors else 1)).clip(max=1)


def _expected_errors(promise: Promise, rows: Scored) -> np.ndarray:
    """The chance that each row would break a promise by class if it were accepted, by its scores alone."""
    if promise.kind == "recall":
        return rows.probability_of(promise.label)
    return (1 - rows.confidence).clip(0, 1) * promise.members(rows)


def _surprise(promise: Promise, dev: Scored) -> float:
    errors = (promise.members(dev) & dev.wrong).sum()
    return float((errors + 1) / (_expected_errors(promise, dev).sum() + 1))
