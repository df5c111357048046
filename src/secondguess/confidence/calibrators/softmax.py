"""No calibration: the baseline."""

import numpy as np

from secondguess.confidence.calibrators.base import Calibrator, Scores


class Softmax(Calibrator):
    kind = "calibrators.softmax"

    def fit(self, scores: Scores) -> None:
        """There is nothing to learn."""

    def predict(self, scores: Scores) -> np.ndarray:
        return scores.rows["baseline"].to_numpy()


class Uncalibrated(Softmax):
    """The last resort. Where second opinions had a say, the RNN's posterior alone would misjudge the answer."""

    kind = "calibrators.uncalibrated"

    def predict(self, scores: Scores) -> np.ndarray:
        return scores.probability
