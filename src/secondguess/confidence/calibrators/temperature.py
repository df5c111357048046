"""Temperature scaling (Guo et al., 2017) of the predictor's log probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from secondguess.confidence.calibrators.base import Calibrator, Scores


class Temperature(Calibrator):
    kind = "calibrators.temperature"
    min_errors = 3
    needs_classes = True

    def fit(self, scores: Scores) -> None:
        truth = scores.classes.columns.get_indexer(scores.rows["label"])
        logits, truth = scores.classes.to_numpy()[truth >= 0], truth[truth >= 0]

        def loss(log_temperature: float) -> float:
            return -log_softmax(logits / np.exp(log_temperature), axis=1)[np.arange(len(truth)), truth].sum()

        self._state = {"temperature": np.exp([minimize_scalar(loss, bounds=(-3, 3), method="bounded").x])}

    def predict(self, scores: Scores) -> np.ndarray:
        return np.exp(log_softmax(scores.classes.to_numpy() / self._state["temperature"], axis=1).max(1))
