"""The group `scores`: ways of ranking a run's answers, which every table compares with its confidence."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from secondguess.classifiers.distances import class_gaussians, mahalanobis, neighbours, unit
from secondguess.classifiers.outputs import Outputs
from secondguess.store.component import Component


class Score(Component):
    """Its fields are config keys. What it learns goes into other attributes, and is not saved with the run."""

    probability: ClassVar[bool] = False  # whether it is the chance of being right, which adds ECE and the like
    sign: ClassVar[int] = 1  # -1 if predictions.parquet holds its negative, such as an entropy or a distance

    def prepare(self, embeddings: np.ndarray, classes: np.ndarray) -> None:
        """Learn from the training texts' last hidden layer [n, D] and true classes [n], if the classifier has one."""

    def fit(self, outputs: Outputs, correct: np.ndarray) -> None:
        """Learn from dev. `correct` [N] is 1 for a right answer, and else 0."""

    @abstractmethod
    def of(self, outputs: Outputs) -> np.ndarray | None:
        """[N], higher for surer. None if this classifier does not give what it needs."""

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)  # Settings are frozen.


class Entropy(Score):
    sign = -1

    def of(self, outputs: Outputs) -> np.ndarray | None:
        return -_entropy(outputs.probabilities) if _has_own_probabilities(outputs) else None


class Margin(Score):
    def of(self, outputs: Outputs) -> np.ndarray | None:
        return outputs.margin(outputs.probabilities) if _has_own_probabilities(outputs) else None


class MutualInformation(Score):
    sign = -1

    def of(self, outputs: Outputs) -> np.ndarray | None:
        if outputs.members is None or len(outputs.members) < 2:
            return None
        members = np.exp(outputs.members)
        return _entropy(members).mean(0) - _entropy(members.mean(0))


class Energy(Score):
    def of(self, outputs: Outputs) -> np.ndarray | None:
        return outputs.typicality.get("energy")


class Mahalanobis(Score):
    sign = -1

    def prepare(self, embeddings: np.ndarray, classes: np.ndarray) -> None:
        self.gaussians = class_gaussians(embeddings, classes)

    def of(self, outputs: Outputs) -> np.ndarray | None:
        return None if outputs.embeddings is None else -mahalanobis(outputs.embeddings, *self.gaussians)


class Neighbours(Score):
    def prepare(self, embeddings: np.ndarray, classes: np.ndarray) -> None:
        self.index = unit(embeddings)

    def of(self, outputs: Outputs) -> np.ndarray | None:
        return None if outputs.embeddings is None else neighbours(unit(outputs.embeddings), self.index)[0]


def _has_own_probabilities(outputs: Outputs) -> bool:
    """Those beside a logged answer are our second opinions'."""
    return outputs.log_probabilities is not None and (outputs.members is not None or not outputs.audited)


def _entropy(probabilities: np.ndarray) -> np.ndarray:
    return -(probabilities * np.log(probabilities.clip(min=1e-300))).sum(-1)
