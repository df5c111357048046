"""No calibration: the baseline."""

import numpy as np

from secondguess.calibrators.base import Calibrator, Scores


class Softmax(Calibrator):
    kind = "calibrators.softmax"

    def fit(self, scores: Scores) -> None:
        """There is nothing to learn."""

    def predict(self, scores: Scores) -> np.ndarray:
        return scores.rows["baseline"].to_numpy()
