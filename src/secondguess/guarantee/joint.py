"""Several promises at once, by one fixed sequence of joint rules.

Intersecting rules that were certified apart would be invalid, since each changes the rows that the others accept. So
each promise's thresholds are ordered by their load, which is the forecast bound over the promised rate, and merged into
one sequence without a look at the losses. A rule passes only if every bound passes on the rows that it accepts. That
is an intersection-union test, and needs no correction.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from secondguess.guarantee.bounds import upper_bound
from secondguess.guarantee.counts import Sample, effective_counts, totals
from secondguess.guarantee.search import ERROR_MULTIPLIERS, chance_of_passing, last_passing

QUANTILES = np.linspace(1, 0, 201)
LIKELY = 0.8  # a load under which a promise is expected to pass

Clustering = tuple[np.ndarray, np.ndarray]  # the indices of a view's rows, and their clusters


class Promise(NamedTuple):
    """At most `rate` of the accepted members have a loss. Each array is [N]."""

    rate: float
    score: np.ndarray  # what its threshold is compared with: inf for a row that it does not restrict
    member: np.ndarray
    loss: np.ndarray
    expected_member: np.ndarray  # the forecast of `member`, and below of a member's loss, made without labels
    expected_loss: np.ndarray
    of_all: bool = False  # whether the rate is of all members, accepted or not, as for recall


def joint_thresholds(promises: Sequence[Promise], views: Sequence[Clustering], assurance: float) -> list[float]:
    """Each promise's threshold. It is inf where the promise can be kept only by accepting none of its rows."""
    steps = [_steps(promise, views, assurance) for promise in promises]
    levels = np.unique(np.concatenate([loads for _, loads in steps]))
    # A row enters at the level at which the last promise lets it in, so the rules are thresholds on one joint score.
    joint = -np.max([_entry(promise.score, *step) for promise, step in zip(promises, steps, strict=True)], axis=0)
    opening = np.array([min(loads, default=np.inf) for _, loads in steps])
    closed = levels < opening[:, None]  # [promises, levels]
    bounds = np.array([_bounds(promise, joint, -levels, views, assurance) for promise in promises])
    passes = (closed | (bounds <= np.array([[promise.rate] for promise in promises]))).min(0)
    start = 0
    restricted = np.array([np.isfinite(promise.score) for promise in promises])
    if len(levels) and restricted.sum(0).max() > 1 and not all(promise.of_all for promise in promises):
        # The strictest rules leave each promise too few rows, so start at the one that is likeliest to pass.
        chances = [
            _chances(promise, joint, -levels, _effective_share(promise, views), assurance) for promise in promises
        ]
        needed = opening[(opening <= LIKELY) | ~np.isinf([promise.score.max() for promise in promises])]
        start = int((np.where(closed, 1, chances).prod(0) * (levels >= needed.max(initial=0))).argmax())
    last = last_passing(passes, start)
    level = -np.inf if last is None else levels[last]
    return [float(thresholds[loads <= level].min(initial=np.inf)) for thresholds, loads in steps]


def _effective_share(promise: Promise, views: Sequence[Clustering]) -> float:
    """The forecast of its members' effective number, as a share of them."""
    sizes = [
        np.bincount(np.unique(clusters, return_inverse=True)[1], promise.expected_member[rows])
        for rows, clusters in views
    ]
    return min(w.sum() * min(1, w.sum() / max(w @ w, 1e-9)) for w in sizes) / max(promise.expected_member.sum(), 1e-9)


def _steps(promise: Promise, views: Sequence[Clustering], assurance: float) -> tuple[np.ndarray, np.ndarray]:
    """Its thresholds, strict to lax, and their rising loads. There are none if even no error would not prove it."""
    effective = _effective_share(promise, views)
    scores, rows = promise.score[np.isfinite(promise.score)], promise.expected_member.sum() * effective
    if not len(scores) or (not promise.of_all and upper_bound(0, rows, assurance) > promise.rate):
        return np.empty(0), np.empty(0)
    thresholds = np.unique(np.quantile(scores, QUANTILES, method="lower"))[::-1]
    errors, rows = _forecast(promise, promise.score, thresholds, effective)
    loads = upper_bound(errors, rows, assurance) / promise.rate
    start = 0 if promise.of_all else int(loads.argmin())  # With fewer rows accepted, the bound is wider.
    return thresholds[start:], np.maximum.accumulate(loads[start:]) + 1e-9 * np.arange(len(loads) - start)


def _entry(score: np.ndarray, thresholds: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """The level at which a promise first accepts each row."""
    return np.where(score == np.inf, -np.inf, np.append(loads, np.inf)[np.searchsorted(-thresholds, -score)])


def _forecast(promise: Promise, score: np.ndarray, thresholds: np.ndarray, effective: float) -> np.ndarray:
    """[2, T]: the effective errors and rows."""
    errors, rows = totals(thresholds, score, promise.expected_loss, promise.expected_member)
    return effective * np.array([errors, np.full_like(rows, promise.expected_member.sum()) if promise.of_all else rows])


def _chances(
    promise: Promise, score: np.ndarray, thresholds: np.ndarray, effective: float, assurance: float
) -> np.ndarray:
    errors, rows = _forecast(promise, score, thresholds, effective)
    rows = np.maximum(rows, 1)
    return chance_of_passing(rows, np.outer(ERROR_MULTIPLIERS, errors / rows), promise.rate, assurance)


def _bounds(
    promise: Promise, score: np.ndarray, thresholds: np.ndarray, views: Sequence[Clustering], assurance: float
) -> np.ndarray:
    found = []
    for rows, clusters in views:
        member = promise.member[rows]
        sample = Sample(score[rows][member], promise.loss[rows][member], clusters[member])
        errors, counted = effective_counts(sample, thresholds, promise.of_all)
        found.append(upper_bound(errors, counted, assurance))
    return np.max(found, axis=0)
