"""Signs that the labelled rows do not stand for new ones. Each gives the reason to withhold a certificate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.guarantee.checks import FALSE_ALARMS, change_point, errors_stop_dead, late_rows_worse
from secondguess.guarantee.drift import FEWEST_TEXTS, drift

FEWEST_UNLABELLED = 0.05  # of the rows; fewer cannot move an error rate far
LABEL = "Label a random sample to certify on, or finish the file with a true bound by `secondguess label`"
OUR_RESULTS = {
    "label": "this file is a result of `secondguess label`. Many of its labels are a model's answers, and the others "
    "were chosen for doubt. Label a random sample to certify on",
    "predict": "this file is a result of `secondguess predict`, so its labels were probably given with the decisions "
    "in view. To check such a file fairly, use `predict --spot-check`, label the drawn and the reviewed rows, and "
    "keep the others in the file",
}


class Change(NamedTuple):
    """From some time on, the rows are wrong more often."""

    since: float
    description: str


def selective_labels(labelled: Scored, unlabelled: Scored, unlabelled_share: float) -> str | None:
    """Neither side was fitted on."""
    shared = np.intersect1d(labelled.hashes, unlabelled.hashes)
    sides = (rows.take(~np.isin(rows.hashes, shared)) for rows in (labelled, unlabelled))
    if unlabelled_share < FEWEST_UNLABELLED or not drift(*sides).found(FALSE_ALARMS):
        return None
    return (
        "the labelled rows clearly differ from the unlabelled ones, so they were not drawn at random. The accuracy "
        f"too holds only for the labelled rows. {LABEL}"
    )


def copied_labels(rows: Scored, signals: Sequence[str], earlier: Scored | None = None) -> str | None:
    """`signals` names the confidences by which someone may have chosen the rows to check.

    Where a run's `earlier` rows were as flawless at those confidences, there is nothing to suspect.
    """
    rows = rows.independent()
    for name in signals:
        rated = rows.take(~np.isnan(rows.columns[name]))
        p_value, above = errors_stop_dead(rated.columns[name], rated.wrong)
        if p_value >= FALSE_ALARMS / len(signals):
            continue
        cutoff = rated.columns[name][rated.wrong].max(initial=0)
        if earlier is None or _erred_more(earlier.wrong[earlier.columns[name] > cutoff], above):
            return (
                f"errors stop dead above a confidence of {cutoff:.3g}: none of the {above:,} texts above it is wrong. "
                f"Probably their labels copy the answers, and then the accuracy is false too. {LABEL}"
            )
    return None


def _erred_more(wrong: np.ndarray, flawless: int) -> bool:
    """Whether chance would seldom put all the errors among these rows, and none among so many others."""
    return bool((len(wrong) / (len(wrong) + flawless)) ** wrong.sum() < 0.05)


def change(rows: Scored, column: str, level: float = FALSE_ALARMS) -> Change | None:
    """By the times in a `column`."""
    rows = rows.take(~np.isnan(rows.times)).independent()
    if len(rows) < 2 * FEWEST_TEXTS:
        return None
    confident = rows.take(rows.confidence >= np.quantile(rows.confidence, 0.2))  # A change shows first among these.
    clearest = min((rows, confident), key=lambda some: late_rows_worse(some.times, some.wrong))
    if late_rows_worse(clearest.times, clearest.wrong) >= level / 2:
        return None
    since = change_point(clearest.times, clearest.wrong)
    late = rows.times >= since
    if rows.wrong[late].mean() < 1.1 * rows.wrong[~late].mean():
        return None
    rates = f"{rows.wrong[late].mean():.1%} against {rows.wrong[~late].mean():.1%}"
    return Change(
        since, f"By '{column}', the latest {late.mean():.0%} of {len(rows):,} rows are wrong more often ({rates})"
    )
