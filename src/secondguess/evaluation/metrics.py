"""How well confidences c in [0, 1] describe correctness y in {0, 1}. Both are float64 arrays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

Measure = Callable[[np.ndarray, np.ndarray], float]


class Undefined(ValueError):
    """A metric has no value for these data. The message says why."""


def _require_both_outcomes(y: np.ndarray) -> None:
    if y.min() == y.max():
        raise Undefined("there are no errors" if y[0] else "every prediction is wrong")


def pearson(c: np.ndarray, y: np.ndarray) -> float:
    _require_both_outcomes(y)
    if c.min() == c.max():
        raise Undefined("the confidence is constant")
    return float(np.corrcoef((c - c.min()) / np.ptp(c), y)[0, 1])


def spearman(a: np.ndarray, b: np.ndarray) -> float:
    if a.min() == a.max() or b.min() == b.max():
        raise Undefined("one side is constant")
    return float(np.corrcoef(rankdata(a), rankdata(b))[0, 1])


def pas(c: np.ndarray, y: np.ndarray) -> float:
    """The probability alignment score."""
    return float(np.mean((2 * y - 1) * (2 * c - 1)))


def soft_f1(c: np.ndarray, y: np.ndarray) -> float:
    """Errors are the positive class, so 2 tp + fp + fn is the doubt plus the errors."""
    denominator = (1 - c).sum() + (1 - y).sum()
    if not denominator:
        raise Undefined("there are no errors and no doubt")
    return float(2 * ((1 - y) * (1 - c)).sum() / denominator)


def brier(c: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((c - y) ** 2))


class Bin(NamedTuple):
    low: float
    high: float
    rows: int
    confidence: float
    accuracy: float


def reliability(c: np.ndarray, y: np.ndarray, bins: int = 10, equal_mass: bool = False) -> list[Bin]:
    """The bins that hold a row. Each includes its lower edge, and the last one its upper edge too."""
    edges = np.arange(bins + 1) / bins
    if equal_mass:
        edges = np.quantile(c, edges)
    places = np.searchsorted(edges[1:-1], c, side="right")
    inside = {place: places == place for place in np.unique(places)}
    return [
        Bin(float(edges[place]), float(edges[place + 1]), int(rows.sum()), float(c[rows].mean()), float(y[rows].mean()))
        for place, rows in inside.items()
    ]


def ece(c: np.ndarray, y: np.ndarray, bins: int = 10, equal_mass: bool = False) -> float:
    return sum(one.rows * abs(one.confidence - one.accuracy) for one in reliability(c, y, bins, equal_mass)) / len(c)


def auroc(c: np.ndarray, y: np.ndarray) -> float:
    """Only the order of `c` matters, so it may be any score."""
    _require_both_outcomes(y)
    positives = y.sum()
    return float((rankdata(c) @ y - positives * (positives + 1) / 2) / (positives * (len(y) - positives)))


def risk_coverage(c: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of rows at or above each distinct confidence, highest first, and the error rate among them."""
    _, group, sizes = np.unique(-c, return_inverse=True, return_counts=True)
    accepted = sizes.cumsum()
    return accepted / len(c), np.bincount(group, 1 - y).cumsum() / accepted


def aurc(c: np.ndarray, y: np.ndarray) -> float:
    coverage, risk = risk_coverage(c, y)
    return float(np.diff(coverage, prepend=0) @ risk)


def coverage_at_1pct(c: np.ndarray, y: np.ndarray) -> float:
    """An oracle: the threshold is picked on these very rows, so it compares methods and promises nothing."""
    coverage, risk = risk_coverage(c, y)
    return float(coverage[risk <= 0.01].max(initial=0))


MEASURES: dict[str, Measure] = {
    measure.__name__: measure for measure in (pearson, pas, soft_f1, ece, brier, auroc, aurc, coverage_at_1pct)
}
