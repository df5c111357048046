"""The scores that any new confidence is compared with. They rank answers, and are no probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from secondguess.classifiers.distances import class_gaussians, mahalanobis, neighbours
from secondguess.classifiers.outputs import Columns, Outputs

# Each score's sign: whether it rises or falls with the trust that an answer deserves.
STANDARD = {"entropy": -1, "margin": 1, "mutual_information": -1, "energy": 1, "mahalanobis": -1, "neighbours": 1}
STANDARD["huq"] = -1


def standard_scores(outputs: Outputs) -> Columns:
    """Those that follow from the outputs alone, in nats where they have a unit."""
    scores: Columns = {}
    if outputs.log_probabilities is not None and not outputs.audited:  # An audit's probabilities are not the model's.
        scores |= {"entropy": _entropy(outputs.probabilities), "margin": outputs.margin(outputs.probabilities)}
    if outputs.members is not None and len(outputs.members) > 1:
        members = np.exp(outputs.members)
        scores["mutual_information"] = _entropy(members.mean(0)) - _entropy(members).mean(0)
    if "energy" in outputs.typicality:
        scores["energy"] = outputs.typicality["energy"]
    return scores


def _entropy(probabilities: np.ndarray) -> np.ndarray:
    return -(probabilities * np.log(probabilities.clip(min=1e-300))).sum(-1)


@dataclass(frozen=True)
class Distances:
    """Where a text lies among the training texts, in a classifier's last hidden layer."""

    index: np.ndarray  # [n, D], of unit length
    whitening: np.ndarray  # [D, D]
    centres: np.ndarray  # [C, D], whitened

    @classmethod
    def fit(cls, vectors: np.ndarray, classes: np.ndarray) -> Self:
        return cls(_unit(vectors), *class_gaussians(vectors, classes))

    def scores(self, vectors: np.ndarray) -> Columns:
        distance = mahalanobis(vectors, self.whitening, self.centres)
        return {"mahalanobis": distance, "neighbours": neighbours(_unit(vectors), self.index)[0]}


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)).astype(np.float32)
