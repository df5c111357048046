"""One confidence, with the rows that can certify it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secondguess.confidence.scored import Role, Scored
from secondguess.guarantee import search
from secondguess.guarantee.counts import Counts, totals
from secondguess.guarantee.duplicates import ROUNDING, Duplicate, own_thresholds, sample_assurance
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.promises import UNRATED, Promise, Rule, may_accept

FEWEST_UNRATED, LEAST_UNRATED_SHARE = 20, 0.05  # of the rows lack a baseline, for such rows to be accepted
ANY_ERROR_RATE = Promise("max_error", 1)  # Alone, a promise on the error rate takes the same steps at every rate.


@dataclass(frozen=True)
class Track:
    evidence: Scored  # the certification rows, and the singletons
    duplicates: list[Duplicate]
    forecast: Forecast
    own_confidence: bool = False  # whether it is an audited model's own, and not ours

    def rule(self, promises: Sequence[Promise], assurance: float) -> Rule:
        """The laxest rule that is certified to keep all the promises."""
        thresholds = self.steps(promises, assurance).last_passing([promise.rate for promise in promises])
        exceptions = [
            own_thresholds(self.duplicates, promise, assurance) if threshold < np.inf else {}
            for promise, threshold in zip(promises, thresholds, strict=True)
        ]
        return Rule(tuple(promises), thresholds, exceptions, self.floor, self.own_confidence)

    def steps(self, promises: Sequence[Promise], assurance: float) -> search.Steps:
        assurance = sample_assurance(self.duplicates, assurance)
        return search.steps(promises, self.sample, self.forecast, self._lowest, assurance)

    def lowest_rate(self, assurance: float) -> float:
        """The bound at the first step, in tenths of a percent. Taking the best of several would be multiple testing."""
        bound = self.steps([ANY_ERROR_RATE], assurance).bounds[0, 0]
        return min(1.0, float(np.ceil(bound * 1000) / 1000))

    @cached_property
    def rows(self) -> Scored:
        """The evidence that was really scored."""
        return self.evidence.take(self.evidence.role != Role.SINGLETON)

    @property
    def size(self) -> int:
        return len(self.rows)

    @cached_property
    def floor(self) -> float:
        """The rows say nothing about a lower baseline than this, which all but one in 200 of them reach."""
        rated = self.rows.baseline[~np.isnan(self.rows.baseline)]
        if not len(rated) or len(self.rows) - len(rated) >= max(FEWEST_UNRATED, LEAST_UNRATED_SHARE * len(self.rows)):
            return UNRATED
        return float(np.quantile(rated, 0.005, method="lower")) - ROUNDING

    @cached_property
    def sample(self) -> Scored:
        """The evidence as the search sees it, with the rows under the floor ineligible."""
        return self.evidence.assign(eligible=may_accept(self.evidence, self.floor))

    @cached_property
    def thresholds(self) -> np.ndarray:
        """[T]: all that a promise on the error rate may get, from strict to lax."""
        return self.forecast.ladder(ANY_ERROR_RATE, self.sample, self._lowest).thresholds

    @cached_property
    def counts(self) -> Counts | None:
        """At each of those."""
        score = np.where(self.sample.eligible, self.sample.confidence, -np.inf)
        return Counts.of(self.sample.views, score, self.sample.wrong, self.thresholds)

    def share(self, rule: Rule) -> float:
        return float(rule.accepts(self.rows).sum() / max(len(self.rows), 1))

    def shares(self, thresholds: np.ndarray) -> np.ndarray:
        """Of the certification rows that each threshold accepts."""
        return totals(thresholds, self.rows.confidence, may_accept(self.rows, self.floor))[0] / max(self.size, 1)

    @cached_property
    def _lowest(self) -> float:
        confidences = self.rows.confidence[may_accept(self.rows, self.floor)]
        return float(confidences.min()) if len(confidences) else -np.inf
