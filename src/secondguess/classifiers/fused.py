"""A classifier with its second opinions. Their consensus is a softmax over a weighted sum of all class scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.outputs import Columns, Outputs, log_softmax

Parts = dict[str, Outputs]  # the main classifier's first


@dataclass(frozen=True)
class FusedOutputs(Outputs):
    """`members` and the unprefixed signals are the main classifier's, and `posterior` is its own, for this answer."""

    parts: Parts = field(default_factory=dict)
    consensus: np.ndarray | None = None  # [N, C] log probabilities

    @property
    def probability(self) -> np.ndarray:
        """[N], the best uncalibrated probability of the answer."""
        if self.consensus is None:
            return self.posterior
        return np.exp(self.of_answer(self.consensus)) * (self.predicted >= 0)


@dataclass(frozen=True)
class Fused:
    main: Classifier
    opinions: dict[str, Classifier] = field(default_factory=dict)
    weights: dict[str, float] | None = None  # of each of `class_scores`
    decides: bool = False  # whether the consensus gives the answer
    opinion_weights: dict[str, float] | None = None  # for the opinions on their own
    main_weights: dict[str, float] | None = None  # for a main classifier whose class scores are no probabilities

    @property
    def labels(self) -> list[str]:
        return self.main.labels

    def classify(self, texts: Sequence[str], gradients: bool = False, given: Outputs | None = None) -> FusedOutputs:
        """`given` stands in for the main classifier's outputs, where they come from a log."""
        opinions = {name: opinion.outputs(texts) for name, opinion in self.opinions.items()}
        return self.combine({self.main.role: given or self.main.outputs(texts, gradients)} | opinions)

    def combine(self, parts: Parts) -> FusedOutputs:
        (role, main), *opinions = parts.items()
        signals, typicality = dict(main.signals), dict(main.typicality)
        for name, opinion in opinions:
            signals |= _prefixed(name, opinion.signals)
            typicality |= _prefixed(name, opinion.typicality)
        answers, deciding, posterior = main.answers, main.log_probabilities, main.own_probability
        if self.main_weights:
            deciding = fuse(class_scores({role: main}), self.main_weights)
        consensus = fuse(class_scores(parts), self.weights) if self.weights else None
        if consensus is not None and (self.decides or deciding is None):
            if self.decides:
                top = consensus.argmax(1)
                answers = [main.labels[index] for index in top.tolist()]
                posterior = None if deciding is None else np.exp(deciding[np.arange(len(top)), top])
            deciding = consensus
        return FusedOutputs(
            answers, main.labels, deciding, main.members, signals, typicality, {}, posterior, parts, consensus
        )

    def second_opinion(self, texts: Sequence[str]) -> np.ndarray:
        """The opinions' log probabilities without the main classifier, [N, C]."""
        assert self.opinion_weights
        parts = {name: opinion.outputs(texts) for name, opinion in self.opinions.items()}
        return fuse(class_scores(parts), self.opinion_weights)

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the parts, and return what `load` needs besides."""
        self.main.save(folder)
        for name, opinion in self.opinions.items():
            opinion.save(folder / "opinions" / name)
        weights = {"weights": self.weights, "opinion_weights": self.opinion_weights, "main_weights": self.main_weights}
        return {"opinions": [*self.opinions], "fusion": self.decides} | weights

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], labels: list[str], device: str) -> Self:
        opinions = {name: Classifier.open(folder / "opinions" / name, labels, device) for name in saved["opinions"]}
        main = Classifier.open(folder, labels, device)
        return cls(
            main, opinions, saved["weights"], saved["fusion"], saved.get("opinion_weights"), saved.get("main_weights")
        )


def class_scores(parts: Parts) -> Columns:
    """Everything that a consensus weighs, each [N, C]. A part that gives only answers casts a vote."""
    scores: Columns = {}
    for name, part in parts.items():
        if part.class_scores:
            scores |= _prefixed(name, part.class_scores)
        elif part.log_probabilities is not None:
            scores[name] = part.log_probabilities
        else:
            scores[name] = (part.predicted[:, None] == np.arange(len(part.labels))).astype(float)
    return scores


def fuse(scores: Columns, weights: dict[str, float]) -> np.ndarray:
    """Log probabilities, [N, C]."""
    return log_softmax(np.sum([weight * scores[name] for name, weight in weights.items()], axis=0))


def _prefixed(name: str, columns: Columns) -> Columns:
    return {f"{name}_{key}": values for key, values in columns.items()}
