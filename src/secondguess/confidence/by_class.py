"""Promises by class: precision and recall, alone or with an overall error rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save

from secondguess.confidence.duplicates import own_thresholds, sample_assurance
from secondguess.confidence.guarantee import Guarantee, Rule, reaches
from secondguess.confidence.scored import Scored
from secondguess.guarantee.joint import Promise, joint_thresholds


class Ask(NamedTuple):
    """One promise that a user asks for."""

    kind: Literal["max_error", "precision", "recall"]
    label: int  # the class's index, if it is for one
    rate: float  # of errors: 1 − precision, or 1 − recall

    def score(self, rows: Scored) -> np.ndarray:
        """Precision restricts the answers of its class, and recall the others, by their probability of its class."""
        if self.kind == "max_error":
            return rows.confidence
        if self.kind == "precision":
            return np.where(rows.answers == self.label, rows.confidence, np.inf)
        return np.where(rows.answers == self.label, np.inf, -rows.probability_of(self.label))

    def members(self, rows: Scored) -> np.ndarray:
        """The rows that it is about."""
        if self.kind == "max_error":
            return np.ones(len(rows), dtype=bool)
        return (rows.answers if self.kind == "precision" else rows.labels) == self.label


@dataclass(frozen=True)
class JointRule:
    asks: Sequence[Ask]
    thresholds: list[float]  # inf for a promise that is kept by reviewing every row that it restricts
    exceptions: Rule  # decides the repeated texts that no promise by class restricts
    repeated: np.ndarray  # their hashes

    def accepts(self, rows: Scored) -> np.ndarray:
        scores = np.array([ask.score(rows) for ask in self.asks])
        usual = (scores >= np.array(self.thresholds)[:, None]).all(0) & rows.eligible
        unrestricted = (scores[[ask.kind != "max_error" for ask in self.asks]] == np.inf).all(0)
        own = unrestricted & self.exceptions.accepts(rows)
        return np.where(np.isin(rows.hashes, self.repeated), own, usual) & reaches(rows, self.exceptions.floor)


@dataclass(frozen=True)
class ByClass:
    """The certification rows themselves, so that any promise can be asked for later."""

    rows: Scored
    error_multipliers: np.ndarray  # [2, C]: dev's errors over those that its scores expected, by answer and by label

    @classmethod
    def fit(cls, rows: Scored, dev: Scored, classes: int) -> Self:
        multipliers = np.ones((2, classes))
        for label in range(classes):
            for side, ask in enumerate((Ask("precision", label, 1), Ask("recall", label, 1))):
                errors = (ask.members(dev) & (dev.correct == 0)).sum()
                multipliers[side, label] = (errors + 1) / (_expected_loss(ask, dev).sum() + 1)
        return cls(rows, multipliers)

    def rule(self, asks: Sequence[Ask], guarantee: Guarantee, assurance: float) -> JointRule:
        rows = replace(self.rows, eligible=self.rows.eligible & reaches(self.rows, guarantee.floor))
        promises, thresholds = [self._promise(ask, rows) for ask in asks], [np.inf] * len(asks)
        if len(rows):
            thresholds = joint_thresholds(
                promises, rows.clusterings(), sample_assurance(guarantee.duplicates, assurance)
            )
        exceptions = Rule(-np.finfo(float).max, floor=guarantee.floor)
        for ask, threshold in zip(asks, thresholds, strict=True):
            if ask.kind == "max_error":
                own = own_thresholds(guarantee.duplicates, ask.rate, assurance) if threshold < np.inf else {}
                exceptions = Rule(threshold, own=own, floor=guarantee.floor)
        return JointRule(asks, thresholds, exceptions, np.array([one.hash for one in guarantee.duplicates], np.uint64))

    def _promise(self, ask: Ask, rows: Scored) -> Promise:
        recall, expected = ask.kind == "recall", _expected_loss(ask, rows)
        if ask.kind != "max_error":
            expected = (expected * self.error_multipliers[int(recall), ask.label]).clip(max=1)
        members = ask.members(rows)
        forecast = np.where(rows.answers == ask.label, rows.confidence.clip(0, 1), expected) if recall else members
        score = np.where(rows.eligible, ask.score(rows), -np.inf)
        return Promise(ask.rate, score, members, 1 - rows.correct, forecast.astype(float), expected, recall)

    def save(self, folder: Path) -> None:
        arrays = vars(self.rows) | {"error_multipliers": self.error_multipliers}
        (folder / "certification.safetensors").write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / "certification.safetensors").exists():
            return None
        arrays = load_file(folder / "certification.safetensors")
        multipliers = arrays.pop("error_multipliers")
        return cls(Scored(**arrays), multipliers)


def _expected_loss(ask: Ask, rows: Scored) -> np.ndarray:
    """The chance that each row counts against the promise, by its scores alone."""
    if ask.kind == "recall":
        return rows.probability_of(ask.label)
    return (1 - rows.confidence).clip(0, 1) * ask.members(rows)
