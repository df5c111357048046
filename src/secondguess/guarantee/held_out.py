"""The scored rows that a run keeps: they certify its promises, and later files are compared with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from secondguess.confidence.scored import Role, Scored
from secondguess.data.copies import copy_counts
from secondguess.guarantee.duplicates import Duplicate, is_frequent, is_repeated


@dataclass(frozen=True)
class HeldOut:
    """It holds no text."""

    rows: Scored  # each with its `Role`
    fitted: np.ndarray | None  # the sorted hashes of the texts and groups that the run was fitted on, if they are known
    duplicates: list[Duplicate] = field(default_factory=list)

    @classmethod
    def gather(
        cls,
        sample: Scored,
        repeats: Scored,
        file_rows: int,
        fitted: np.ndarray | None = None,
        unseen: np.ndarray | bool = False,
        lone_texts: Sequence[int] | np.ndarray = (),
    ) -> Self:
        """Set the texts that repeat often apart from a `sample` of a file's texts.

        `repeats` are the file's other copies of such texts, and `unseen` marks those whose answer did not come from
        training on them. `lone_texts` are the hashes for `singletons`.
        """
        rows = Scored.join([sample, repeats])
        sampled = np.arange(len(rows)) < len(sample)
        copies = copy_counts(rows.hashes)
        frequent = is_frequent(copies, file_rows)
        frequent_texts = np.unique(rows.hashes[frequent])

        usual = rows.take(sampled & ~frequent)
        pasted = float(np.median(np.unique(usual.hashes, return_counts=True)[1])) if len(usual) else 1
        may_vouch = np.append(np.ones(len(sample), bool), np.broadcast_to(unseen, len(repeats)))
        vouching = rows.take(frequent & may_vouch).assign(role=Role.FREQUENT)
        vetoing = rows.take(~sampled & is_repeated(copies, file_rows))
        vetoed_texts = np.unique(vetoing.hashes[vetoing.wrong & vetoing.eligible])
        duplicates = [Duplicate.among(vouching, text, frequent=True, pasted=pasted) for text in frequent_texts]
        duplicates += [Duplicate.among(vetoing, text, frequent=False) for text in vetoed_texts]

        lone = singletons(lone_texts, sample)
        lone = lone.take(~np.isin(lone.hashes, frequent_texts))
        return cls(Scored.join([usual, lone, vouching]), fitted, duplicates)

    @cached_property
    def reference(self) -> Scored:
        """The rows that a later file's new rows should resemble."""
        return self.rows.take((self.rows.role == Role.HELD_OUT) & self.is_new(self.rows))

    def is_new(self, rows: Scored) -> np.ndarray:
        """Whether the run was fitted on neither a row's text nor its group."""
        if self.fitted is None or not len(self.fitted):
            return np.ones(len(rows), dtype=bool)
        nearest = [
            self.fitted.take(np.searchsorted(self.fitted, keys), mode="clip") for keys in (rows.hashes, rows.groups)
        ]
        return (nearest[0] != rows.hashes) & (nearest[1] != rows.groups)


def singletons(hashes: Sequence[int] | np.ndarray, others: Scored) -> Scored:
    """Texts that were drawn for a split, but kept for training because each is the only one of its class.

    Held out, they would have been wrong, at an unknown confidence. So they are errors that every threshold accepts.
    Each is given the answer of one of the `others`.
    """
    hashes = np.asarray(hashes, dtype=np.uint64)
    return Scored.of(
        hashes,
        answers=np.sort(others.answers)[hashes % len(others)] if len(others) else None,
        confidence=others.confidence.max(initial=1),
        baseline=1,
        correct=0,
        label_probability=0,
        role=Role.SINGLETON,
    )
