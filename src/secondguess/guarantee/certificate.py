"""Which answers can be accepted under which promises. Any promise can be asked for, long after the run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from secondguess.confidence.scored import Role, Scored
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.label_sets import LabelSets
from secondguess.guarantee.promises import Promise, Rule
from secondguess.guarantee.track import ANY_ERROR_RATE, Track

RECERTIFY = "`secondguess evaluate RUN FILE --certify NEW_RUN`"


@dataclass(frozen=True)
class Certificate:
    """Our confidence is certified on the held-out rows. An audited model's own was not fitted, so all rows can certify
    it. Where both are tried, each takes half of the risk, and whichever accepts more may then be used.
    """

    held_out: HeldOut
    forecast: Forecast
    assurance: float  # unless another is asked for
    withheld: str | None = None  # why the labelled rows must not certify anything, and the remedy
    own_forecast: Forecast | None = None  # for an audited model's own confidence, if that is tried
    learnt: bool = True  # or else our confidence is that same one

    def rule(self, promises: Sequence[Promise], assurance: float | None = None) -> Rule:
        if self.withheld:
            return Rule.refusing(promises)
        tracks, assurance = self.tracks(promises, assurance)
        rules = [(track.rule(promises, assurance), track) for track in tracks]
        return max(rules, key=lambda pair: (sum(pair[0].certified), pair[1].share(pair[0])))[0]

    def at(self, max_error: float, assurance: float | None = None) -> Rule:
        return self.rule([Promise("max_error", max_error)], assurance)

    def tracks(
        self, promises: Sequence[Promise] = (ANY_ERROR_RATE,), assurance: float | None = None
    ) -> tuple[list[Track], float]:
        """Those that are tried, and the assurance that each must reach. Recall is best kept by our probabilities."""
        recall = [promise.kind == "recall" for promise in promises]
        assurance = assurance or self.assurance
        if self.own is None or all(recall):
            return [self.ours], assurance
        if not (self.learnt or any(recall)):
            return [self.own], assurance
        return [self.ours, self.own], 1 - (1 - assurance) / 2

    def lowest_rate(self, assurance: float | None = None) -> float:
        """The lowest error rate that is certified; 1 if there is none."""
        tracks, assurance = self.tracks(assurance=assurance)
        return 1.0 if self.withheld else min(track.lowest_rate(assurance) for track in tracks)

    def label_sets(self, cover: float, rule: Rule | None) -> LabelSets:
        if self.withheld:
            return LabelSets.everything()
        return LabelSets.fit(self.ours.sample, self.held_out, cover, rule)

    @property
    def rows(self) -> Scored:
        """All the rows that certify an error rate, without the frequent duplicates."""
        return self.tracks()[0][-1].rows

    @property
    def size(self) -> int:
        return self.tracks()[0][-1].size

    @cached_property
    def ours(self) -> Track:
        rows = self.held_out.rows.with_role(Role.HELD_OUT, Role.SINGLETON)
        return Track(rows, self.held_out.duplicates, self.forecast)

    @cached_property
    def own(self) -> Track | None:
        if self.own_forecast is None:
            return None
        rows = self.held_out.rows.by_own_confidence()
        copies = rows.take(rows.eligible).with_role(Role.FREQUENT)
        duplicates = [
            text._replace(lowest=float(copies.confidence[copies.hashes == text.hash].min(initial=1)))
            for text in self.held_out.duplicates
        ]
        return Track(rows.with_role(Role.HELD_OUT, Role.AUDITED), duplicates, self.own_forecast, own_confidence=True)
