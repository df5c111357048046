"""The record that calibrators read, and what they must do with it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import PrivateAttr
from safetensors.numpy import load_file, save

from secondguess.store.component import Component


@dataclass(frozen=True)
class Scores:
    """A split's outputs and features. Every frame has a row for each text."""

    rows: pd.DataFrame  # `prediction` and `baseline`; once judged, `label` and `correct` too
    features: pd.DataFrame
    classes: pd.DataFrame  # log probabilities behind the prediction, a column a label; none for a rewriter
    familiarity: pd.DataFrame  # signals that fall on unfamiliar text; none for a rewriter

    @property
    def correct(self) -> np.ndarray:
        return self.rows["correct"].to_numpy(dtype=float)

    @property
    def probability(self) -> np.ndarray:
        """The best uncalibrated probability of the answer: the consensus with any second opinions, or the baseline."""
        return self.rows.get("consensus", self.rows["baseline"]).to_numpy()

    def with_columns(self, **columns: object) -> Self:
        return replace(self, rows=self.rows.assign(**columns))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, part.name).iloc[rows].reset_index(drop=True) for part in fields(self)))

    @classmethod
    def join(cls, chunks: Sequence["Scores"]) -> Self:
        return cls(*(pd.concat([getattr(c, part.name) for c in chunks], ignore_index=True) for part in fields(cls)))

    def save(self, folder: Path) -> None:
        for part in fields(self):
            getattr(self, part.name).to_parquet(folder / f"{part.name}.parquet", index=True)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(pd.read_parquet(folder / f"{part.name}.parquet").reset_index(drop=True) for part in fields(cls)))


class Calibrator(Component):
    """A subclass keeps what it learns as arrays in `_state`, which is saved for it."""

    min_errors: ClassVar[int] = 0  # and as many right answers; with fewer, a simpler calibrator stands in
    needs_classes: ClassVar[bool] = False

    _state: dict[str, np.ndarray] = PrivateAttr(default_factory=dict)

    @abstractmethod
    def fit(self, scores: Scores) -> None: ...

    @abstractmethod
    def predict(self, scores: Scores) -> np.ndarray:
        """The probability that each prediction is right, [N]."""

    def importance(self, names: list[str]) -> dict[str, float]:
        """Each feature's share in the confidence, for a calibrator that reads features."""
        return {}

    def confidence(self, scores: Scores) -> np.ndarray:
        return np.clip(self.predict(scores).astype(float), 0, 1)

    def save_state(self, folder: Path) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in self._state.items()}
        (folder / "state.safetensors").write_bytes(save(arrays))

    def load_state(self, folder: Path) -> None:
        self._state = load_file(folder / "state.safetensors")
