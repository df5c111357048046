"""Whether some rows look like others, and how accurate their answers probably are. Neither needs labels."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.data.copies import copy_counts
from secondguess.guarantee.checks import some_rows_worse
from secondguess.guarantee.promises import UNRATED

FEWEST_TEXTS = 20  # on each side
MOST_POWER = 2000  # the most that n·m / (n + m) counts for. Beyond it, a shift can be clear and still not matter.
# Each signal's part of the false alarms. A few foreign texts show in the tails first.
WEIGHTS = {
    "confidence": 0.05,
    "low_confidence": 0.2,
    "novelty": 0.05,
    "high_novelty": 0.3,
    "unknown_words": 0.3,
    "baseline": 0.05,
    "answers": 0.05,
}
MANY_UNKNOWN = 0.25  # of a text's words; and more than 95% of the texts have


class Drift(NamedTuple):
    p_value: float | None  # corrected for the number of signals; None with too few texts
    signals: dict[str, float]  # each one's own p-value

    def found(self, false_alarms: float) -> bool:
        return self.p_value is not None and self.p_value <= false_alarms


def drift(reference: Scored, batch: Scored) -> Drift:
    """Each text and group counts once, since repeats alone would set off the alarm."""
    old, new = reference.independent(), batch.independent()
    if min(len(old), len(new)) < FEWEST_TEXTS:
        return Drift(None, {})
    signals = {
        "confidence": kolmogorov_smirnov(old.confidence, new.confidence),
        "low_confidence": upper_tail(-old.confidence, -new.confidence),
    }
    if not (np.isnan(old.novelty).any() or np.isnan(new.novelty).any()):
        signals["novelty"] = kolmogorov_smirnov(old.novelty, new.novelty)
        signals["high_novelty"] = upper_tail(old.novelty, new.novelty)
    unknown = np.concatenate([old.unknown_words, new.unknown_words])
    if not np.isnan(unknown).any():
        foreign = unknown >= max(MANY_UNKNOWN, np.quantile(unknown, 0.95))
        signals["unknown_words"] = some_rows_worse(np.arange(len(unknown)) >= len(old), foreign)
    if not np.isnan(old.baseline).all():
        signals["baseline"] = kolmogorov_smirnov(*(np.nan_to_num(rows.baseline, nan=UNRATED) for rows in (old, new)))
    if (old.answers >= 0).any():
        signals["answers"] = kolmogorov_smirnov(old.answers, new.answers)
    total = sum(WEIGHTS[name] for name in signals)
    return Drift(min(1.0, *(p_value * total / WEIGHTS[name] for name, p_value in signals.items())), signals)


def kolmogorov_smirnov(old: np.ndarray, new: np.ndarray) -> float:
    """The asymptotic p-value that both samples have one distribution. Ties make it conservative."""
    values = np.concatenate([old, new])
    below = [np.searchsorted(np.sort(sample), values, side="right") / len(sample) for sample in (old, new)]
    distance = np.abs(below[0] - below[1]).max()
    return min(1.0, float(2 * np.exp(-2 * distance**2 * min(len(old) * len(new) / len(values), MOST_POWER))))


def upper_tail(old: np.ndarray, new: np.ndarray) -> float:
    """The p-value of a rank test that `new` has more high values. Savage's scores give the highest the most weight.

    Tied values share a score. The sum's distribution over all permutations is matched in its first three moments,
    by Wilson and Hilferty's transformation.
    """
    values = np.concatenate([new, old])
    total = len(values)
    ordered = np.sort(values)
    ranks = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right") + 1) / 2
    scores = -np.log1p(-ranks / (total + 1))
    if not np.ptp(scores):
        return 1.0
    scores -= scores.mean()
    size = len(new) * len(old) / (total - 1)
    variance = size * np.mean(scores**2)
    skew = size * (total - 2 * len(new)) / (total - 2) * np.mean(scores**3) / variance**1.5
    z = scores[: len(new)].sum() / variance**0.5 * min(1, MOST_POWER / size) ** 0.5
    if abs(skew) > 1e-6:
        z = 6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6
    return NormalDist().cdf(-z)


def estimated_accuracy(reference: Scored, batch: Scored) -> tuple[float, list[float]]:
    """The mean confidence, less what it overstated on the held-out rows, and a 95% interval. Too high under drift.

    The interval covers the error of that correction and the batch's own variance, with copies as clusters.
    """
    _, text, copies = np.unique(reference.hashes, return_inverse=True, return_counts=True)
    gaps = np.bincount(text, reference.correct - reference.confidence) / copies
    weights = np.minimum(copies, max(10, 0.01 * len(reference)))  # so that no frequent duplicate sets the correction
    correction = np.average(gaps, weights=weights)
    # The 1 is for the error that a few held-out rows may have missed.
    variance = (np.sum((weights * (gaps - correction)) ** 2) + 1) / weights.sum() ** 2
    variance += np.sum(copy_counts(batch.hashes) * batch.confidence * (1 - batch.confidence)) / len(batch) ** 2
    estimate = batch.confidence.mean() + correction
    interval = estimate + np.array([-1.96, 1.96]) * variance**0.5
    return float(np.clip(estimate, 0, 1)), interval.clip(0, 1).tolist()
