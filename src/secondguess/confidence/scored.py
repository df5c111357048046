"""The table of scored rows. Thresholds, label sets, drift and verdicts are all functions of it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from secondguess.data.copies import one_copy

TOP = 20  # classes whose probabilities are kept for a row; the others count as 0


class Role(IntEnum):
    """Why a run keeps a row. The numbers are saved."""

    HELD_OUT = 0  # Nothing was fitted on it.
    SINGLETON = 1  # It stands for the texts of classes that the run lacks.
    FREQUENT = 2  # It is a copy of a frequent duplicate, and speaks for that text alone.
    AUDITED = 3  # Our second opinions were fitted on it, but the audited model's answer and confidence were not.


class View(NamedTuple):
    """One way of taking rows as a sample."""

    rows: np.ndarray  # their indices
    clusters: np.ndarray  # equal for those that are not independent


@dataclass(frozen=True)
class Scored:
    """A column for each thing that is known of a row. Each is [N], with NaN or -1 where it is not known."""

    hashes: np.ndarray  # equal for the copies of a text
    groups: np.ndarray  # equal for the rows of a group; without groups, the hashes
    times: np.ndarray
    answers: np.ndarray  # indices of classes
    confidence: np.ndarray
    baseline: np.ndarray  # the main classifier's own confidence
    novelty: np.ndarray
    unknown_words: np.ndarray  # the share of its words that training lacked
    eligible: np.ndarray  # false for a row that goes to review whatever its confidence
    labels: np.ndarray  # indices of classes
    correct: np.ndarray  # 1 or 0
    label_probability: np.ndarray  # 0 if the label is none of the classes
    top_classes: np.ndarray  # [N, TOP] or narrower: the likeliest classes, where recall may be asked for
    top_probabilities: np.ndarray
    role: np.ndarray

    @classmethod
    def of(cls, hashes: ArrayLike, **known: ArrayLike | None) -> Self:
        """A column may be left out, or be one value for all rows."""
        hashes = np.asarray(hashes, dtype=np.uint64)
        columns = {"hashes": hashes}
        for name, unknown in (_UNKNOWN | {"groups": hashes}).items():
            given = known.pop(name, None)
            values = np.asarray(unknown if given is None else given, dtype=unknown.dtype)
            if values.shape[:1] != hashes.shape:
                values = np.full(hashes.shape + values.shape[1:], values)
            columns[name] = values
        if known:
            raise TypeError(f"Scored has no column {next(iter(known))}.")
        return cls(**columns)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        parts = [cls.of([]), *parts]
        width = max(part.top_classes.shape[1] for part in parts)

        def widened(column: np.ndarray) -> np.ndarray:
            if column.ndim == 1 or column.shape[1] == width:
                return column
            return np.pad(column, ((0, 0), (0, width - column.shape[1])))

        return cls(**{name: np.concatenate([widened(getattr(part, name)) for part in parts]) for name in _COLUMNS})

    def __len__(self) -> int:
        return len(self.hashes)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _COLUMNS}

    def take(self, rows: np.ndarray | slice) -> Self:
        """The rows at a mask, a slice or some indices."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self  # A copy of a million rows is 200 MB.
        return type(self)(**{name: column[rows] for name, column in self.columns.items()})

    def assign(self, **changes: ArrayLike | None) -> Self:
        """With other values in some columns. None makes a column unknown."""
        return self.of(**self.columns | changes)  # type: ignore[arg-type]

    def with_role(self, *roles: Role) -> Self:
        return self.take(np.isin(self.role, roles))

    def by_own_confidence(self) -> Self:
        """Without anything that we fitted."""
        return self.assign(confidence=np.nan_to_num(self.baseline), top_classes=None, top_probabilities=None)

    @property
    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.correct)

    @property
    def wrong(self) -> np.ndarray:
        return self.correct == 0

    @property
    def grouped(self) -> bool:
        return not np.array_equal(self.groups, self.hashes)

    def probability_of(self, label: int) -> np.ndarray:
        """Of a class that is not the answer: the mean of the model's own, and of its part in the calibrated doubt."""
        doubt = (1 - self.confidence).clip(0, 1)
        if not self.top_classes.shape[1]:  # All the doubt may be for this class.
            return doubt * (self.answers != label)
        others = np.where(self.top_classes == self.answers[:, None], 0, self.top_probabilities).astype(float)
        own = (others * (self.top_classes == label)).sum(1)
        return own * (1 + doubt / np.maximum(others.sum(1), 1e-30)) / 2

    def deduplicated(self) -> Self:
        """One copy of each text."""
        return self.take(self._one_of_each(self.hashes))

    def independent(self) -> Self:
        return self.take(self.one_per_cluster())

    def one_per_cluster(self) -> np.ndarray:
        """The indices of one copy of each text, and among those, of one row of each group."""
        distinct = self._one_of_each(self.hashes)
        if not self.grouped:
            return distinct
        return distinct[self.take(distinct)._one_of_each(self.groups[distinct])]

    @cached_property
    def views(self) -> list[View]:
        """One copy of each text stands for new texts. All the copies stand for traffic, by text and then by group."""
        distinct = self._one_of_each(self.hashes)
        every = np.arange(len(self))
        views = [View(distinct, self.hashes[distinct]), View(every, self.hashes)]
        if self.grouped:
            views.append(View(every, self.groups))
        return views

    def _one_of_each(self, clusters: np.ndarray) -> np.ndarray:
        return one_copy(clusters, self.label_probability, self.novelty, self.correct, self.confidence)


_COLUMNS = [field.name for field in fields(Scored)]
_UNKNOWN: dict[str, np.ndarray] = {
    "times": np.array(np.nan),
    "answers": np.array(-1, np.int16),
    "confidence": np.array(np.nan),
    "baseline": np.array(np.nan),
    "novelty": np.array(np.nan),
    "unknown_words": np.array(np.nan, np.float32),
    "eligible": np.array(True),
    "labels": np.array(-1, np.int16),
    "correct": np.array(np.nan),
    "label_probability": np.array(np.nan),
    "top_classes": np.zeros((1, 0), np.int16),
    "top_probabilities": np.zeros((1, 0), np.float32),
    "role": np.array(Role.HELD_OUT, np.int8),
}
