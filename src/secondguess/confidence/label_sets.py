"""Sets of labels that hold the true one with a chosen probability: split conformal prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from secondguess.confidence.certification import CertificationSet
from secondguess.confidence.duplicates import ROUNDING
from secondguess.data.copies import copy_counts, text_hashes
from secondguess.errors import SecondguessError
from secondguess.risk.conformal import cutoff


@dataclass(frozen=True)
class LabelSets:
    """The true labels' probabilities on the certification rows. The fields' names are those of the saved file."""

    once: np.ndarray  # one copy of each held-out text
    every: np.ndarray  # all their copies
    weight: np.ndarray  # [1]: the copies that a new row's text is expected to have, Σw² / Σw
    stock: np.ndarray  # of the frequent duplicates' copies, which are calibrated each on its own
    stock_hashes: np.ndarray
    _cutoffs: dict[float, tuple[float, dict[int, float]]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def fit(cls, rows: CertificationSet) -> Self:
        sample, frequent = rows.sample, rows.frequent
        once, every = sample.deduplicated().label_probability, sample.label_probability
        weight = copy_counts(sample.hashes).mean() if len(sample) else 1.0
        return cls(once, every, np.array([weight]), frequent.label_probability, frequent.hashes)

    def members(self, texts: Sequence[str], probabilities: np.ndarray, cover: float) -> np.ndarray:
        """[N, C]: whether each label is in each text's set. The likeliest label always is."""
        usual, own = self._cutoff(cover)
        cutoffs = np.array([own.get(key, usual) for key in text_hashes(texts).tolist()] if own else [usual])
        members = probabilities >= cutoffs[:, None]
        members[np.arange(len(members)), probabilities.argmax(1)] = True
        return members

    def candidates(
        self, texts: Sequence[str], probabilities: np.ndarray, labels: Sequence[str], cover: float
    ) -> list[list[str]]:
        """Each text's set, the likeliest label first."""
        sizes, ranked = self.members(texts, probabilities, cover).sum(1), np.argsort(-probabilities, kind="stable")
        return [[labels[index] for index in row[:size]] for row, size in zip(ranked, sizes, strict=True)]

    def _cutoff(self, cover: float) -> tuple[float, dict[int, float]]:
        if not 0 < cover < 1:
            raise SecondguessError(f"The coverage must lie between 0 and 1, such as 0.95 for 95%; got {cover}.")
        if cover not in self._cutoffs:
            usual = min(cutoff(self.once, cover), cutoff(self.every, cover, self.weight[0]))
            own = {
                int(key): cutoff(self.stock[self.stock_hashes == key], cover) * (1 - ROUNDING)
                for key in np.unique(self.stock_hashes)
            }
            self._cutoffs[cover] = usual, own
        return self._cutoffs[cover]

    def save(self, folder: Path) -> None:
        arrays = {name: array for name, array in vars(self).items() if name != "_cutoffs"}
        (folder / "label_sets.safetensors").write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        path = folder / "label_sets.safetensors"
        return cls(**load_file(path)) if path.exists() else None
