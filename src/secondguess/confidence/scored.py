"""Rows reduced to the numbers that promises are certified and checked by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from secondguess.data.copies import one_copy, text_hashes
from secondguess.risk.counts import Sample


@dataclass(frozen=True)
class Scored:
    """What a run makes of some rows. Each array is [N], with NaN for what is not known."""

    hashes: np.ndarray
    confidence: np.ndarray
    correct: np.ndarray  # 1 or 0
    eligible: np.ndarray  # False for a row that goes to review whatever its confidence
    novelty: np.ndarray
    label_probability: np.ndarray  # of the true label; 0 if that is none of the classes

    @classmethod
    def of(
        cls,
        texts: Iterable[str],
        confidence: ArrayLike,
        correct: ArrayLike | None = None,
        eligible: ArrayLike | None = None,
        novelty: ArrayLike | None = None,
        label_probability: ArrayLike | None = None,
    ) -> Self:
        hashes = text_hashes(texts)

        def column(values: ArrayLike | None) -> np.ndarray:
            return np.full(len(hashes), np.nan if values is None else values, dtype=float)

        allowed = np.full(len(hashes), True if eligible is None else eligible, dtype=bool)
        return cls(hashes, column(confidence), column(correct), allowed, column(novelty), column(label_probability))

    @classmethod
    def singletons(cls, texts: Iterable[str], highest: float = 1.0) -> Self:
        """Texts that were drawn for a split, but kept for training because each is the only one of its class.

        Held out, they would have been wrong, at an unknown confidence. So they are errors that every threshold accepts.
        """
        return cls.of(texts, highest, correct=False, label_probability=0.0)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in (cls.of([], []), *parts)), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.hashes)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def deduplicated(self) -> Self:
        """One copy of each text."""
        return self.take(one_copy(self.hashes, self.label_probability, self.novelty, self.correct, self.confidence))

    @property
    def score(self) -> np.ndarray:
        """What a threshold is compared with."""
        return np.where(self.eligible, self.confidence, -np.inf)

    def views(self) -> list[Sample]:
        """For the bounds: one copy of each text, and all the copies as clusters."""
        return [Sample(rows.score, 1 - rows.correct, rows.hashes) for rows in (self.deduplicated(), self)]
