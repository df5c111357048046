"""The consensus of the ensemble and the second opinions: a softmax over a weighted sum of everyone's class scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from secondguess.classifiers.outputs import Classified


def _voices(outputs: Classified) -> dict[str, np.ndarray]:
    return {"ensemble": outputs.ensemble} | {
        f"{opinion}_{name}": scores
        for opinion, verdict in outputs.opinions.items()
        for name, scores in verdict.scores.items()
    }


def fit_weights(outputs: Classified, classes: np.ndarray) -> dict[str, float]:
    """The non-negative weights of greatest likelihood. Rows of class -1, unseen in training, are left out.

    A weak Gaussian prior keeps the weights finite when dev has no mistakes.
    """
    voices, seen = _voices(outputs), classes >= 0
    scores = np.stack(list(voices.values()), axis=2)[seen]  # [N, C, K]
    spread = (scores - scores.mean((0, 1))).std((0, 1)) + 1e-9
    scores, rows = scores / spread, np.arange(len(scores))
    truth = scores[rows, classes[seen]].sum(0)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        fused = log_softmax(scores @ weights, axis=1)
        slope = np.einsum("nc,nck->k", np.exp(fused), scores) - truth
        return -fused[rows, classes[seen]].sum() + (weights - 1) @ (weights - 1) / 2, slope + weights - 1

    best = minimize(objective, np.ones(len(voices)), jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(voices))
    return dict(zip(voices, (best.x / spread).tolist(), strict=True))


def fuse(outputs: Classified, weights: dict[str, float]) -> np.ndarray:
    """Log probabilities, [N, C]."""
    voices = _voices(outputs)
    return log_softmax(np.sum([weight * voices[name] for name, weight in weights.items()], axis=0), axis=1)
