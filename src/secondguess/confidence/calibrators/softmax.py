"""No calibration."""

import numpy as np

from secondguess.confidence.calibrators.base import Calibrator, Inputs


class Softmax(Calibrator):
    """The baseline."""

    kind = "confidence.calibrators.softmax"
    learns = False

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.nan_to_num(inputs.posterior)  # A log may lack some confidences.


class Uncalibrated(Calibrator):
    """The last resort. Where second opinions had a say, the main classifier's posterior would misjudge the answer."""

    kind = "confidence.calibrators.softmax.uncalibrated"

    def predict(self, inputs: Inputs) -> np.ndarray:
        return inputs.probability
