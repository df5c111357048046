"""Whether new texts look like the held-out ones, and how accurate their answers probably are. Neither needs labels."""

from typing import Any

import numpy as np
from scipy.stats import ks_2samp, pearson3, rankdata

from secondguess.confidence.scored import Scored
from secondguess.data.copies import copy_counts

FALSE_ALARMS = 0.05
MIN_TEXTS = 20  # on each side
# Each test's part of the false alarms. A few foreign texts show in the tails first.
WEIGHTS = {"confidence": 0.1, "low_confidence": 0.35, "novelty": 0.1, "high_novelty": 0.45}


def drift(held_out: Scored, batch: Scored) -> dict[str, Any]:
    """`signals` has each test's own p-value, and `p_value` is corrected for their number.

    Each text counts once, since repeats alone would set off the alarm. With too few texts `p_value` is None.
    """
    old, new = held_out.deduplicated(), batch.deduplicated()
    if min(len(old), len(new)) < MIN_TEXTS:
        return {"found": False, "p_value": None, "signals": {}}
    signals = {"confidence": float(ks_2samp(old.confidence, new.confidence, method="asymp").pvalue)}
    signals["low_confidence"] = upper_tail(-old.confidence, -new.confidence)
    if not (np.isnan(old.novelty).any() or np.isnan(new.novelty).any()):
        signals["novelty"] = float(ks_2samp(old.novelty, new.novelty, method="asymp").pvalue)
        signals["high_novelty"] = upper_tail(old.novelty, new.novelty)
    total = sum(WEIGHTS[name] for name in signals)
    p_value = min(1.0, *(p * total / WEIGHTS[name] for name, p in signals.items()))
    return {"found": p_value <= FALSE_ALARMS, "p_value": p_value, "signals": signals}


def upper_tail(old: np.ndarray, new: np.ndarray) -> float:
    """The p-value of a rank test that `new` has more high values. Savage's scores give the highest the most weight.

    Tied values share a score. The sum's distribution over all permutations is matched in its first three moments.
    """
    n, total = len(new), len(new) + len(old)
    scores = -np.log1p(-rankdata(np.concatenate([new, old])) / (total + 1))
    if not np.ptp(scores):
        return 1.0
    scores -= scores.mean()
    factor = n * (total - n) / (total - 1)
    variance, third = factor * np.mean(scores**2), factor * (total - 2 * n) / (total - 2) * np.mean(scores**3)
    return float(pearson3.sf(scores[:n].sum() / variance**0.5, third / variance**1.5))


def estimated_accuracy(held_out: Scored, batch: Scored) -> tuple[float, list[float]]:
    """The mean confidence, less what it overstated on the held-out rows, and a 95% interval. Too high under drift.

    The interval covers the error of that correction and the batch's own variance, with copies as clusters.
    """
    text, copies = np.unique(held_out.hashes, return_inverse=True, return_counts=True)[1:]
    gaps = np.bincount(text, held_out.correct - held_out.confidence) / copies
    weights = np.minimum(copies, max(10, 0.01 * len(held_out)))  # so that no frequent duplicate sets the correction
    correction = np.average(gaps, weights=weights)
    # The 1 is for the error that a few held-out rows may have missed.
    variance = (np.sum((weights * (gaps - correction)) ** 2) + 1) / weights.sum() ** 2
    variance += np.sum(copy_counts(batch.hashes) * batch.confidence * (1 - batch.confidence)) / len(batch) ** 2
    estimate, *interval = np.clip(
        batch.confidence.mean() + correction + np.array([0, -1.96, 1.96]) * variance**0.5, 0, 1
    )
    return float(estimate), [float(end) for end in interval]
