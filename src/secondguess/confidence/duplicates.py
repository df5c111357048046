"""Texts that repeat too often for a sample to speak for them. Their own copies decide."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from secondguess.confidence.certification import CertificationSet
from secondguess.confidence.scored import Scored
from secondguess.risk.bounds import upper_bound

FREQUENT_RISK = 0.2  # the part of 1 − assurance that the frequent duplicates share, where there are any
ROUNDING = 1e-4  # by which a text's score may differ from one batch to the next


@dataclass(frozen=True)
class Duplicate:
    hash: int
    frequent: bool
    copies: float  # those that are eligible; for a frequent duplicate, divided by the duplication factor
    errors: float
    lowest: float  # confidence among them

    @classmethod
    def find(cls, rows: CertificationSet) -> list[Self]:
        """Every frequent duplicate, and the other repeated texts that have an error."""
        found = [*cls._tally(rows.frequent, True, rows.duplication), *cls._tally(rows.repeated, False, 1)]
        return [text for text in found if text.frequent or text.errors]

    @classmethod
    def _tally(cls, rows: Scored, frequent: bool, duplication: float) -> list[Self]:
        rows = rows.take(rows.eligible)
        hashes, text = np.unique(rows.hashes, return_inverse=True)
        lowest = np.full(len(hashes), np.inf)
        np.minimum.at(lowest, text, rows.confidence)
        columns = hashes, np.bincount(text) / duplication, np.bincount(text, 1 - rows.correct) / duplication, lowest
        return [cls(key, frequent, *rest) for key, *rest in zip(*(column.tolist() for column in columns), strict=True)]


def sample_assurance(duplicates: list[Duplicate], assurance: float) -> float:
    """What the held-out sample must reach, so that it and all the frequent duplicates together reach `assurance`."""
    return 1 - (1 - assurance) * (1 - FREQUENT_RISK) if any(text.frequent for text in duplicates) else assurance


def own_thresholds(duplicates: list[Duplicate], max_error: float, assurance: float) -> dict[int, float]:
    """By hash, for the texts that the certified threshold does not apply to. Infinity means review.

    A frequent duplicate is accepted if its copies prove the rate. Another is refused if its copies exceed it.
    """
    own = {text.hash: np.inf for text in duplicates if text.errors > max_error * text.copies}
    frequent = [text for text in duplicates if text.frequent]
    for text in frequent:
        proven = upper_bound(text.errors, text.copies, 1 - (1 - assurance) * FREQUENT_RISK / len(frequent)) <= max_error
        own[text.hash] = text.lowest - ROUNDING if proven else np.inf
    return own
