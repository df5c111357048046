"""Which answers can be accepted under which promises. Any promise can be asked for, long after the run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from secondguess.confidence.scored import Role, Scored
from secondguess.guarantee import search
from secondguess.guarantee.counts import Counts, totals
from secondguess.guarantee.duplicates import ROUNDING, own_thresholds, sample_assurance
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.label_sets import LabelSets
from secondguess.guarantee.promises import UNRATED, Promise, Rule, may_accept

RECERTIFY = "`secondguess evaluate RUN FILE --certify NEW_RUN`"
FEWEST_UNRATED, LEAST_UNRATED_SHARE = 20, 0.05  # of the rows lack a baseline, for such rows to be accepted
ANY_ERROR_RATE = Promise("max_error", 1)  # Alone, a promise on the error rate takes the same steps at every rate.


@dataclass(frozen=True)
class Certificate:
    held_out: HeldOut
    forecast: Forecast
    assurance: float  # unless another is asked for
    withheld: str | None = None  # why the labelled rows must not certify anything
    warnings: list[str] = field(default_factory=list)  # signs that an assumption fails

    def rule(self, promises: Sequence[Promise], assurance: float | None = None) -> Rule:
        """The laxest rule that is certified to keep all the promises."""
        assurance = assurance or self.assurance
        thresholds = self.steps(promises, assurance).last_passing([promise.rate for promise in promises])
        exceptions = [
            own_thresholds(self.held_out.duplicates, promise, assurance) if threshold < np.inf else {}
            for promise, threshold in zip(promises, thresholds, strict=True)
        ]
        return Rule(tuple(promises), thresholds, assurance, np.inf if self.withheld else self.floor, exceptions)

    def at(self, max_error: float, assurance: float | None = None) -> Rule:
        return self.rule([Promise("max_error", max_error)], assurance)

    def steps(self, promises: Sequence[Promise], assurance: float) -> search.Steps:
        by_class = any(promise.kind != "max_error" for promise in promises)
        rows = self.unseen_sample if by_class else self.sample
        assurance = sample_assurance(self.held_out.duplicates, assurance)
        return search.steps(promises, rows, self.forecast, self._lowest, assurance)

    def label_sets(self, cover: float, rule: Rule | None) -> LabelSets:
        return LabelSets.fit(self.unseen_sample, self.held_out, cover, rule)

    def lowest_rate(self, assurance: float | None = None) -> float:
        """The lowest error rate that is certified, in tenths of a percent; 1 if there is none.

        It is the bound at the first step. Taking the best of several would be multiple testing.
        """
        bound = self.steps([ANY_ERROR_RATE], assurance or self.assurance).bounds[0, 0]
        return min(1.0, float(np.ceil(bound * 1000) / 1000))

    @cached_property
    def rows(self) -> Scored:
        """The certification rows, without the frequent duplicates."""
        if self.withheld:
            return Scored.of([])
        return self.held_out.rows.with_role(Role.HELD_OUT, Role.AUDITED)

    @property
    def size(self) -> int:
        return len(self.rows)

    @cached_property
    def floor(self) -> float:
        """The rows say nothing about a lower baseline than this, which all but one in 200 of them reach."""
        rated = self.rows.baseline[~np.isnan(self.rows.baseline)]
        unrated = len(self.rows) - len(rated)
        if not len(rated) or unrated >= max(FEWEST_UNRATED, LEAST_UNRATED_SHARE * len(self.rows)):
            return UNRATED
        return float(np.quantile(rated, 0.005, method="lower")) - ROUNDING

    @cached_property
    def sample(self) -> Scored:
        """The rows that stand for new ones."""
        if self.withheld:
            return self.rows
        rows = self.held_out.rows.with_role(Role.HELD_OUT, Role.AUDITED, Role.SINGLETON)
        return rows.assign(eligible=may_accept(rows, self.floor))

    @cached_property
    def unseen_sample(self) -> Scored:
        """Those whose class probabilities owe nothing to their labels, as classes and label sets need."""
        return self.sample.with_role(Role.HELD_OUT, Role.SINGLETON)

    @cached_property
    def thresholds(self) -> np.ndarray:
        """[T]: all that a promise on the error rate may get, from strict to lax."""
        return self.forecast.ladder(ANY_ERROR_RATE, self.sample, self._lowest).thresholds

    @cached_property
    def counts(self) -> Counts | None:
        """At each of those."""
        score = np.where(self.sample.eligible, self.sample.confidence, -np.inf)
        return Counts.of(self.sample.views, score, self.sample.wrong, self.thresholds)

    def shares(self, thresholds: np.ndarray) -> np.ndarray:
        """Of the certification rows that each threshold accepts."""
        accepted = totals(thresholds, self.rows.confidence, may_accept(self.rows, self.floor))[0]
        return accepted / max(self.size, 1)

    @cached_property
    def _lowest(self) -> float:
        confidences = self.rows.confidence[may_accept(self.rows, self.floor)]
        return float(confidences.min()) if len(confidences) else -np.inf
