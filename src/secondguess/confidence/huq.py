"""Hybrid uncertainty quantification (Vazhentsev et al., 2023), which mixes ranks among the dev rows."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from secondguess.classifiers.outputs import Outputs
from secondguess.confidence.scores import Mahalanobis

# The settings that are tried: the weight, and the quantiles of the two cut-offs.
WEIGHTS = np.linspace(0, 1, 11)
FAMILIAR = (0, 0.5, 0.8, 0.95)
AMBIGUOUS = (0.7, 0.9)


class Huq(Mahalanobis):
    def fit(self, outputs: Outputs, correct: np.ndarray) -> None:
        closeness = super().of(outputs)
        if closeness is not None:
            self.mix = Mix.fit(1 - outputs.posterior, -closeness, correct)

    def of(self, outputs: Outputs) -> np.ndarray | None:
        closeness = super().of(outputs)
        return None if closeness is None else -self.mix.uncertainty(1 - outputs.posterior, -closeness)


@dataclass(frozen=True)
class Mix:
    """A familiar text is ranked by its aleatoric uncertainty alone, and any other by a mix of both kinds."""

    aleatoric: np.ndarray  # dev's, sorted: one minus the posterior
    epistemic: np.ndarray  # the Mahalanobis distance
    familiar: np.ndarray  # the aleatoric uncertainties of dev's familiar texts
    weight: float  # of the aleatoric rank in the mix
    farthest: float  # distance of a familiar text
    ambiguous: float  # the aleatoric uncertainty above which a familiar text is ranked among all texts

    @classmethod
    def fit(cls, aleatoric: np.ndarray, epistemic: np.ndarray, correct: np.ndarray) -> Self:
        """With the settings that give these rows the lowest AURC."""
        ordered = np.sort(aleatoric), np.sort(epistemic)
        counts = np.arange(1, len(correct) + 1)
        limits = product(np.quantile(epistemic, FAMILIAR), np.quantile(aleatoric, AMBIGUOUS))
        candidates = [
            cls(*ordered, np.sort(aleatoric[epistemic <= farthest]), weight, farthest, ambiguous)
            for (farthest, ambiguous), weight in product(limits, WEIGHTS)
        ]

        def aurc(candidate: Self) -> float:
            errors = 1 - correct[np.argsort(candidate.uncertainty(aleatoric, epistemic), kind="stable")]
            return float(np.mean(errors.cumsum() / counts))

        return min(candidates, key=aurc)

    def uncertainty(self, aleatoric: np.ndarray, epistemic: np.ndarray) -> np.ndarray:
        """[N], from 0 to 1."""
        doubt = np.searchsorted(self.aleatoric, aleatoric)
        distance = np.searchsorted(self.epistemic, epistemic)
        familiar = np.where(aleatoric <= self.ambiguous, np.searchsorted(self.familiar, aleatoric), doubt)
        mixed = self.weight * doubt + (1 - self.weight) * distance
        return np.where(epistemic <= self.farthest, familiar, mixed) / len(self.aleatoric)
