"""Texts that repeat too often for a sample to speak for them. Their own copies decide."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from secondguess.confidence.bounds import upper_bound
from secondguess.confidence.held_out import Evidence, Scored

STOCK_RISK = 0.2  # the part of 1 − assurance that the stock texts share, where there are any
ROUNDING = 1e-4  # by which a text's score may differ from one batch to the next


@dataclass(frozen=True)
class Repeat:
    hash: int
    stock: bool
    copies: float  # those that are eligible; of a stock text, without those that only repeat a row
    errors: float
    lowest: float  # confidence among them

    @classmethod
    def find(cls, evidence: Evidence) -> list[Self]:
        """Every stock text, and the other repeated texts that have an error."""
        found = [*cls._tally(evidence.stock, True, evidence.pasted), *cls._tally(evidence.repeated, False, 1)]
        return [text for text in found if text.stock or text.errors]

    @classmethod
    def _tally(cls, rows: Scored, stock: bool, pasted: float) -> list[Self]:
        rows = rows.take(rows.eligible)
        hashes, text = np.unique(rows.hashes, return_inverse=True)
        lowest = np.full(len(hashes), np.inf)
        np.minimum.at(lowest, text, rows.confidence)
        columns = hashes, np.bincount(text) / pasted, np.bincount(text, 1 - rows.correct) / pasted, lowest
        return [cls(key, stock, *rest) for key, *rest in zip(*(column.tolist() for column in columns), strict=True)]


def sample_assurance(repeats: list[Repeat], assurance: float) -> float:
    """What the held-out sample must reach, so that it and all the stock texts together reach `assurance`."""
    return 1 - (1 - assurance) * (1 - STOCK_RISK) if any(text.stock for text in repeats) else assurance


def own_thresholds(repeats: list[Repeat], max_error: float, assurance: float) -> dict[int, float]:
    """By hash, for the texts that the certified threshold does not apply to. Infinity means review.

    A stock text is accepted if its copies prove the rate. Another is refused if its copies exceed it.
    """
    own = {text.hash: np.inf for text in repeats if text.errors > max_error * text.copies}
    stock = [text for text in repeats if text.stock]
    for text in stock:
        proven = upper_bound(text.errors, text.copies, 1 - (1 - assurance) * STOCK_RISK / len(stock)) <= max_error
        own[text.hash] = text.lowest - ROUNDING if proven else np.inf
    return own
