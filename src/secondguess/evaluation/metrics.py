"""How well confidences c in [0, 1] describe correctness y in {0, 1}. Both are float64 arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

Measure = Callable[[np.ndarray, np.ndarray], float]
F = TypeVar("F", bound=Measure)

STRAY = 0.01  # how far outside [0, 1] a probability may lie, and be clipped


class Undefined(ValueError):
    """A metric has no value for these data. The message says why."""


@dataclass(frozen=True)
class Metric:
    """All that a run, a search or a table needs to know of a metric."""

    title: str
    meaning: str = ""
    measure: Measure | None = None  # None if it does not follow from the test rows
    lower_is_better: bool = False
    needs_probability: bool = True  # False if the order of the scores is enough
    across_predictions: bool = False  # It ranks models that answer differently. Others reward foreseeable errors.
    headline: bool = True  # The table of a single run shows it.
    digits: int = 3  # where runs are compared


METRICS: dict[str, Metric] = {}  # in the order in which tables show them


def metric(title: str, **traits: Any) -> Callable[[F], F]:
    """Declare a function to be a `Metric`. The first line of its docstring is the meaning that reports print."""

    def declare(function: F) -> F:
        meaning = (function.__doc__ or "").partition("\n")[0]
        METRICS[function.__name__] = Metric(title, meaning, function, **traits)
        return function

    return declare


def _require_both_outcomes(y: np.ndarray) -> None:
    if y.min() == y.max():
        raise Undefined("there are no errors" if y[0] else "every prediction is wrong")


def _ranks(values: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata  # The lite install reads this module's titles, and has no SciPy.

    return rankdata(values)


@metric("accuracy", needs_probability=False, across_predictions=True)
def accuracy(c: np.ndarray, y: np.ndarray) -> float:
    """The share of right answers, among those that the score is held to."""
    return float(y.mean())


@metric("Pearson")
def pearson(c: np.ndarray, y: np.ndarray) -> float:
    """The correlation of confidence with being right."""
    _require_both_outcomes(y)
    if c.min() == c.max():
        raise Undefined("the confidence is constant")
    return float(np.corrcoef((c - c.min()) / np.ptp(c), y)[0, 1])


def spearman(a: np.ndarray, b: np.ndarray) -> float:
    if a.min() == a.max() or b.min() == b.max():
        raise Undefined("one side is constant")
    return float(np.corrcoef(_ranks(a), _ranks(b))[0, 1])


@metric("PAS")
def pas(c: np.ndarray, y: np.ndarray) -> float:
    """The probability alignment score: how far confidence leans the right way from one half, from −1 to 1."""
    return float(np.mean((2 * y - 1) * (2 * c - 1)))


@metric("soft F1")
def soft_f1(c: np.ndarray, y: np.ndarray) -> float:
    """The F1 of doubt, which is 1 − confidence, as a detector of errors."""
    denominator = (1 - c).sum() + (1 - y).sum()
    if not denominator:
        raise Undefined("there are no errors and no doubt")
    return float(2 * ((1 - y) * (1 - c)).sum() / denominator)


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
    indices = np.searchsorted(edges[1:-1], c, side="right")
    found = []
    for index in np.unique(indices):
        inside = indices == index
        low, high = edges[index : index + 2].tolist()
        found.append(Bin(low, high, int(inside.sum()), float(c[inside].mean()), float(y[inside].mean())))
    return found


@metric("ECE", lower_is_better=True)
def ece(c: np.ndarray, y: np.ndarray, bins: int = 10, equal_mass: bool = False) -> float:
    """The mean gap between confidence and accuracy, over bins of confidence."""
    gaps = (part.rows * abs(part.confidence - part.accuracy) for part in reliability(c, y, bins, equal_mass))
    return sum(gaps) / len(c)


@metric("Brier", lower_is_better=True)
def brier(c: np.ndarray, y: np.ndarray) -> float:
    """The mean squared gap between confidence and being right."""
    return float(np.mean((c - y) ** 2))


@metric("NLL", lower_is_better=True, headline=False)
def nll(c: np.ndarray, y: np.ndarray) -> float:
    """The negative log-likelihood of being right or wrong, in nats.

    Probabilities are floored at one in a million, so that one error at a confidence of 1 does not make it infinite.
    """
    return float(-np.log(np.where(y == 1, c, 1 - c).clip(min=1e-6)).mean())


@metric("AUROC", needs_probability=False)
def auroc(c: np.ndarray, y: np.ndarray) -> float:
    """The chance that a right answer is trusted more than a wrong one. 0.5 is chance.

    The bootstrap calls it thousands of times, and scikit-learn's takes five times as long on 4,500 rows.
    """
    _require_both_outcomes(y)
    positives = y.sum()
    return float((_ranks(c) @ y - positives * (positives + 1) / 2) / (positives * (len(y) - positives)))


def risk_coverage(c: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of rows at or above each distinct confidence, highest first, and the error rate among them."""
    _, group, sizes = np.unique(-c, return_inverse=True, return_counts=True)
    accepted = sizes.cumsum()
    return accepted / len(c), np.bincount(group, 1 - y).cumsum() / accepted


@metric("AURC", lower_is_better=True, needs_probability=False, across_predictions=True, digits=4)
def aurc(c: np.ndarray, y: np.ndarray) -> float:
    """The error rate of the most confident answers, averaged over how many are taken."""
    coverage, risk = risk_coverage(c, y)
    return float(np.diff(coverage, prepend=0) @ risk)


@metric("AUGRC", lower_is_better=True, needs_probability=False, across_predictions=True, headline=False, digits=4)
def augrc(c: np.ndarray, y: np.ndarray) -> float:
    """The area under the generalised risk-coverage curve (Traub et al., 2024).

    It is the share of all rows that are accepted and wrong, averaged over accepting the 1, 2, ... N most confident.
    A row of rank r, counted from the least confident, is among r of those N sets. Tied rows get their mean rank.
    """
    return float(_ranks(c) @ (1 - y) / len(c) ** 2)


@metric("PRR", needs_probability=False, headline=False)
def prr(c: np.ndarray, y: np.ndarray) -> float:
    """The prediction-rejection ratio: the share of an oracle's gain from rejecting answers that the score achieves.

    The gain is in accuracy over the 1, 2, ... N most confident rows, as in LM-Polygraph (Fadeeva et al., 2023).
    Tied rows count as the mean over their orders.
    """
    _require_both_outcomes(y)
    kept = np.arange(1, len(c) + 1)
    coverage, risk = risk_coverage(c, y)
    accepted = np.append(0, coverage * len(c))
    errors = np.interp(kept, accepted, accepted * np.append(0, risk))
    fewest = (kept - y.sum()).clip(min=0)
    chance = 1 - y.mean()
    return float((chance - np.mean(errors / kept)) / (chance - np.mean(fewest / kept)))


@metric("AUPR", needs_probability=False, headline=False)
def aupr(c: np.ndarray, y: np.ndarray) -> float:
    """The average precision of finding the errors, the least confident first. Chance is the error rate."""
    _require_both_outcomes(y)
    flagged, precision = risk_coverage(-c, y)
    recall = flagged * precision / (1 - y.mean())
    return float(np.diff(recall, prepend=0) @ precision)


@metric("oracle 1%", needs_probability=False, across_predictions=True)
def coverage_at_1pct(c: np.ndarray, y: np.ndarray) -> float:
    """The largest share with at most 1% errors, by a threshold picked on test. It promises nothing."""
    coverage, risk = risk_coverage(c, y)
    return float(coverage[risk <= 0.01].max(initial=0))


def fpr95(c: np.ndarray, in_scope: np.ndarray) -> float:
    """The share of out-of-scope texts kept at the threshold that keeps 95% of the others."""
    kept = np.sort(c[in_scope == 1])
    return float((c[in_scope == 0] >= kept[len(kept) // 20]).mean())


# These two need out-of-scope texts.
METRICS["novelty_auroc"] = Metric("novelty AUROC", "The AUROC of finding out-of-scope texts.", headline=False)
METRICS["fpr95"] = Metric("FPR95", fpr95.__doc__ or "", lower_is_better=True, headline=False)

# What a callback can measure. Every score gets its accuracy without one.
MEASURES = {name: known.measure for name, known in METRICS.items() if known.measure and name != "accuracy"}


def describe(name: str) -> Metric:
    """A number that a user's callback saved has only its name for a title."""
    return METRICS.get(name) or Metric(name)


def objective_parts(objective: str) -> tuple[str, str]:
    """The score and the metric of a search's objective, which is METRIC or SCORE.METRIC."""
    score, _, name = str(objective).rpartition(".")
    return score or "calibrated", name


def as_probability(c: np.ndarray, probability: bool = True) -> np.ndarray:
    if not probability or c.min() < -STRAY or c.max() > 1 + STRAY:
        raise Undefined("the score is not a probability")
    return c.clip(0, 1)


def reliability_measures(bins: int = 10, equal_mass: bool = False) -> dict[str, Callable[..., Any]]:
    """The diagram's bins and the ECE, from one binning."""
    return {
        "ece": lambda c, y: ece(c, y, bins, equal_mass),
        "reliability": lambda c, y: [part._asdict() for part in reliability(c, y, bins, equal_mass)],
    }


def measure(measures: Mapping[str, Callable[..., Any]], c: np.ndarray, y: np.ndarray, probability: bool = True) -> dict:
    """Each measure's value. One that has none is null, with the reason under `undefined`."""
    found: dict[str, Any] = {}
    for name, function in measures.items():
        try:
            values = as_probability(c, probability) if describe(name).needs_probability else c
            found[name] = function(values, y)
        except Undefined as reason:
            found[name] = None
            found.setdefault("undefined", {})[name] = str(reason)
    return found
