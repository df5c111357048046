"""Fitting a consensus's weights on held-out rows."""

import numpy as np
from scipy.optimize import minimize

from secondguess.classifiers.fused import fuse
from secondguess.classifiers.outputs import Columns, log_softmax

MOST_ROWS = 5000  # plenty for a handful of weights
FEW_ROWS = 500  # With more, the weights can be trusted as they are.
CLEAR_GAIN = 6.0  # in log likelihood. The usual 1.92 is too little for rows that also stopped the training.


def fit_weights(named: Columns, classes: np.ndarray) -> dict[str, float]:
    """The non-negative weights of greatest likelihood. Rows of class -1, unseen in training, are left out.

    A weak Gaussian prior keeps the weights finite when the rows hold no mistakes.
    """
    rows = np.random.RandomState(0).permutation(len(classes))[:MOST_ROWS]
    rows = rows[classes[rows] >= 0]
    scores, answer = np.stack([one[rows] for one in named.values()], axis=2), (np.arange(len(rows)), classes[rows])
    spread = (scores - scores.mean((0, 1))).std((0, 1)) + 1e-9
    scores = scores / spread  # [N, C, K]
    truth = scores[answer].sum(0)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        fused = log_softmax(scores @ weights)
        slope = np.einsum("nc,nck->k", np.exp(fused), scores) - truth
        return -fused[answer].sum() + (weights - 1) @ (weights - 1) / 2, slope + weights - 1

    best = minimize(objective, np.ones(len(named)), jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(named))
    weights = best.x if best.x.any() else best.x + 0.1  # A few unlucky rows must not leave every class tied.
    return dict(zip(named, (weights / spread).tolist(), strict=True))


def worth_fusing(named: Columns, classes: np.ndarray, weights: dict[str, float], simpler: dict[str, float]) -> bool:
    """A likelihood-ratio test. On a few dozen rows, a weak part earns a weight by luck."""
    if len(classes) >= FEW_ROWS:
        return True
    known = np.flatnonzero(classes >= 0)
    return bool((fuse(named, weights) - fuse(named, simpler))[known, classes[known]].sum() > CLEAR_GAIN)
