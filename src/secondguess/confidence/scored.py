"""Rows reduced to the numbers that promises are certified and checked by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from secondguess.data.copies import one_copy, text_hashes
from secondguess.guarantee.counts import Sample

TOP = 20  # classes whose probabilities are kept for a row; the others count as 0


@dataclass(frozen=True)
class Scored:
    """What a run makes of some rows. Each field becomes an array [N], with NaN or -1 for what is not known."""

    hashes: np.ndarray  # of the texts
    confidence: Any
    correct: Any = None  # 1 or 0
    eligible: Any = None  # False for a row that goes to review whatever its confidence
    novelty: Any = None
    label_probability: Any = None  # of the true label; 0 if that is none of the classes
    baseline: Any = None  # the main classifier's own confidence
    times: Any = None
    groups: Any = None  # by default, the texts' hashes
    answers: Any = None  # as indices of classes
    labels: Any = None
    top_classes: Any = None  # [N, TOP], or fewer columns
    top_probabilities: Any = None

    def __post_init__(self) -> None:
        rows, values = len(self.hashes), vars(self)
        defaults = {"eligible": True, "groups": self.hashes, "answers": np.int16(-1), "labels": np.int16(-1)}
        for field in fields(self)[1:-2]:
            default = np.asarray(defaults.get(field.name, np.nan))
            value = np.asarray(default if values[field.name] is None else values[field.name], default.dtype)
            values[field.name] = value if value.ndim else np.full(rows, value)
        if self.top_classes is None:
            values.update(top_classes=np.zeros((rows, 0), np.int16), top_probabilities=np.zeros((rows, 0), np.float32))

    @classmethod
    def of(cls, texts: Iterable[str], *columns: Any, **named: Any) -> Self:
        return cls(text_hashes(texts), *columns, **named)

    @classmethod
    def singletons(cls, texts: Iterable[str], others: "Scored") -> Self:
        """Texts that were drawn for a split, but kept for training because each is the only one of its class.

        Held out, they would have been wrong, at an unknown confidence. So they are errors that every threshold accepts.
        Each is given the answer of one of the `others`.
        """
        hashes, highest = text_hashes(texts), others.confidence.max(initial=1)
        answers = np.sort(others.answers)[hashes % len(others)] if len(others) else None
        return cls(hashes, highest, correct=False, label_probability=0.0, baseline=1.0, answers=answers)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        parts = [cls.of([], []), *parts]
        width = max(part.top_classes.shape[1] for part in parts)

        def widened(column: np.ndarray) -> np.ndarray:
            return column if column.ndim == 1 else np.pad(column, ((0, 0), (0, width - column.shape[1])))

        columns = zip(*(map(widened, vars(part).values()) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.hashes)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def without_probabilities(self) -> Self:
        return replace(self, top_classes=None, top_probabilities=None)

    def probability_of(self, label: int) -> np.ndarray:
        """Of a class that is not the answer: the mean of the model's own, and of its part in the calibrated doubt."""
        others = np.where(self.top_classes == self.answers[:, None], 0, self.top_probabilities).astype(float)
        own = (others * (self.top_classes == label)).sum(1)
        return own * (1 + (1 - self.confidence).clip(0, 1) / np.maximum(others.sum(1), 1e-30)) / 2

    @property
    def score(self) -> np.ndarray:
        """What a threshold is compared with."""
        return np.where(self.eligible, self.confidence, -np.inf)

    @property
    def grouped(self) -> bool:
        return not np.array_equal(self.groups, self.hashes)

    def deduplicated(self) -> Self:
        """One copy of each text."""
        return self.take(self._one_of_each(self.hashes))

    def independent(self) -> Self:
        return self.take(self.one_per_cluster())

    def one_per_cluster(self) -> np.ndarray:
        """The indices of one copy of each text, and of those one row of each group."""
        one = self._one_of_each(self.hashes)
        return one[self.take(one)._one_of_each(self.groups[one])] if self.grouped else one

    def clusterings(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows and the clusters of each view that a bound must pass in.

        One copy of each text stands for new texts. All the copies stand for traffic, by text and then by group.
        """
        one, every = self._one_of_each(self.hashes), np.arange(len(self))
        return [(one, self.hashes[one]), (every, self.hashes), *[(every, self.groups)] * self.grouped]

    def views(self) -> list[Sample]:
        return [Sample(self.score[rows], 1 - self.correct[rows], clusters) for rows, clusters in self.clusterings()]

    def _one_of_each(self, clusters: np.ndarray) -> np.ndarray:
        return one_copy(clusters, self.label_probability, self.novelty, self.correct, self.confidence)
