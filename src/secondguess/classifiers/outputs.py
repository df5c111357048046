"""What an ensemble made of some texts: all that a feature may look at."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, logsumexp

from secondguess.classifiers.base import Verdict
from secondguess.classifiers.recurrent.network import ClassifierNetwork
from secondguess.rewriting.pointer import PointerNetwork


@dataclass(frozen=True)
class Classified:
    networks: Sequence[ClassifierNetwork]
    ids: list[np.ndarray]
    logits: np.ndarray  # [M, N, C]
    opinions: dict[str, Verdict] = field(default_factory=dict)
    consensus: np.ndarray | None = None  # [N, C] log probabilities, pooled from the ensemble and the opinions
    fused: bool = False  # whether the consensus makes the prediction

    @cached_property
    def members(self) -> np.ndarray:
        """Each member's log probabilities, [M, N, C]."""
        return log_softmax(self.logits, axis=2)

    @cached_property
    def ensemble(self) -> np.ndarray:
        """The log of the members' mean probabilities, [N, C]."""
        return np.minimum(logsumexp(self.members, axis=0) - np.log(len(self.members)), 0)

    @property
    def deciding(self) -> np.ndarray:
        """The log probabilities behind the prediction, [N, C]."""
        return self.consensus if self.fused and self.consensus is not None else self.ensemble

    def of_predicted(self, scores: np.ndarray) -> np.ndarray:
        """[N, C] to the predicted class's score, [N]."""
        return scores[np.arange(len(scores)), self.deciding.argmax(1)]

    def margin(self, scores: np.ndarray) -> np.ndarray:
        """How far the predicted class's score is above the best other one, [N]."""
        predicted = np.arange(scores.shape[1]) == self.deciding.argmax(1)[:, None]
        return self.of_predicted(scores) - np.where(predicted, -np.inf, scores).max(1)

    @property
    def posterior(self) -> np.ndarray:
        return np.exp(self.of_predicted(self.ensemble))


@dataclass(frozen=True)
class Rewrite:
    text: str
    source: np.ndarray  # [S]
    target: np.ndarray  # [T], the decoded ids with END
    distributions: np.ndarray  # [M, T, V + S]
    p_gen: np.ndarray  # [T], the members' mean

    @cached_property
    def log_probability(self) -> float:
        chosen = self.distributions[:, np.arange(len(self.target)), self.target].astype(float).mean(0)
        return float(np.log(chosen.clip(1e-300, 1)).sum())


@dataclass(frozen=True)
class Rewritten:
    networks: Sequence[PointerNetwork]
    rewrites: list[Rewrite]

    @property
    def posterior(self) -> np.ndarray:
        return np.exp([rewrite.log_probability for rewrite in self.rewrites])
