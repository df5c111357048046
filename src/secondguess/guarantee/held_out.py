"""The scored rows that a run keeps: they certify its promises, and later files are compared with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from secondguess.confidence.scored import Role, Scored
from secondguess.data.copies import copy_counts, salted
from secondguess.data.rows import Rows
from secondguess.guarantee.duplicates import Duplicate, is_frequent, is_repeated


class GivenLabels(NamedTuple):
    hashes: np.ndarray  # of the labelled texts, sorted
    labels: np.ndarray  # of most of each one's copies, or -1


NO_LABELS = GivenLabels(np.empty(0, np.uint64), np.empty(0, np.int16))


@dataclass(frozen=True)
class HeldOut:
    """It holds no text."""

    rows: Scored  # each with its `Role`
    fitted: np.ndarray | None  # the sorted hashes of the texts and groups that the run was fitted on, if they are known
    duplicates: list[Duplicate] = field(default_factory=list)
    given: GivenLabels = NO_LABELS
    salt: str = ""  # of the groups' hashes in `fitted`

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

        `repeats` hold the file's other copies of such texts, and `unseen` marks those whose answer did not come from
        training on them. Any with the role `AUDITED` are kept. `lone_texts` are the hashes for `singletons`.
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
        audited = rows.take((rows.role == Role.AUDITED) & ~frequent)
        return cls(Scored.join([usual, lone, vouching, audited]), fitted, duplicates)

    @cached_property
    def reference(self) -> Scored:
        """The rows that a later file's new rows should resemble."""
        return self.rows.take((self.rows.role == Role.HELD_OUT) & self.is_new(self.rows))

    def is_new(self, rows: Scored) -> np.ndarray:
        """Whether the run was fitted on neither a row's text nor its group."""
        if self.fitted is None:
            return np.ones(len(rows), dtype=bool)
        keys = [rows.hashes]
        if rows.grouped:  # A group of near copies goes by the hash of one of its texts.
            keys += [rows.groups, salted(rows.groups, self.salt)]
        return np.all([_find(self.fitted, key) < 0 for key in keys], axis=0)

    def contradicted(self, rows: Scored) -> np.ndarray:
        """Whether an answer is not the label that we were given for its text."""
        place = _find(self.given.hashes, rows.hashes)
        known = (place >= 0) & (rows.answers >= 0)
        known[known] = self.given.labels[place[known]] != rows.answers[known]
        return known

    def since(self, time: float) -> Self:
        """Without the earlier rows. A text that repeats often is then reviewed, since its copies may be from before."""
        rows = self.rows.take((self.rows.times >= time) | (self.rows.role == Role.SINGLETON))
        return replace(self, rows=rows, duplicates=[text._replace(errors=text.copies) for text in self.duplicates])

    def with_labels(self, rows: Scored) -> Self:
        """Those of `rows` replace any that their texts were given before."""
        new = usual_labels(rows.hashes, rows.labels)
        hashes, first = np.unique(np.append(new.hashes, self.given.hashes), return_index=True)
        return replace(self, given=GivenLabels(hashes, np.append(new.labels, self.given.labels)[first]))

    def anonymous(self) -> Self:
        """With numbers for the rows' groups, whose hashes a guess could confirm."""
        if not self.rows.grouped:
            return self
        return replace(self, rows=self.rows.assign(groups=np.unique(self.rows.groups, return_inverse=True)[1]))

    def with_salt(self, salt: str, trained: Rows) -> Self:
        """The groups that the run was fitted on must stay known, so they are hashed again."""
        if trained.groups is None or self.fitted is None:
            return self
        is_group = np.isin(self.fitted, trained.groups) & ~np.isin(self.fitted, trained.hashes)
        fitted = np.unique(np.append(self.fitted[~is_group], salted(self.fitted[is_group], salt)))
        return replace(self, fitted=fitted, salt=salt)


def usual_labels(hashes: np.ndarray, labels: np.ndarray) -> GivenLabels:
    texts, text, copies = np.unique(hashes, return_inverse=True, return_counts=True)
    width = labels.max(initial=0) + 2
    pairs, votes = np.unique(text * width + labels + 1, return_counts=True)
    won = pairs[2 * votes > copies[pairs // width]]
    usual = np.full(len(texts), -1, np.int16)
    usual[won // width] = won % width - 1
    return GivenLabels(texts, usual)


def _find(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's index, or -1."""
    place = np.searchsorted(ordered, keys)
    return np.where(np.searchsorted(ordered, keys, side="right") > place, place, -1)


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
