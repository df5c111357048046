"""A promise, and the rule that keeps some promises by sending rows to review."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from secondguess.confidence.scored import Scored

UNRATED = -1.0  # stands for the baseline of a row that has none


class Promise(NamedTuple):
    """At most `rate` of the rows that it counts break it."""

    kind: Literal["max_error", "precision", "recall"]
    rate: float  # the error rate, 1 − precision, or 1 − recall
    label: int = -1  # the index of its class, if it is for one
    name: str = ""  # of that class

    def __str__(self) -> str:
        if self.kind == "max_error":
            return f"an error rate of {100 * self.rate:g}%"
        return f"a {self.kind} of {100 * (1 - self.rate):g}% for '{self.name}'"

    def members(self, rows: Scored) -> np.ndarray:
        """The rows that it is about."""
        if self.kind == "precision":
            return rows.answers == self.label
        if self.kind == "recall":
            return rows.labels == self.label
        return np.ones(len(rows), dtype=bool)

    @property
    def of_all(self) -> bool:
        """Whether it counts all its members. Otherwise it counts the accepted ones."""
        return self.kind == "recall"

    def masks(self, rows: Scored, accepted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that it counts, and the rows that break it."""
        members = self.members(rows)
        counted = members if self.of_all else members & accepted
        return counted, counted & accepted & rows.wrong

    def score(self, rows: Scored) -> np.ndarray:
        """What its threshold is compared with. That is infinity for a row that cannot break it."""
        if self.kind == "precision":
            return np.where(rows.answers == self.label, rows.confidence, np.inf)
        if self.kind == "recall":
            return np.where(rows.answers == self.label, np.inf, -rows.probability_of(self.label))
        return rows.confidence


@dataclass(frozen=True)
class Rule:
    """A row is accepted if it reaches the threshold of every promise."""

    promises: tuple[Promise, ...]
    thresholds: list[float]  # infinity for a promise that cannot be certified
    exceptions: list[dict[int, float]]  # each promise's thresholds for repeated texts, by hash
    floor: float  # see `Track`
    own_confidence: bool = False  # whether the thresholds are on an audited model's own confidence

    @classmethod
    def refusing(cls, promises: Sequence[Promise]) -> Self:
        return cls(tuple(promises), [np.inf] * len(promises), [{} for _ in promises], floor=np.inf)

    @property
    def certified(self) -> list[bool]:
        """For each promise, whether it lets any of the rows that it restricts through."""
        return [threshold < np.inf for threshold in self.thresholds]

    def accepts(self, rows: Scored) -> np.ndarray:
        """A row that a promise does not restrict scores infinity, so it passes even an uncertified one."""
        if self.own_confidence:
            rows = rows.by_own_confidence()
        accepted = may_accept(rows, self.floor)
        for promise, threshold, own in zip(self.promises, self.thresholds, self.exceptions, strict=True):
            accepted &= promise.score(rows) >= by_text(rows.hashes, own, threshold)
        return accepted


def may_accept(rows: Scored, floor: float) -> np.ndarray:
    return rows.eligible & (np.where(np.isnan(rows.baseline), UNRATED, rows.baseline) >= floor)


def by_text(hashes: np.ndarray, own: dict[int, float], usual: float | np.ndarray) -> float | np.ndarray:
    """Each row's value: its text's `own`, or else the `usual` one."""
    if not own:
        return usual
    values = np.array([own.get(key, np.nan) for key in hashes.tolist()])
    return np.where(np.isnan(values), usual, values)
