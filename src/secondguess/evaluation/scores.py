"""The ways of scoring confidence that a run's predictions hold."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from secondguess.confidence.standard import STANDARD

BASELINES = ("baseline", "ensemble", "consensus", "first_member", "mc_dropout", "length_normalised")
ALONE = "alone_"  # before the name of a part of a fusion, which answers for itself


class Score(NamedTuple):
    values: np.ndarray  # [N], larger for more trust; NaN for a row that it skipped
    correct: np.ndarray  # [N], of the answers that it is held to
    probability: bool = True

    def take(self, rows: np.ndarray | slice) -> "Score":
        return Score(self.values[rows], self.correct[rows], self.probability)

    def rated(self) -> "Score":
        return self.take(~np.isnan(self.values))


def confidence_scores(predictions: pd.DataFrame) -> dict[str, Score]:
    """A score NAME that has answers of its own has their correctness in the column NAME_correct."""
    parts = [name for name in predictions if name.startswith(ALONE) and f"{name}_correct" in predictions]
    columns = {"calibrated": "confidence"} | {n: n for n in (*BASELINES, *STANDARD, *parts) if n in predictions}
    return {
        name: Score(
            STANDARD.get(name, 1) * predictions[column].to_numpy(dtype=float),
            predictions.get(f"{name}_correct", predictions["correct"]).to_numpy(dtype=float, na_value=np.nan),
            name not in STANDARD,
        )
        for name, column in columns.items()
        if predictions[column].notna().any()
    }
