"""Tests on errors, for the ways in which labelled rows fail to stand for new ones. Each gives a p-value."""

import numpy as np

from secondguess.guarantee.special import special

FALSE_ALARMS = 0.004  # for each test, so that the five of one command share 2%
NEAREST_ERRORS = 10
STEEPEST = 6  # the power of a row's rank with which honest errors may add up, from the most confident row down
FLAWLESS = 20  # errors that the confidences expect, from which a file without any is not believed
LATE_BY = 2.0  # in log likelihood: how much less likely than the likeliest a time of change may be
LATEST = (0.75, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05)  # the shares of the rows that are tried as the late ones


def errors_stop_dead(confidence: np.ndarray, wrong: np.ndarray) -> tuple[float, int]:
    """The p-value that errors thin out by themselves as confidence rises, and the rows above the most confident one.

    If the errors among the r most confident rows grow at most like r^b, then (r₁ / rₖ₊₁)^b is Beta(1, k) or smaller,
    where rᵢ is the rank of the i-th error. A model may also be rightly sure of all those rows, so the confidences above
    must expect three errors or more.
    """
    order = np.argsort(-confidence, kind="stable")
    ranks = np.flatnonzero(wrong[order])[: NEAREST_ERRORS + 1] + 1
    if not len(ranks):  # Even a timid model would have erred by now.
        return float((1 - confidence).sum() < FLAWLESS), len(order)
    if len(ranks) < 4 or (1 - confidence[order[: ranks[0] - 1]]).sum() < 3:
        return 1.0, 0
    return float((1 - (ranks[0] / ranks[-1]) ** STEEPEST) ** (len(ranks) - 1)), int(ranks[0] - 1)


def some_rows_worse(some: np.ndarray, wrong: np.ndarray) -> float:
    """The p-value that the rows of a mask are wrong no more often than the others.

    Each error is among them with at most their share of chance. That binomial bounds the hypergeometric.
    """
    theirs = wrong[some].sum()
    return float(special().betainc(theirs, wrong.sum() - theirs + 1, some.mean())) if theirs else 1.0


def late_rows_worse(times: np.ndarray, wrong: np.ndarray) -> float:
    """The p-value, corrected for the cuts tried, that late rows are wrong no more often."""
    cuts = [times > np.quantile(times, 1 - share, method="lower") for share in LATEST]
    return min(1.0, min(some_rows_worse(late, wrong) for late in cuts) * len(cuts))


def change_point(times: np.ndarray, wrong: np.ndarray) -> float:
    """The latest time at which the error rate may well have risen. An earlier guess would let good rows in."""
    values, period, rows = np.unique(times, return_inverse=True, return_counts=True)
    counts = np.array([np.bincount(period, wrong), rows])  # [2, periods]: errors and rows
    early = counts.cumsum(1)[:, :-1]
    late = counts.sum(1, keepdims=True) - early

    def log_likelihood(errors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        rate = (errors / rows).clip(1e-12, 1 - 1e-12)
        return errors * np.log(rate) + (rows - errors) * np.log1p(-rate)

    fit = np.where(late[0] / late[1] > early[0] / early[1], log_likelihood(*early) + log_likelihood(*late), -np.inf)
    return float(values[1:][fit >= fit.max() - LATE_BY][-1])
