"""Signs that the labelled rows do not stand for new ones, each with the option or command that mends it."""

import shlex
from collections.abc import Sequence

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.data.near_copies import near_copy_groups
from secondguess.guarantee.certificate import RECERTIFY
from secondguess.guarantee.checks import FALSE_ALARMS, errors_stop_dead, late_rows_worse
from secondguess.guarantee.drift import FEWEST_TEXTS, drift
from secondguess.messages import Message

FEWEST_UNLABELLED = 0.05  # of the rows; fewer cannot move an error rate far
MANY_NEAR_COPIES = 0.2  # of the texts
MOST_COMPARED = 100_000  # texts
LABEL = "`secondguess label` finishes such a file with a true bound on its errors"
WITHIN_PERIOD = f"All these rows are from the file's last period. Certify on that latest part alone, with {RECERTIFY}."


def selective_labels(labelled: Scored, unlabelled: Scored, unlabelled_share: float) -> str | None:
    """Why nothing can be certified, if the labelled rows are no random sample. Neither side was fitted on."""
    shared = np.intersect1d(labelled.hashes, unlabelled.hashes)
    sides = (rows.take(~np.isin(rows.hashes, shared)) for rows in (labelled, unlabelled))
    if unlabelled_share < FEWEST_UNLABELLED or not drift(*sides).found(FALSE_ALARMS):
        return None
    return (
        "the labelled rows clearly differ from the unlabelled ones, so they were not drawn at random. The accuracy "
        f"too holds only for the labelled rows. Label a random sample to certify on. Or {LABEL}"
    )


def copied_labels(rows: Scored, signals: Sequence[str], earlier: Scored | None = None) -> list[Message]:
    """`signals` names the confidences by which someone may have chosen the rows to check.

    Where a run's `earlier` rows were as flawless at those confidences, there is nothing to suspect.
    """
    rows = rows.independent()
    for name in signals:
        rated = rows.take(~np.isnan(rows.columns[name]))
        p_value, above = errors_stop_dead(rated.columns[name], rated.wrong)
        if p_value >= FALSE_ALARMS / len(signals):
            continue
        cutoff = rated.columns[name][rated.wrong].max()
        wrong = np.ones(1) if earlier is None else earlier.wrong[earlier.columns[name] > cutoff]
        if above * wrong.sum() >= 3 * max(len(wrong), 1):
            text = (
                f"errors stop dead above a confidence of {cutoff:.3g}: none of the {above:,} texts above it is wrong, "
                "though many just below it are. If only the doubtful rows were checked and the other labels copy the "
                f"answers, the accuracy and the certified rates are false. {LABEL}."
            )
            return [Message(text, "warning")]
    return []


def worse_lately(rows: Scored, column: str, advice: str | None = None, level: float = FALSE_ALARMS) -> list[Message]:
    """Without `advice`, it proposes to split by the `column`."""
    rows = rows.take(~np.isnan(rows.times)).independent()
    if len(rows) < 2 * FEWEST_TEXTS:
        return []
    confident = rows.take(rows.confidence >= np.quantile(rows.confidence, 0.2))  # A change shows first among these.
    p_value, since = min(late_rows_worse(some.times, some.wrong) for some in (rows, confident))
    late = rows.times >= since
    if p_value >= level / 2 or rows.wrong[late].mean() < 1.1 * rows.wrong[~late].mean():
        return []
    advice = advice or f"To certify on the latest rows, add {shlex.quote(f'dataset.time={column}')}"
    text = (
        f"by '{column}', the latest {late.mean():.0%} of {len(rows):,} rows are wrong more often than the earlier ones "
        f"({rows.wrong[late].mean():.1%} against {rows.wrong[~late].mean():.1%}). The certified rates are for the "
        f"mixture, and are too hopeful for rows to come. {advice}"
    )
    return [Message(text, "warning")]


def near_copies(texts: Sequence[str], advice: str = "To group them, add dataset.group=similar") -> list[Message]:
    share = near_copy_groups(texts[:MOST_COMPARED])[1]
    if share < MANY_NEAR_COPIES:
        return []
    text = (
        f"{share:.0%} of the texts are near copies of another, as replies and forwards are. They count as "
        f"independent, so the accuracy and the certified rates are too hopeful. {advice}"
    )
    return [Message(text, "warning")]
