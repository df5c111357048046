"""Sets of labels that hold the true one with a chosen probability.

This is split conformal prediction with the score 1 − p(label), kept as p(label) to avoid rounding near 1.
"""

from typing import NamedTuple, Self

import numpy as np

from secondguess.confidence.scored import Role, Scored
from secondguess.data.copies import copy_counts
from secondguess.guarantee.duplicates import ROUNDING
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.promises import Rule, by_text


class LabelSets(NamedTuple):
    """The lowest probability at which a label is in a row's set."""

    reviewed: float
    accepted: float
    own: dict[int, float]  # for the frequent duplicates, by hash

    @classmethod
    def fit(cls, sample: Scored, held_out: HeldOut, cover: float, rule: Rule | None) -> Self:
        """Calibrated together with the rows that a `rule` accepts, the reviewed ones would be covered too seldom.

        A frequent duplicate is calibrated on its own copies. If all of those were trained on, it gets every label.
        """
        copies = held_out.rows.with_role(Role.FREQUENT)
        own = {
            text.hash: _quantile(copies.label_probability[copies.hashes == text.hash], cover) * (1 - ROUNDING)
            for text in held_out.duplicates
            if text.frequent
        }
        accepted = rule.accepts(sample) if rule else np.zeros(len(sample), dtype=bool)
        return cls(_cutoff(sample.take(~accepted), cover), _cutoff(sample.take(accepted), cover), own)

    @classmethod
    def everything(cls) -> Self:
        """Where nothing is known, a set holds every label."""
        return cls(0.0, 0.0, {})

    def members(self, rows: Scored, probabilities: np.ndarray, accepted: np.ndarray) -> np.ndarray:
        """[N, C]: whether each label is in each row's set. The likeliest label and the answer always are."""
        cutoffs = by_text(rows.hashes, self.own, np.where(accepted, self.accepted, self.reviewed))
        classes = np.arange(probabilities.shape[1])
        members = probabilities >= np.reshape(cutoffs, (-1, 1))
        return members | (classes == probabilities.argmax(1)[:, None]) | (classes == rows.answers[:, None])


def _cutoff(rows: Scored, cover: float) -> float:
    """The lower of two: for new texts, and for traffic, where a new row comes with a cluster of Σw² / Σw rows."""
    if not len(rows):
        return 0.0
    cluster = max(copy_counts(rows.hashes).mean(), copy_counts(rows.groups).mean())
    for_new_texts = _quantile(rows.deduplicated().label_probability, cover)
    return min(for_new_texts, _quantile(rows.label_probability, cover, cluster))


def _quantile(probabilities: np.ndarray, cover: float, weight: float = 1) -> float:
    """The ⌈(n + 1)P⌉-th highest, where the new row counts as `weight` rows. With too few rows it is 0."""
    rank = max(1, int(np.ceil((len(probabilities) + weight) * cover - 1e-9)))
    return float(np.sort(probabilities)[-rank]) if rank <= len(probabilities) else 0.0
