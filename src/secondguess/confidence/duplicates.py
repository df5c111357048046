"""Texts that repeat too often for a sample to speak for them. Their own copies decide."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from secondguess.confidence.certification import CertificationSet
from secondguess.confidence.scored import Scored
from secondguess.data.copies import copy_counts
from secondguess.guarantee.bounds import upper_bound

FREQUENT_RISK = 0.2  # the part of 1 − assurance that the frequent duplicates share, where there are any
ROUNDING = 1e-4  # by which a text's score may differ from one batch to the next


@dataclass(frozen=True)
class Duplicate:
    hash: int
    frequent: bool  # whether these copies may certify the text; otherwise they may only veto it
    copies: float  # those that are eligible, at their effective sample size
    errors: float
    lowest: float  # confidence among them

    @classmethod
    def find(cls, rows: CertificationSet) -> list[Self]:
        """Every frequent duplicate, and the repeated texts that have an error among their fitted copies."""
        unseen, repeated = (one.take(one.eligible) for one in (rows.unseen_copies, rows.repeated))
        found = [cls._of(key, True, unseen.take(unseen.hashes == key), rows.duplication) for key in rows.frequent]
        wrong = np.unique(repeated.hashes[repeated.correct == 0])
        return found + [cls._of(key, False, repeated.take(repeated.hashes == key), 1) for key in wrong]

    @classmethod
    def _of(cls, key: np.uint64, frequent: bool, copies: Scored, duplication: float) -> Self:
        """The copies that one group sent count as one, and so do those that pasting the file made."""
        effect = max(duplication, copy_counts(copies.groups).mean() if copies.grouped else 1)
        counts = len(copies) / effect, (1 - copies.correct).sum() / effect, min(copies.confidence, default=1)
        return cls(int(key), frequent, *map(float, counts))


def sample_assurance(duplicates: list[Duplicate], assurance: float) -> float:
    """What the held-out sample must reach, so that it and the frequent duplicates together reach `assurance`."""
    tested = any(text.frequent and text.copies for text in duplicates)
    return 1 - (1 - assurance) * (1 - FREQUENT_RISK) if tested else assurance


def own_thresholds(duplicates: list[Duplicate], max_error: float, assurance: float) -> dict[int, float]:
    """By hash, for the texts that the certified threshold does not apply to. Infinity means review.

    A frequent duplicate is accepted if its unseen copies prove the rate. Any text is refused if its copies exceed it.
    """
    own, frequent = {}, [text for text in duplicates if text.frequent]
    for text in frequent:
        proven = upper_bound(text.errors, text.copies, 1 - (1 - assurance) * FREQUENT_RISK / len(frequent)) <= max_error
        own[text.hash] = text.lowest - ROUNDING if proven else np.inf
    return own | {text.hash: np.inf for text in duplicates if text.errors > max_error * text.copies}
