"""Signs that the labelled rows do not stand for new ones, each with the option or command that mends it."""

import shlex
from collections.abc import Sequence

import numpy as np

from secondguess.confidence.guarantee import RECERTIFY, UNRATED
from secondguess.confidence.scored import Scored
from secondguess.data.near_copies import near_copy_groups
from secondguess.guarantee.checks import FALSE_ALARMS, errors_stop_dead, late_rows_worse, two_samples

FEWEST_ROWS = 20  # on each side of a comparison
SMALLEST_SHIFT = 0.05  # in Kolmogorov and Smirnov's distance; on many rows, less is clear but does not matter
FEWEST_UNLABELLED = 0.05  # of the rows; fewer cannot move an error rate far
MANY_NEAR_COPIES = 0.2  # of the texts
MOST_COMPARED = 100_000  # texts
LABEL = "`secondguess label` finishes such a file with a true bound on its errors."


def unlike(first: Scored, second: Scored) -> bool:
    """Whether two sets of rows clearly differ in their confidences, novelty or answers."""
    sides = first.independent(), second.independent()
    if min(map(len, sides)) < FEWEST_ROWS:
        return False
    signals = [
        [rows.confidence, rows.novelty, rows.baseline, np.where(rows.answers < 0, np.nan, rows.answers)]
        for rows in sides
    ]
    known = [pair for pair in zip(*signals, strict=True) if not np.isnan(pair[0]).all()]
    tests = [two_samples(*(np.nan_to_num(side, nan=UNRATED) for side in pair)) for pair in known]
    return any(distance > SMALLEST_SHIFT and p_value < FALSE_ALARMS / len(tests) for distance, p_value in tests)


def selective_labels(labelled: Scored, unlabelled: Scored, unlabelled_share: float) -> str | None:
    """Why nothing can be certified, if the labelled rows are no random sample. Neither side was fitted on."""
    shared = np.intersect1d(labelled.hashes, unlabelled.hashes)
    sides = (rows.take(~np.isin(rows.hashes, shared)) for rows in (labelled, unlabelled))
    if unlabelled_share < FEWEST_UNLABELLED or not unlike(*sides):
        return None
    return (
        "the labelled rows clearly differ from the unlabelled ones, so they were not drawn at random. The accuracy "
        f"too holds only for the labelled rows. Label a random sample to certify on. Or {LABEL.removesuffix('.')}"
    )


def copied_labels(rows: Scored, signals: Sequence[str], earlier: Scored | None = None) -> list[str]:
    """`signals` names the confidences by which someone may have chosen the rows to check.

    Where a run's `earlier` rows were as flawless at those confidences, there is nothing to suspect.
    """
    rows = rows.independent()
    for name in signals:
        rated = rows.take(~np.isnan(getattr(rows, name)))
        p_value, above = errors_stop_dead(confidence := getattr(rated, name), 1 - rated.correct)
        if p_value >= FALSE_ALARMS / len(signals):
            continue
        cutoff = confidence[rated.correct == 0].max()
        wrong = np.ones(1) if earlier is None else 1 - earlier.correct[getattr(earlier, name) > cutoff]
        if above * wrong.sum() >= 3 * max(len(wrong), 1):
            return [
                f"Warning: errors stop dead above a confidence of {cutoff:.3g}: none of "
                f"the {above:,} texts above it is wrong, though many just below it are. If only the doubtful rows were "
                "checked and the other labels copy the answers, the accuracy and the certified rates are false. "
                + LABEL
            ]
    return []


def worse_lately(rows: Scored, column: str, advice: str | None = None, level: float = FALSE_ALARMS) -> list[str]:
    """Without `advice`, it proposes to split by the `column`."""
    rows = rows.take(~np.isnan(rows.times)).independent()
    if len(rows) < 2 * FEWEST_ROWS:
        return []
    confident = rows.take(rows.confidence >= np.quantile(rows.confidence, 0.2))  # A change shows first among these.
    tests = [(*late_rows_worse(one.times, 1 - one.correct), one) for one in (rows, confident)]
    p_value, late, tested = min(tests, key=lambda test: test[0])
    if p_value >= level / len(tests):
        return []
    late, loss = rows.times >= tested.times[late].min(), 1 - rows.correct
    if loss[late].mean() < 1.1 * loss[~late].mean():
        return []
    advice = advice or f"To certify on the latest rows, add {shlex.quote(f'dataset.time={column}')}"
    return [
        f"Warning: by '{column}', the latest {late.mean():.0%} of {len(rows):,} rows are wrong more often than the "
        f"earlier ones ({loss[late].mean():.1%} against {loss[~late].mean():.1%}). The certified rates are for the "
        f"mixture, and are too hopeful for rows to come. {advice}"
    ]


WITHIN_PERIOD = f"All these rows are from the file's last period. Certify on that latest part alone, with {RECERTIFY}."


def near_copies(texts: Sequence[str], advice: str = "To group them, add dataset.group=similar") -> list[str]:
    if (share := near_copy_groups(texts[:MOST_COMPARED])[1]) < MANY_NEAR_COPIES:
        return []
    return [
        f"Warning: {share:.0%} of the texts are near copies of another, as replies and forwards are. They count as "
        f"independent, so the accuracy and the certified rates are too hopeful. {advice}"
    ]
