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
from secondguess.guarantee.checks import FALSE_ALARMS, some_rows_worse


@dataclass(frozen=True)
class CertificationSet:
    held_out: Scored  # a sample of the file's texts, each with all its copies, without the frequent duplicates
    frequent: np.ndarray  # the frequent duplicates' hashes, whichever split they fell in
    unseen_copies: Scored  # those of their copies whose answer did not come from training on them
    repeated: Scored  # every fitted copy of a text that repeats often. They can veto it, and never certify it.
    singletons: Scored  # see `Scored.singletons`

    @classmethod
    def of(cls, splits: Splits, score: Callable[[Rows], Scored], fixed_answers: bool = False) -> Self:
        """`score` judges rows as `predict` would. It gets the held-out rows, and the others that repeat often."""
        rows = Rows.join([splits.train, splits.dev, splits.held_out])
        fitted = np.append(np.full(len(splits.train) + len(splits.dev), True), ~splits.stands_for_new(splits.held_out))
        repeats = fitted & is_repeated(copy_counts(rows.hashes), len(rows))
        if rows.groups is None and rows.times is None:
            trained = np.isin(rows.hashes, splits.train.hashes)
        else:
            trained = np.arange(len(rows)) < len(splits.train)
        held_out, repeated = (score(rows.take(mask)) if mask.any() else Scored.join([]) for mask in (~fitted, repeats))
        singletons = splits.singletons.get("certify", []) + splits.singletons.get("test", [])
        return cls.gather(held_out, repeated, len(rows), singletons, (fixed_answers | ~trained)[repeats])

    @classmethod
    def gather(
        cls,
        held_out: Scored,
        fitted: Scored,
        file_rows: int,
        singletons: Sequence[str] = (),
        unseen: np.ndarray | bool = False,
    ) -> Self:
        """`fitted` needs only the file's other rows that are `is_repeated`. `unseen` marks those not trained on."""
        everything = Scored.join([held_out, fitted])
        copies, held = copy_counts(everything.hashes), np.arange(len(everything)) < len(held_out)
        frequent, lost = is_frequent(copies, file_rows), Scored.singletons(singletons, held_out)
        return cls(
            everything.take(held & ~frequent),
            np.unique(everything.hashes[frequent]),
            everything.take(frequent & np.append(held[held], np.broadcast_to(unseen, len(fitted)))),
            everything.take(~held & is_repeated(copies, file_rows)),
            lost.take(~np.isin(lost.hashes, everything.hashes[frequent])),
        )

    @classmethod
    def empty(cls) -> Self:
        return cls.gather(Scored.join([]), Scored.join([]), 0)

    @property
    def sample(self) -> Scored:
        """The rows that stand for new ones."""
        return Scored.join([self.held_out, self.singletons])

    @property
    def duplication(self) -> float:
        """The copies that the median text has: 2 in an export that was pasted twice."""
        return float(np.median(np.unique(self.held_out.hashes, return_counts=True)[1])) if len(self.held_out) else 1.0


def forecast_rows(splits: Splits, dev: Scored) -> Scored:
    """Dev without the texts that were also trained on, and its singletons. With no dev split, `dev` is out of fold."""
    if len(splits.dev):
        dev = dev.take(~np.isin(dev.hashes, splits.train.hashes))
    dev = Scored.join([dev, Scored.singletons(splits.singletons.get("dev", []), dev)])
    return dev.take(copy_counts(dev.hashes) <= max(10, 0.05 * len(dev)))  # One text would decide the forecast.


@dataclass(frozen=True)
class Reference:
    """What a run keeps to judge later files by. It holds no text."""

    rows: Scored  # held out
    fitted: np.ndarray | None  # the sorted hashes of the texts and groups that it was fitted on, if they are known

    def was_fitted(self, hashes: np.ndarray) -> np.ndarray:
        if self.fitted is None:
            return np.zeros(len(hashes), dtype=bool)
        return np.searchsorted(self.fitted, hashes, side="right") > np.searchsorted(self.fitted, hashes)

    def is_new(self, rows: Scored) -> np.ndarray:
        return ~(self.was_fitted(rows.hashes) | self.was_fitted(rows.groups))

    def counts(self, rows: Scored) -> np.ndarray:
        """The new rows; or all, if the fitted ones are clearly wrong more often, as when their labels have changed."""
        new, labelled = self.is_new(rows), ~np.isnan(rows.correct)
        if new[labelled].all():
            return new
        distinct = rows.take(labelled).independent()
        return new | (some_rows_worse(~self.is_new(distinct), 1 - distinct.correct) < FALSE_ALARMS)

    def certification_set(self, rows: Scored) -> CertificationSet:
        """From the labelled rows of a new file."""
        rows = rows.take(~np.isnan(rows.correct))
        new = self.counts(rows)
        return CertificationSet.gather(rows.take(new), rows.take(~new), len(rows))

    def save(self, folder: Path) -> None:
        arrays = vars(self.rows.without_probabilities()) | ({} if self.fitted is None else {"fitted": self.fitted})
        (folder / "reference.safetensors").write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / "reference.safetensors").exists():
            return None
        arrays = load_file(folder / "reference.safetensors")
        fitted = arrays.pop("fitted", None)
        return cls(Scored(**arrays), fitted)
