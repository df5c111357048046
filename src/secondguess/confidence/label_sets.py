"""Sets of labels that hold the true one with a chosen probability: split conformal prediction."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from secondguess.confidence.certification import CertificationSet
from secondguess.confidence.duplicates import ROUNDING
from secondguess.confidence.scored import Scored
from secondguess.data.copies import copy_counts
from secondguess.guarantee.conformal import cutoff


@dataclass(frozen=True)
class LabelSets:
    """The true labels' probabilities on the certification rows. The fields' names are those of the saved file."""

    once: np.ndarray  # one copy of each held-out text
    every: np.ndarray  # all their copies
    weight: np.ndarray  # [1]: the expected size of a new row's cluster, Σw² / Σw
    stock: np.ndarray  # of the frequent duplicates' copies, which are calibrated each on its own
    stock_hashes: np.ndarray
    _cutoffs: dict[float, tuple[float, dict[int, float]]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def fit(cls, rows: CertificationSet) -> Self:
        """A frequent duplicate that has only trained copies gets every label, through a copy of probability 0."""
        copies, unknown = rows.unseen_copies, np.setdiff1d(rows.frequent, rows.unseen_copies.hashes)
        own = np.append(copies.label_probability, np.zeros(len(unknown))), np.append(copies.hashes, unknown)
        return cls(*_sample(rows.sample), *own)

    def on(self, sample: Scored) -> Self:
        """Calibrated on some of the rows alone, such as those that go to review."""
        return type(self)(*_sample(sample), self.stock, self.stock_hashes)

    def members(self, hashes: np.ndarray, probabilities: np.ndarray, cover: float) -> np.ndarray:
        """[N, C]: whether each label is in each text's set. The likeliest label always is."""
        usual, own = self._cutoff(cover)
        cutoffs = np.array([own.get(key, usual) for key in hashes.tolist()] if own else [usual])
        members = probabilities >= cutoffs[:, None]
        members[np.arange(len(members)), probabilities.argmax(1)] = True
        return members

    def _cutoff(self, cover: float) -> tuple[float, dict[int, float]]:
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


def _sample(rows: Scored) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    weight = max(copy_counts(clusters).mean() for clusters in (rows.hashes, rows.groups)) if len(rows) else 1.0
    return rows.deduplicated().label_probability, rows.label_probability, np.array([weight])
