"""What a calibrator reads, and what it must do with it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from secondguess.classifiers.external import OWN_CONFIDENCE
from secondguess.classifiers.outputs import Columns, Outputs
from secondguess.confidence.features import Feature
from secondguess.errors import SecondguessError
from secondguess.store.component import Component


@dataclass(frozen=True)
class Inputs:
    features: Columns
    posterior: np.ndarray  # [N], the main classifier's probability of the answer: the baseline
    probability: np.ndarray  # [N], what a calibrator starts from: the consensus's, or else the posterior
    log_probabilities: np.ndarray | None  # [N, C]; none for a rewriter
    predicted: np.ndarray  # [N], the answer's class, or -1
    own: bool = False  # whether `probability` is an audited model's own
    rising: frozenset[str] = frozenset()  # the features whose rise must never lower the confidence

    @classmethod
    def of(cls, texts: Sequence[str], outputs: Outputs, features: Sequence[Feature]) -> Self:
        """An audited model's own confidence is the starting point, so with little to learn from, it stays."""
        columns: Columns = {}
        rising: set[str] = set()
        for feature in features:
            found = {name: np.asarray(values) for name, values in feature.columns(texts, outputs).items()}
            columns |= found
            rising |= feature.rising(outputs, found)
        own = outputs.signals.get(OWN_CONFIDENCE)
        return cls(
            features=columns,
            posterior=outputs.posterior,
            probability=outputs.probability if own is None else np.where(np.isnan(own), outputs.probability, own),
            log_probabilities=outputs.log_probabilities,
            predicted=outputs.predicted,
            own=own is not None,
            rising=frozenset(rising),
        )

    @property
    def matrix(self) -> np.ndarray:
        """The features, [N, K]."""
        return np.array(list(self.features.values()), dtype=float).T

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(
            features={name: values[rows] for name, values in self.features.items()},
            posterior=self.posterior[rows],
            probability=self.probability[rows],
            log_probabilities=None if self.log_probabilities is None else self.log_probabilities[rows],
            predicted=self.predicted[rows],
            own=self.own,
            rising=self.rising,
        )


class Targets(NamedTuple):
    correct: np.ndarray  # [N], 1.0 or 0.0
    classes: np.ndarray  # [N], the true class, or -1

    def take(self, rows: np.ndarray) -> "Targets":
        return Targets(self.correct[rows], self.classes[rows])


class Calibrator(Component):
    min_errors: ClassVar[int] = 0  # and as many right answers; with fewer, a simpler calibrator stands in
    needs_classes: ClassVar[bool] = False
    learns: ClassVar[bool] = True  # whether its confidence depends on any labelled row

    def fit(self, inputs: Inputs, targets: Targets) -> None:
        """Keep what is learnt as arrays in `_state`."""

    @abstractmethod
    def predict(self, inputs: Inputs) -> np.ndarray:
        """The probability that each answer is right, [N]. Any other score is ranked as it is, the largest first."""

    def importance(self, names: list[str]) -> dict[str, float]:
        """Each feature's share in the confidence, for a calibrator that reads features."""
        return {}

    def confidence(self, inputs: Inputs) -> np.ndarray:
        confidence = np.asarray(self.predict(inputs), dtype=float)
        if confidence.shape != inputs.predicted.shape or not np.isfinite(confidence).all():
            raise SecondguessError(f"{type(self).__name__}.predict must give one finite number for each text.")
        return confidence
