"""Texts that repeat too often for a sample to speak for them. Their own copies decide."""

from typing import NamedTuple, Self

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.data.copies import copy_counts
from secondguess.guarantee.bounds import upper_bound
from secondguess.guarantee.promises import Promise

FREQUENT_RISK = 0.2  # the part of 1 − assurance that the frequent duplicates share, where there are any
ROUNDING = 1e-4  # by which a text's score may differ from one batch to the next


class Duplicate(NamedTuple):
    hash: int
    frequent: bool  # whether these copies may certify the text; otherwise they may only veto it
    copies: float  # those that are eligible, at their effective sample size
    errors: float
    lowest: float  # confidence among them

    @classmethod
    def among(cls, rows: Scored, text: np.uint64, frequent: bool, pasted: float = 1) -> Self:
        """The copies that one group sent count as one, and so do those of a file that was `pasted` several times."""
        copies = rows.take(rows.eligible & (rows.hashes == text))
        effect = max(pasted, copy_counts(copies.groups).mean() if copies.grouped else 1)
        return cls(
            hash=int(text),
            frequent=frequent,
            copies=float(len(copies) / effect),
            errors=float(copies.wrong.sum() / effect),
            lowest=float(min(copies.confidence, default=1)),
        )


def is_repeated(copies: np.ndarray, file_rows: int) -> np.ndarray:
    """Whether a few such texts, all missed by the held-out rows, could move an error rate."""
    return copies >= max(3, 0.001 * file_rows)


def is_frequent(copies: np.ndarray, file_rows: int) -> np.ndarray:
    """Whether a text is a frequent duplicate: one that would decide the figures of the split that it falls in."""
    return copies >= max(10, 0.01 * file_rows)


def sample_assurance(duplicates: list[Duplicate], assurance: float) -> float:
    """What the held-out sample must reach, so that it and the frequent duplicates together reach `assurance`."""
    if any(text.frequent and text.copies for text in duplicates):
        return 1 - (1 - assurance) * (1 - FREQUENT_RISK)
    return assurance


def own_thresholds(duplicates: list[Duplicate], promise: Promise, assurance: float) -> dict[int, float]:
    """By hash, for the texts that a certified threshold does not apply to. Infinity means review.

    A frequent duplicate is accepted if its unseen copies prove the error rate, and any text is reviewed if its copies
    exceed it. A promise by class reviews each of these texts that it restricts.
    """
    if promise.kind != "max_error":
        return {text.hash: np.inf for text in duplicates}
    own = {}
    frequent = [text for text in duplicates if text.frequent]
    for text in frequent:
        bound = upper_bound(text.errors, text.copies, 1 - (1 - assurance) * FREQUENT_RISK / len(frequent))
        own[text.hash] = text.lowest - ROUNDING if bound <= promise.rate else np.inf
    return own | {text.hash: np.inf for text in duplicates if text.errors > promise.rate * text.copies}
