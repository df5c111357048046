"""The ways of scoring confidence that a run's predictions hold."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from secondguess.evaluation.metrics import Metric, Undefined, as_probability
from secondguess.store.migrate import scores as migrate

if TYPE_CHECKING:
    import pandas as pd

ALONE = "alone_"  # before the name of a part of a fusion, which answers for itself

# For a report's glossary. A score that is not here is shown all the same.
MEANINGS = {
    "calibrated": "The confidence that this run gives.",
    "baseline": "The main classifier's own probability for the answer given.",
    "consensus": "The probability that it and the second opinions together give the answer, uncalibrated.",
    "first_member": "One network's softmax for its own answer.",
    "mc_dropout": "The mean posterior of the dropout passes, for their own answer.",
    "length_normalised": "The geometric mean of the probabilities of the rewrite's words.",
    "entropy": "Of the class probabilities. Like the scores below, it only ranks the answers.",
    "margin": "The answer's probability minus the next best.",
    "mutual_information": "How far the members disagree.",
    "energy": "The log-sum-exp of the logits.",
    "mahalanobis": "The distance to the nearest class, in the last hidden layer.",
    "neighbours": "The mean cosine to the nearest training texts, in that layer.",
    "huq": "A mix of the ranks of the posterior and of that distance, with its settings chosen on dev.",
    "alone": "One part of a fusion, held to its own answers.",
}


class ScoreColumn(NamedTuple):
    values: np.ndarray  # [N], larger for more trust; NaN for a row that it skipped
    correct: np.ndarray  # [N], of the answers that it is held to
    probability: bool = True

    def take(self, rows: np.ndarray | slice) -> "ScoreColumn":
        return ScoreColumn(self.values[rows], self.correct[rows], self.probability)

    def rated(self) -> "ScoreColumn":
        return self.take(~np.isnan(self.values))

    def measure(self, metric: Metric) -> float:
        """On all its rows, which must be rated. It raises `Undefined` if the metric has no value."""
        if not (metric.measure and len(self.values)):
            raise Undefined("there is nothing to measure")
        values = as_probability(self.values, self.probability) if metric.needs_probability else self.values
        return metric.measure(values, self.correct)


def score_title(name: str) -> str:
    if name.startswith(ALONE) or name == "ensemble":
        return f"{name.removeprefix(ALONE)} alone"
    return name


def confidence_scores(predictions: "pd.DataFrame") -> dict[str, ScoreColumn]:
    """`attrs["scores"]` names the columns beside `confidence` that are scores, with any `sign` and `probability`.

    A score NAME that has answers of its own has their correctness in the column NAME_correct.
    """
    described: dict[str, dict[str, Any]] = {"calibrated": {}}
    described |= predictions.attrs.get("scores") or migrate.described(list(predictions))
    scores = {}
    for name, traits in described.items():
        column = predictions.get("confidence" if name == "calibrated" else name)
        if column is not None and column.notna().any():
            correct = predictions.get(f"{name}_correct", predictions["correct"])
            scores[name] = ScoreColumn(
                values=traits.get("sign", 1) * column.to_numpy(dtype=float),
                correct=correct.to_numpy(dtype=float, na_value=np.nan),
                probability=traits.get("probability", True),
            )
    return scores
