"""Logistic regression on the log odds of the answer's probability, corrected by the features."""

from functools import cached_property
from statistics import NormalDist

import numpy as np

from secondguess.confidence.calibrators.base import Calibrator, Inputs, Targets
from secondguess.confidence.ranks import knots
from secondguess.store.component import Count, Positive

LEVELS = np.linspace(0.005, 0.995, 34)
LOG_ODDS_SCALE = 30.0  # Stretching them spares them the penalty, so weak features leave plain Platt scaling.


class Logistic(Calibrator):
    """Features span many orders of magnitude, so each enters as the normal score of its rank on dev."""

    kind = "confidence.calibrators.logistic"
    min_errors = 10

    c: Positive = 0.003
    loosen_after: Count | None = None  # errors, beyond which `c` grows in step with them

    def fit(self, inputs: Inputs, targets: Targets) -> None:
        from sklearn.linear_model import LogisticRegression

        self._state = {"quantiles": np.quantile(inputs.matrix, LEVELS, axis=0)}
        design = self._design(inputs)
        errors = min(targets.correct.sum(), (1 - targets.correct).sum())  # or right answers, if those are scarcer
        c = self.c * max(1, errors / self.loosen_after) if self.loosen_after else self.c
        rising = np.array([True, *(name in inputs.rising for name in inputs.features)]) & bool(inputs.rising)
        used = np.ones(len(rising), dtype=bool)
        while True:  # Leave out what must not have a negative weight and has one, until there is none.
            model = LogisticRegression(C=c, solver="newton-cholesky").fit(design * used, targets.correct)
            weights = model.coef_[0] * used
            if not (rising & (weights < 0)).any():
                break
            used &= ~(rising & (weights < 0))
        self._state |= {"weights": weights, "bias": model.intercept_, "spread": design.std(0)}

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -(self._design(inputs) @ self._state["weights"] + self._state["bias"])))

    def importance(self, names: list[str]) -> dict[str, float]:
        """The size of each weight on a standardised input."""
        sizes = np.abs(self._state["weights"]) * self._state["spread"]
        return dict(zip(["log_odds", *names], (sizes / (sizes.sum() or 1)).tolist(), strict=True))

    @cached_property
    def _knots(self) -> list[tuple[np.ndarray, np.ndarray]]:
        scores = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
        return [knots(quantiles, scores) for quantiles in self._state["quantiles"].T]

    def _design(self, inputs: Inputs) -> np.ndarray:
        ranks = [np.interp(values, *pair) for values, pair in zip(inputs.features.values(), self._knots, strict=True)]
        probability = inputs.probability.clip(1e-9, 1 - 1e-9)
        return np.array([LOG_ODDS_SCALE * np.log(probability / (1 - probability)), *ranks]).T
