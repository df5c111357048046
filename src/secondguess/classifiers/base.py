"""A second opinion: a classifier of another kind, whose mistakes differ from the ensemble's."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from secondguess.store.component import Component


class Verdict(NamedTuple):
    scores: dict[str, np.ndarray]  # each [N, C], larger for a likelier class
    familiarity: dict[str, np.ndarray]  # each [N], larger for a text more like the training texts


class Opinion(Component):
    def check(self) -> None:
        """Fail now, before any training, if something that `fit` needs is missing."""

    def use_device(self, device: str) -> None:
        """Compute on `device` from now on, if that helps."""

    def fingerprint(self) -> object:
        """What determines the fit, apart from the data."""
        return self.describe()

    @abstractmethod
    def fit(self, texts: Sequence[str], classes: np.ndarray) -> None:
        """`classes` [N] numbers the labels from 0, and has each at least once."""

    @abstractmethod
    def judge(self, texts: Sequence[str]) -> Verdict: ...


def linear_head(coefficients: np.ndarray, intercepts: np.ndarray) -> dict[str, np.ndarray]:
    """scikit-learn's linear model as a weight [D, C] and a bias [C]. It keeps one row only for two classes."""
    if len(intercepts) == 1:
        coefficients, intercepts = np.vstack([-coefficients, coefficients]), np.hstack([-intercepts, intercepts])
    return {"weight": np.ascontiguousarray(coefficients.T, np.float32), "bias": intercepts.astype(np.float32)}
