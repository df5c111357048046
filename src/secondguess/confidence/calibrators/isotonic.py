"""The best non-decreasing map from the answer's probability to correctness."""

import numpy as np
from sklearn.isotonic import IsotonicRegression

from secondguess.confidence.calibrators.base import Calibrator, Scores


class Isotonic(Calibrator):
    kind = "calibrators.isotonic"
    min_errors = 10

    def fit(self, scores: Scores) -> None:
        fitted = IsotonicRegression().fit(scores.probability, scores.correct)
        self._state = {"x": fitted.X_thresholds_, "y": fitted.y_thresholds_}

    def predict(self, scores: Scores) -> np.ndarray:
        return np.interp(scores.probability, self._state["x"], self._state["y"])
