"""The confidence paper's model: boosted trees that regress correctness on the features."""

from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from secondguess.confidence.calibrators.base import Calibrator, Inputs, Targets
from secondguess.errors import SecondguessError
from secondguess.store.component import Count, Positive

try:
    import xgboost
except ValueError as error:  # Its XGBoostError, for a native library that does not load
    raise SecondguessError(
        "calibrator=gbdt needs XGBoost, which cannot load without OpenMP. On macOS, run: brew install libomp. "
        "On Linux, install libgomp. For a new run, calibrator=logistic does without it."
    ) from error


class BoostedTrees(Calibrator):
    """The defaults are scikit-learn's, as in the paper, and not XGBoost's."""

    kind = "confidence.calibrators.gbdt"
    min_errors = 20

    trees: Annotated[int, Field(ge=1, le=100_000)] = 100
    depth: Count = 3
    learning_rate: Positive = 0.1

    def fit(self, inputs: Inputs, targets: Targets) -> None:
        parameters = {
            "objective": "reg:squarederror",
            "max_depth": self.depth,
            "eta": self.learning_rate,
            "lambda": 0,
            "tree_method": "exact",  # It splits between two values, so rounding cannot move a dev text across.
            "base_score": targets.correct.mean(),
            "nthread": 1,  # A second OpenMP pool beside torch's is reported to crash on macOS.
        }
        if inputs.rising:
            parameters["monotone_constraints"] = tuple(int(name in inputs.rising) for name in inputs.features)
        booster = xgboost.train(parameters, _matrix(inputs, targets.correct), self.trees)
        self._state = {"booster": np.frombuffer(booster.save_raw("json"), np.uint8)}

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self._booster.predict(_matrix(inputs)).astype(float).clip(0, 1)

    def importance(self, names: list[str]) -> dict[str, float]:
        gains = self._booster.get_score(importance_type="total_gain")
        shares = np.array([gains.get(f"f{column}", 0.0) for column in range(len(names))])
        return dict(zip(names, (shares / (shares.sum() or 1)).tolist(), strict=True))

    @cached_property
    def _booster(self) -> xgboost.Booster:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self._state["booster"].tobytes()))


def _matrix(inputs: Inputs, target: np.ndarray | None = None) -> xgboost.DMatrix:
    return xgboost.DMatrix(inputs.matrix, target, nthread=1)
