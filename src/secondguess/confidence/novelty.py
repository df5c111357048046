"""How unlike the training texts a text is. It needs no out-of-scope examples."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from secondguess.confidence.ranks import rank
from secondguess.store.files import read_json, write_json

LEVELS = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Novelty:
    """The signals of familiarity, each in units of its spread on dev, are added up and ranked among dev's.

    So 0.95 means stranger than 95% of the dev texts.
    """

    weights: dict[str, float]
    quantiles: list[float]

    @classmethod
    def fit(cls, familiarity: pd.DataFrame) -> Self:
        unranked = cls((-1 / (familiarity.std(ddof=0) + 1e-6)).to_dict(), [])
        return replace(unranked, quantiles=np.quantile(unranked._strangeness(familiarity), LEVELS).tolist())

    def predict(self, familiarity: pd.DataFrame) -> np.ndarray:
        return rank(self._strangeness(familiarity), self.quantiles, LEVELS)

    def _strangeness(self, familiarity: pd.DataFrame) -> np.ndarray:
        return familiarity[list(self.weights)].to_numpy() @ np.array(list(self.weights.values()))

    def save(self, folder: Path) -> None:
        write_json(folder / "novelty.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        return cls(**read_json(folder / "novelty.json")) if (folder / "novelty.json").exists() else None
