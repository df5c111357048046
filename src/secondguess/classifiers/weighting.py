"""Stacking: the weights with which several class scores are added up, fitted on held-out rows."""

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
    scores = np.stack([score[rows] for score in named.values()], axis=2)
    spread = (scores - scores.mean((0, 1))).std((0, 1)) + 1e-9
    weights = most_probable_weights(scores / spread, classes[rows], prior=np.ones(len(named)), lowest=0)
    if not weights.any():  # A few unlucky rows must not leave every class tied.
        weights += 0.1
    return dict(zip(named, (weights / spread).tolist(), strict=True))


def most_probable_weights(
    scores: np.ndarray, classes: np.ndarray, prior: np.ndarray, lowest: float | None
) -> np.ndarray:
    """[K], for a softmax of the weighted `scores` [N, C, K]. Each has a Gaussian prior of variance 1 around `prior`."""
    answer = (np.arange(len(classes)), classes)
    truth = scores[answer].sum(0)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        fused = log_softmax(scores @ weights)
        slope = np.einsum("nc,nck->k", np.exp(fused), scores) - truth
        return -fused[answer].sum() + (weights - prior) @ (weights - prior) / 2, slope + weights - prior

    return minimize(objective, prior, jac=True, method="L-BFGS-B", bounds=[(lowest, None)] * len(prior)).x


def fit_fusion(dev: Parts, classes: np.ndarray, may_fall_back: bool) -> tuple[Weights, list[str]]:
    """Weights for all the parts, for the opinions, and for each part that gives only scores; and any note."""
    names = tuple(dev)
    opinions = names[1:]
    sets: list[tuple[str, ...]] = [
        (name,)
        for name, part in dev.items()
        if part.labels and part.log_probabilities is None and part.verbatim is None
    ]
    if opinions:
        sets += [names, opinions]
    elif dev[names[0]].verbatim is not None:
        sets.append(names)
    weights = {}
    for parts in dict.fromkeys(sets):
        weights[parts] = fit_weights(class_scores({name: dev[name] for name in parts}), classes)
    if opinions and may_fall_back and len(classes) < FEW_ROWS:  # On so few rows, a weak part earns a weight by luck.
        scores = class_scores(dev)
        known = np.flatnonzero(classes >= 0)
        gain = (fuse(scores, weights[names]) - fuse(scores, weights[opinions]))[known, classes[known]].sum()
        if gain <= CLEAR_GAIN:
            weights[names] = dict.fromkeys(weights[names], 0.0) | weights[opinions]
            note = f"On the {len(classes):,} dev rows the networks add nothing clear, so the second opinion decides."
            return weights, [note]
    return weights, []
