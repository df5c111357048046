"""A confidence threshold whose error rate is certified on rows that nothing was fitted on."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import betaincinv

from secondguess.store.files import read_json, write_json

COVERAGES = np.linspace(0.05, 1, 96)


def upper_bound(errors: np.ndarray, rows: np.ndarray, confidence: float) -> np.ndarray:
    """Clopper and Pearson's one-sided bound on an error rate."""
    return np.where(errors < rows, betaincinv(errors + 1, np.maximum(rows - errors, 1e-9), confidence), 1.0)


def _accepted(thresholds: np.ndarray, scores: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The errors and the rows at or above each threshold."""
    wrong, every = np.sort(scores[correct == 0]), np.sort(scores)
    return len(wrong) - np.searchsorted(wrong, thresholds), len(every) - np.searchsorted(every, thresholds)


@dataclass(frozen=True)
class Guarantee:
    """Fixed-sequence testing: the thresholds are tried from strict to lax, and the first failure ends the search."""

    confidence: float
    rows: int
    thresholds: list[float]
    shares: list[float]  # of the certification rows, accepted at each threshold
    bounds: list[float]  # on the error rate among them

    @classmethod
    def fit(cls, dev: tuple[np.ndarray, np.ndarray], certify: tuple[np.ndarray, np.ndarray], confidence: float) -> Self:
        """Each split is its confidences and its correctness. Dev alone fixes the sequence.

        Too strict a start accepts too few rows to prove anything, and would end the search at once. So it starts
        where dev promises the lowest bound. Dev's own few errors would make that choice noisy and optimistic, so
        the errors that its confidences expect are added to them.
        """
        thresholds = np.unique(np.quantile(dev[0], 1 - COVERAGES, method="lower"))[::-1]
        errors, rows = _accepted(thresholds, *dev)
        expected, scale = np.sort(1 - dev[0]).cumsum()[rows - 1], len(certify[0]) / len(dev[0])
        thresholds = thresholds[upper_bound((errors + expected) * scale, rows * scale, confidence).argmin() :]
        errors, rows = _accepted(thresholds, *certify)
        shares, bounds = rows / len(certify[0]), upper_bound(errors, rows, confidence)
        return cls(confidence, len(certify[0]), thresholds.tolist(), shares.tolist(), bounds.tolist())

    @property
    def lowest_rate(self) -> float:
        """The lowest error rate that can be certified, rounded up to a tenth of a percent."""
        return float(np.ceil(self.bounds[0] * 1000) / 1000)

    def threshold(self, max_error: float) -> float | None:
        """The laxest certified threshold, if there is one."""
        passed = int((np.maximum.accumulate(self.bounds) <= max_error).sum())
        return self.thresholds[passed - 1] if passed else None

    def save(self, folder: Path) -> None:
        write_json(folder / "guarantee.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        return cls(**read_json(folder / "guarantee.json")) if (folder / "guarantee.json").exists() else None
