"""Class probabilities for a whole file, from its reviewed rows and any logged answers.

Kernel ridge regression is fitted on each view of the texts. Its leave-one-out scores are exact and cost nothing more,
so a softmax over those and the logged answers can be fitted on the same rows (stacking).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.special import softmax

from secondguess.classifiers.weighting import most_probable_weights

MOST_TRAINED = 4000  # rows. A fit costs the cube of this.
MOST_IMITATED = 3000  # rows whose logged answers are learnt
PENALTIES = (0.1, 0.4, 2.0)  # of the ridge. Leave-one-out error chooses.
PLAIN_GAMMA = 1.0  # of the Gaussian kernel on a view
SMOOTHED_GAMMA = 2.0
ANSWERS_IN_KERNEL = 0.3  # the weight of the logged answers, beside the text's 1
SOFT_ZERO = 0.07  # the probability that a ridge estimate of 0 stands for
CHOOSING_ROWS = 800  # at most, to choose the penalty on
CHUNK = 2000  # rows


@dataclass(frozen=True)
class Learner:
    views: list[np.ndarray]  # each [distinct texts, D], the smoothed one last
    text: np.ndarray  # [N], each row's index in the views
    classes: int
    logged: list[np.ndarray]  # each [N, C], the answer's vote first; none if there are no answers

    def probabilities(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """[N, C], from the class indices of `rows`, whose texts differ. Those rows get leave-one-out values."""
        if len(rows) > MOST_TRAINED:  # The latest were chosen for doubt, and the others stand for the whole file.
            half = MOST_TRAINED // 2
            chosen = np.r_[np.random.default_rng(0).permutation(len(rows) - half)[:half], -half:0]
            rows, labels = rows[chosen], labels[chosen]
        targets = np.eye(self.classes, dtype=np.float32)[labels] - np.float32(1 / self.classes)
        answers = np.hstack([np.full((len(self.text), 1), 0.5, np.float32), *self._given])
        answers *= ANSWERS_IN_KERNEL**0.5
        learnt = [self._ridge(view, rows, targets, answers) for view in range(len(self.views))]
        # Ridge scores estimate probabilities. Without their logarithm, the softmax is far too sure of the easy rows.
        mean = sum(learnt) / len(learnt) + 1 / self.classes
        scores = [*self._given, *learnt, np.log((mean + np.hypot(mean, 2 * SOFT_ZERO)) / 2)]
        weights = _stacking_weights(np.stack([score[rows] for score in scores], -1), labels)
        return softmax(sum(weight * score for weight, score in zip(weights.tolist(), scores, strict=True)), axis=1)

    @cached_property
    def _given(self) -> list[np.ndarray]:
        """The logged scores, and what the model answers for similar texts, which gives bare answers a confidence."""
        if not self.logged:
            return []
        rows = np.random.default_rng(0).permutation(np.unique(self.text, return_index=True)[1])[:MOST_IMITATED]
        targets = self.logged[0][rows] - 1 / self.classes
        constant = np.full((len(self.text), 1), 0.3, np.float32)
        return [*self.logged, *(self._ridge(view, rows, targets, constant) for view in range(len(self.views)))]

    def _ridge(self, view: int, rows: np.ndarray, targets: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """[N, C]. The kernel is Gaussian in the view, plus the dot product of `linear` [N, F]."""
        gamma = SMOOTHED_GAMMA if view == len(self.views) - 1 else PLAIN_GAMMA
        trained = self.views[view][self.text[rows]]
        trained_linear = linear[rows]

        def gaussian(vectors: np.ndarray) -> np.ndarray:
            kernel = vectors @ trained.T
            kernel -= 1
            kernel *= gamma
            return np.exp(kernel, out=kernel)

        kernel = gaussian(trained)
        np.fill_diagonal(kernel, 1)  # also for a text whose vector is zero
        kernel += trained_linear @ trained_linear.T
        dual, residuals = _solve(kernel, targets, _best_penalty(kernel, targets))
        chunks = np.array_split(self.views[view], math.ceil(len(self.views[view]) / CHUNK))
        scores = np.concatenate([gaussian(chunk) @ dual for chunk in chunks])[self.text]
        scores += linear @ (trained_linear.T @ dual)
        scores[rows] = targets - residuals
        return scores


def _best_penalty(kernel: np.ndarray, targets: np.ndarray) -> float:
    step = math.ceil(len(kernel) / CHOOSING_ROWS)

    def error(penalty: float) -> float:
        _, residuals = _solve(kernel[::step, ::step].copy(), targets[::step], penalty)
        return np.square(residuals).sum()

    return min(PENALTIES, key=error)


def _solve(kernel: np.ndarray, targets: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """The dual weights and the leave-one-out residuals (Rasmussen and Williams, eq. 5.12). It overwrites `kernel`."""
    kernel[np.diag_indices_from(kernel)] += penalty
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    inverse = linalg.lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    dual = inverse.T @ (inverse @ targets)
    return dual, dual / np.einsum("ij,ij->j", inverse, inverse)[:, None]


def _stacking_weights(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The softmax's weight for each of `scores` [n, C, F]. The prior trusts the last one alone.

    There is no bias for each class: on rows that were chosen for doubt, it would learn that choice.
    """
    _, classes, count = scores.shape
    mean = np.r_[np.zeros(count - 1), 1.2]
    spread = np.r_[np.full(count - 1, (1 + np.log(classes)) / 4), 0.4]
    return spread * most_probable_weights(scores * spread, labels, prior=mean / spread, lowest=None)
