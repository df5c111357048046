"""The one routine that certifies: fixed-sequence testing, as in Learn then Test (Angelopoulos et al., 2021).

Rules that were certified apart cannot be intersected, since each changes the rows that the others accept. So each
promise's thresholds are ordered by their load, which is the forecast bound as a share of the promised rate, and are
merged into one sequence of joint rules. No label of the certification rows has a say in that order. A rule passes if
every promise's bound does on the rows that it accepts, and the first failure ends the search. Neither step needs a
correction for multiple testing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from secondguess.confidence.scored import Scored, View
from secondguess.guarantee.bounds import upper_bound
from secondguess.guarantee.counts import Counts, totals
from secondguess.guarantee.forecast import Forecast, Ladder
from secondguess.guarantee.promises import Promise
from secondguess.guarantee.special import special

LIKELY = 0.7  # a load under which a promise is expected to pass
PLANNING_ASSURANCE = 0.95  # The order of the rules does not depend on the assurance that is asked for.


class Steps(NamedTuple):
    """L rules for P promises, in the order in which they are tested. Each is [P, L]."""

    thresholds: np.ndarray  # infinity while a promise lets none of its rows through
    bounds: np.ndarray

    def last_passing(self, rates: Sequence[float]) -> list[float]:
        """Each promise's threshold in the rule before the first failure."""
        kept = (self.bounds <= np.array(rates)[:, None]) | (self.thresholds == np.inf)
        passed = int(np.minimum.accumulate(kept.all(0)).sum())
        return self.thresholds[:, passed - 1].tolist() if passed else [np.inf] * len(rates)


class _Climb(NamedTuple):
    """A promise, and the part of its ladder that is tried."""

    promise: Promise
    score: np.ndarray  # [N]
    ladder: Ladder
    loads: np.ndarray  # [T], rising

    def step_at(self, levels: np.ndarray) -> np.ndarray:
        """The laxest step whose load is within each level, or -1."""
        return np.searchsorted(self.loads, levels, side="right") - 1

    def entry(self) -> np.ndarray:
        """[N]: the level at which it first lets each row through."""
        step = np.searchsorted(-self.ladder.thresholds, -self.score)
        return np.where(self.score == np.inf, -np.inf, np.append(self.loads, np.inf)[step])


def steps(promises: Sequence[Promise], rows: Scored, forecast: Forecast, lowest: float, assurance: float) -> Steps:
    """Plan the rules, and bound each promise under each. `lowest` is the lowest confidence that was observed."""
    climbs = [_climb(promise, rows, forecast, lowest, assurance) for promise in promises]
    levels = np.unique(np.concatenate([climb.loads for climb in climbs]))

    # A row enters once the last promise lets it through, so the rules are cuts on one joint score:
    # it is at least -k exactly where rule k accepts the row.
    entry = np.searchsorted(levels, np.max([climb.entry() for climb in climbs], axis=0))
    tie_break = np.searchsorted(np.sort(rows.confidence), rows.confidence) / max(len(rows), 1)
    joint = np.where(rows.eligible, tie_break - entry, -np.inf)
    cuts = -np.arange(len(levels), dtype=float)

    start = _start(climbs, rows, forecast, joint, cuts, levels, assurance)
    thresholds = [np.append(climb.ladder.thresholds, np.inf)[climb.step_at(levels[start:])] for climb in climbs]
    bounds = [_count(promise, rows, rows.wrong, joint, cuts[start:]).bounds(assurance) for promise in promises]
    return Steps(np.array(thresholds), np.array(bounds))


def _count(promise: Promise, rows: Scored, wrong: np.ndarray, score: np.ndarray, thresholds: np.ndarray) -> Counts:
    """`Promise.masks`, summed at each threshold on a `score`."""
    member = promise.members(rows)
    views = [View(view.rows[member[view.rows]], view.clusters[member[view.rows]]) for view in rows.views]
    return Counts.of(views, score, wrong, thresholds, promise.of_all)


def _climb(promise: Promise, rows: Scored, forecast: Forecast, lowest: float, assurance: float) -> _Climb:
    """From the threshold with the lowest forecast bound on. A stricter one accepts too few rows to prove much."""
    score = np.where(rows.eligible, promise.score(rows), -np.inf)
    ladder = forecast.ladder(promise, rows, lowest)
    if promise.kind == "max_error":
        margins = forecast.margins
        counted = _count(promise, rows, np.zeros(len(rows)), score, ladder.thresholds).rows.min(0)
    else:
        margins = [1]
        counted = _expected_rows(promise, rows, forecast, score, ladder.thresholds)
    rates = np.minimum(np.outer(margins, ladder.rates), 1)
    loads = upper_bound(counted * rates, counted, PLANNING_ASSURANCE).mean(0) / promise.rate
    start = int(loads.argmin()) if len(loads) and not promise.of_all else 0
    if promise.kind == "precision" and upper_bound(0, counted.max(initial=0), assurance) > promise.rate:
        start = len(loads)  # Its class goes to review throughout, and leaves the other promises their chance.
    rising = np.maximum.accumulate(loads[start:]) + 1e-9 * np.arange(len(loads) - start)
    return _Climb(promise, score, Ladder(ladder.thresholds[start:], ladder.rates[start:]), rising)


def _expected_rows(
    promise: Promise, rows: Scored, forecast: Forecast, score: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """[T]: the effective number of rows that a promise will probably count at each threshold."""
    members = forecast.members(promise, rows)
    effective = []
    for view in rows.views:
        sizes = np.bincount(np.unique(view.clusters, return_inverse=True)[1], members[view.rows])
        effective.append(sizes.sum() * min(1, sizes.sum() / max(sizes @ sizes, 1e-9)))
    if promise.of_all:
        return np.full(len(thresholds), min(effective))
    return min(effective) * totals(thresholds, score, members)[0] / max(members.sum(), 1e-9)


def _start(
    climbs: list[_Climb],
    rows: Scored,
    forecast: Forecast,
    joint: np.ndarray,
    cuts: np.ndarray,
    levels: np.ndarray,
    assurance: float,
) -> int:
    """A lone promise starts at its first step whatever its rate, so that a laxer rate never accepts less.

    Promises that restrict the same rows leave each other fewer, so they start at the rule that is likeliest to pass.
    """
    restricting = np.sum([np.isfinite(climb.score) for climb in climbs], axis=0)
    if not len(levels) or restricting.max(initial=0) < 2 or all(climb.promise.of_all for climb in climbs):
        return 0
    chance = np.ones(len(levels))
    for climb in (climb for climb in climbs if len(climb.loads)):
        step = climb.step_at(levels)
        counted = np.maximum(_expected_rows(climb.promise, rows, forecast, joint, cuts), 1)
        rates = np.outer(forecast.margins, climb.ladder.rates[step])
        own = _chance_of_passing(counted, rates, climb.promise.rate, assurance)
        may_wait = climb.promise.kind != "max_error" and climb.loads[0] > LIKELY  # It must not sink the others.
        chance *= np.where(step >= 0, own, may_wait)
    return int(chance.argmax())


def _chance_of_passing(rows: np.ndarray, rates: np.ndarray, rate: float, assurance: float) -> np.ndarray:
    """[T]: that the bound on `rows` [T] is within `rate`, if their true rate is any of `rates` [F, T]."""
    enough = upper_bound(0, rows, assurance) <= rate
    allowed = np.where(enough, np.floor(special().bdtrik(1 - assurance, rows, rate)), 0)  # errors
    return enough * special().betainc(rows - allowed, allowed + 1, 1 - np.minimum(rates, 1)).mean(0)
