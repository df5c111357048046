"""Temperature scaling (Guo et al., 2017) of the classifier's log probabilities."""

import numpy as np

from secondguess.classifiers.outputs import log_softmax
from secondguess.confidence.calibrators.base import Calibrator, Inputs, Targets


class Temperature(Calibrator):
    kind = "confidence.calibrators.temperature"
    min_errors = 3
    needs_classes = True

    def fit(self, inputs: Inputs, targets: Targets) -> None:
        from scipy.optimize import minimize_scalar

        def loss(log_temperature: float) -> float:
            return -_scaled(inputs, np.exp(log_temperature), targets.classes)[targets.classes >= 0].sum()

        self._state = {"temperature": np.exp([minimize_scalar(loss, bounds=(-3, 3), method="bounded").x])}

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.exp(_scaled(inputs, self._state["temperature"], inputs.predicted)) * (inputs.predicted >= 0)


def _scaled(inputs: Inputs, temperature: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The log probability of each of `classes`, [N]."""
    assert inputs.log_probabilities is not None
    return log_softmax(inputs.log_probabilities / temperature)[np.arange(len(classes)), classes]
