"""Fitting a consensus's weights on held-out rows."""

import numpy as np
from scipy.optimize import minimize

from secondguess.classifiers.fused import Parts, Weights, class_scores, fuse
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


def fit_fusion(dev: Parts, classes: np.ndarray, may_fall_back: bool) -> tuple[Weights, list[str]]:
    """Weights for all the parts, for the opinions, and for each part that gives only scores; and any note."""
    names, opinions = tuple(dev), tuple(dev)[1:]
    sets: list[tuple[str, ...]] = [
        (name,) for name, one in dev.items() if one.labels and one.log_probabilities is None and one.verbatim is None
    ]
    sets += [names, opinions] if opinions else [names] * (dev[names[0]].verbatim is not None)
    weights = {
        one: fit_weights(class_scores({name: dev[name] for name in one}), classes) for one in dict.fromkeys(sets)
    }
    if opinions and may_fall_back and len(classes) < FEW_ROWS:  # On so few rows, a weak part earns a weight by luck.
        scores, known = class_scores(dev), np.flatnonzero(classes >= 0)
        if (fuse(scores, weights[names]) - fuse(scores, weights[opinions]))[known, classes[known]].sum() <= CLEAR_GAIN:
            weights[names] = dict.fromkeys(weights[names], 0.0) | weights[opinions]
            note = f"On the {len(classes):,} dev rows the networks add nothing clear, so the second opinion decides."
            return weights, [note]
    return weights, []
