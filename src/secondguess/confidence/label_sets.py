"""Sets of labels that hold the true one with a chosen probability: split conformal prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from secondguess.confidence.held_out import Evidence
from secondguess.confidence.repeats import ROUNDING
from secondguess.data.copies import copy_counts, text_hashes
from secondguess.errors import SecondguessError


@dataclass(frozen=True)
class LabelSets:
    """The true labels' probabilities, highest first. A set holds every label at or above a low quantile of them.

    That is the score 1 − p(label), without its rounding near 1.
    """

    once: np.ndarray  # one copy of each held-out text
    every: np.ndarray  # all their copies
    weight: np.ndarray  # [1]: the copies that a new row's text is expected to have, Σw² / Σw
    stock: np.ndarray  # of the stock texts' copies, which are calibrated each on its own
    stock_hashes: np.ndarray
    _cutoffs: dict[float, tuple[float, dict[int, float]]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        sample, stock = evidence.sample, evidence.stock.take(np.argsort(-evidence.stock.label_probability))
        once, every = (-np.sort(-rows.label_probability) for rows in (sample.once(), sample))
        weight = copy_counts(sample.hashes).mean() if len(sample) else 1.0
        return cls(once, every, np.array([weight]), stock.label_probability, stock.hashes)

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
            usual = min(_quantile(self.once, cover), _quantile(self.every, cover, self.weight[0]))
            own = {
                int(key): _quantile(self.stock[self.stock_hashes == key], cover) * (1 - ROUNDING)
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


def _quantile(falling: np.ndarray, cover: float, weight: float = 1) -> float:
    """The ⌈(n + 1)P⌉-th value, where the new row counts `weight`. With too few rows, 0 lets every label in."""
    index = max(1, int(np.ceil((len(falling) + weight) * cover - 1e-9)))
    return float(falling[index - 1]) if index <= len(falling) else 0.0
