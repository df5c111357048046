"""The rows that a run's promises rest on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from secondguess.confidence.scored import Scored
from secondguess.data.copies import copy_counts, is_frequent, is_repeated
from secondguess.data.rows import Rows
from secondguess.data.splits import Splits


@dataclass(frozen=True)
class CertificationSet:
    held_out: Scored  # a sample of the file's texts, each with all its copies
    frequent: Scored  # every copy of the frequent duplicates, whichever split they fell in
    repeated: Scored  # every copy of the other texts that repeat often and were fitted on
    singletons: Scored  # see `Scored.singletons`
    duplication: float  # the copies that the median text has: 2 in an export that was pasted twice

    @classmethod
    def of(cls, splits: Splits, score: Callable[[Rows], Scored]) -> Self:
        """`score` judges rows as `predict` would. It gets the held-out rows, and the others that repeat often."""
        rows = Rows.join([splits.train, splits.dev, splits.held_out])
        fitted = np.isin(rows.hashes, splits.fitted)
        parts = rows.take(~fitted), rows.take(fitted & is_repeated(copy_counts(rows.hashes), len(rows)))
        held_out, repeated = (score(part) if len(part) else Scored.join([]) for part in parts)
        singletons = splits.singletons.get("certify", []) + splits.singletons.get("test", [])
        return cls.gather(held_out, repeated, len(rows), singletons)

    @classmethod
    def gather(cls, held_out: Scored, fitted: Scored, file_rows: int, singletons: Sequence[str] = ()) -> Self:
        """`fitted` needs only those of the file's other rows that are `is_repeated`."""
        everything = Scored.join([held_out, fitted])
        copies, held = copy_counts(everything.hashes), np.arange(len(everything)) < len(held_out)
        frequent = is_frequent(copies, file_rows)
        sample = everything.take(held & ~frequent)
        lost = Scored.singletons(singletons, held_out.confidence.max(initial=1))
        return cls(
            sample,
            everything.take(frequent),
            everything.take(~held & ~frequent & is_repeated(copies, file_rows)),
            lost.take(~np.isin(lost.hashes, everything.hashes[frequent])),
            float(np.median(np.unique(sample.hashes, return_counts=True)[1])) if len(sample) else 1.0,
        )

    @property
    def sample(self) -> Scored:
        """The rows that stand for new ones."""
        return Scored.join([self.held_out, self.singletons])


def forecast_rows(splits: Splits, dev: Scored) -> Scored:
    """Dev without the texts that were also trained on, and its singletons. With no dev split, `dev` is out of fold."""
    if len(splits.dev):
        dev = dev.take(~np.isin(dev.hashes, splits.train.hashes))
    return Scored.join([dev, Scored.singletons(splits.singletons.get("dev", []))])


@dataclass(frozen=True)
class Reference:
    """What a run keeps to judge later files by. It holds no text."""

    rows: Scored  # held out
    fitted: np.ndarray | None  # the sorted hashes of the texts that it was fitted on, if they are known

    def was_fitted(self, rows: Scored) -> np.ndarray:
        if self.fitted is None:
            return np.zeros(len(rows), dtype=bool)
        return np.searchsorted(self.fitted, rows.hashes, side="right") > np.searchsorted(self.fitted, rows.hashes)

    def certification_set(self, rows: Scored) -> CertificationSet:
        """From the labelled rows of a new file."""
        rows = rows.take(~np.isnan(rows.correct))
        fitted = self.was_fitted(rows)
        return CertificationSet.gather(rows.take(~fitted), rows.take(fitted), len(rows))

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
