"""Scored rows that nothing was fitted on: the evidence for a run's promises, and its record of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from safetensors.numpy import load_file, save

from secondguess.data.copies import copy_counts, is_repeated, is_stock, one_copy, text_hashes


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
    def spared(cls, texts: Iterable[str], highest: float = 1.0) -> Self:
        """Texts that were drawn for a split, but kept for training as the only ones of their class.

        In that split they would have been wrong, at a confidence that nobody knows. So every threshold accepts them.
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

    def once(self) -> Self:
        """One copy of each text."""
        return self.take(one_copy(self.hashes, self.label_probability, self.novelty, self.correct, self.confidence))

    @property
    def score(self) -> np.ndarray:
        """What a threshold is compared with."""
        return np.where(self.eligible, self.confidence, -np.inf)


@dataclass(frozen=True)
class Evidence:
    """All that a guarantee and label sets rest on."""

    held_out: Scored  # a sample of the file's texts, each with all its copies
    stock: Scored  # every copy of the much repeated texts, whichever split they fell in
    repeated: Scored  # every copy of the other texts that repeat often and were fitted on
    spared: Scored  # see `Scored.spared`
    pasted: float  # the copies that a usual text has: 2 in an export pasted twice

    @classmethod
    def gather(cls, held_out: Scored, fitted: Scored, file_rows: int, spared: Sequence[str] = ()) -> Self:
        """`fitted` needs only those of the file's other rows that are `is_repeated`."""
        everything = Scored.join([held_out, fitted])
        copies, held = copy_counts(everything.hashes), np.arange(len(everything)) < len(held_out)
        stock = is_stock(copies, file_rows)
        sample, lost = everything.take(held & ~stock), Scored.spared(spared, held_out.confidence.max(initial=1))
        return cls(
            sample,
            everything.take(stock),
            everything.take(~held & ~stock & is_repeated(copies, file_rows)),
            lost.take(~np.isin(lost.hashes, everything.hashes[stock])),
            float(np.median(np.unique(sample.hashes, return_counts=True)[1])) if len(sample) else 1.0,
        )

    @property
    def sample(self) -> Scored:
        """The rows that stand for new ones."""
        return Scored.join([self.held_out, self.spared])


@dataclass(frozen=True)
class Reference:
    """What a run keeps to judge later files by. It holds no text."""

    rows: Scored  # held out
    fitted: np.ndarray | None  # the sorted hashes of the texts that it was fitted on; a format-1 run has none

    def was_fitted(self, hashes: np.ndarray) -> np.ndarray:
        if self.fitted is None:
            return np.zeros(len(hashes), dtype=bool)
        return np.searchsorted(self.fitted, hashes, side="right") > np.searchsorted(self.fitted, hashes)

    def evidence(self, rows: Scored) -> Evidence:
        """From the labelled rows of a new file."""
        rows = rows.take(~np.isnan(rows.correct))
        fitted = self.was_fitted(rows.hashes)
        return Evidence.gather(rows.take(~fitted), rows.take(fitted), len(rows))

    def save(self, folder: Path) -> None:
        arrays = vars(self.rows) | ({} if self.fitted is None else {"fitted": self.fitted})
        (folder / "reference.safetensors").write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / "reference.safetensors").exists():
            return None
        arrays = load_file(folder / "reference.safetensors")
        fitted = arrays.pop("fitted", None)
        return cls(Scored(**arrays), fitted)
