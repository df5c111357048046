"""The best non-decreasing map from the answer's probability to correctness."""

import numpy as np

from secondguess.confidence.calibrators.base import Calibrator, Inputs, Targets


class Isotonic(Calibrator):
    kind = "confidence.calibrators.isotonic"
    min_errors = 10

    def fit(self, inputs: Inputs, targets: Targets) -> None:
        from sklearn.isotonic import IsotonicRegression

        fitted = IsotonicRegression().fit(inputs.probability, targets.correct)
        self._state = {"x": fitted.X_thresholds_, "y": fitted.y_thresholds_}

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.interp(inputs.probability, self._state["x"], self._state["y"])
