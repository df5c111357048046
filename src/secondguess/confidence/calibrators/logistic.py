"""Logistic regression on the log odds of the answer's probability, corrected by the features."""

import numpy as np
from scipy.special import expit, logit, ndtri
from sklearn.linear_model import LogisticRegression

from secondguess.confidence.calibrators.base import Calibrator, Scores
from secondguess.confidence.ranks import rank
from secondguess.store.component import Positive

LEVELS = np.linspace(0.005, 0.995, 34)
FREE = 30.0  # Stretching the log odds spares them the penalty, so weak features leave plain Platt scaling.


class Logistic(Calibrator):
    """Features span many orders of magnitude, so each enters as the normal score of its rank on dev."""

    kind = "calibrators.logistic"
    min_errors = 10

    c: Positive = 0.003

    def fit(self, scores: Scores) -> None:
        self._state = {"quantiles": np.quantile(scores.features.to_numpy(), LEVELS, axis=0)}
        inputs = self._inputs(scores)
        model = LogisticRegression(C=self.c, solver="newton-cholesky").fit(inputs, scores.correct)
        self._state |= {"weights": model.coef_[0], "bias": model.intercept_, "spread": inputs.std(0)}

    def predict(self, scores: Scores) -> np.ndarray:
        return expit(self._inputs(scores) @ self._state["weights"] + self._state["bias"])

    def importance(self, names: list[str]) -> dict[str, float]:
        """The size of each weight on a standardised input."""
        sizes = np.abs(self._state["weights"]) * self._state["spread"]
        return dict(zip(["log_odds", *names], (sizes / (sizes.sum() or 1)).tolist(), strict=True))

    def _inputs(self, scores: Scores) -> np.ndarray:
        columns = zip(scores.features.to_numpy().T, self._state["quantiles"].T, strict=True)
        ranks = [rank(values, quantiles, ndtri(LEVELS)) for values, quantiles in columns]
        return np.column_stack([FREE * logit(scores.probability.clip(1e-9, 1 - 1e-9)), *ranks])
