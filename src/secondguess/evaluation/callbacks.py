"""What a run measures on its predictions: the `callbacks` group. Nothing here imports Lightning or torch."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from secondguess.data.dataset import Dataset
from secondguess.evaluation import metrics
from secondguess.evaluation.scores import ALONE, confidence_scores
from secondguess.store.component import Settings

Measures = dict[str, Callable[[np.ndarray, np.ndarray], Any]]


@dataclass
class Evaluation:
    """A callback may write into `folder`, add to `results` for metrics.json, and add HTML `sections` to the report."""

    predictions: pd.DataFrame
    folder: Path
    dataset: Dataset
    fitted: Any = None  # an `experiment.fit.Fitted`, which this layer cannot import
    sections: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scores = {name: score.rated() for name, score in confidence_scores(self.predictions).items()}
        self.results: dict[str, Any] = {"accuracy": float(self.predictions["correct"].mean())}
        for name, score in self.scores.items():
            self.record(name, {"rows": len(score.correct), "accuracy": float(score.correct.mean())})

    def record(self, score: str, values: dict[str, Any]) -> None:
        section = self.results.setdefault("alone" if score.startswith(ALONE) else "confidence", {})
        entry = section.setdefault(score.removeprefix(ALONE), {})
        undefined = entry.get("undefined", {}) | values.get("undefined", {})  # Several callbacks may give reasons.
        entry |= values
        if undefined:
            entry["undefined"] = undefined


class Evaluator(Settings):
    """One entry of `callbacks`."""

    def problems(self, experiment: Any) -> Iterable[str]:
        """Why it cannot serve this experiment, before anything is trained."""
        return ()

    def check_data(self, dataset: Dataset) -> None:
        """Likewise, once the data is read."""

    @abstractmethod
    def evaluate(self, evaluation: Evaluation) -> None: ...


class Measuring(Evaluator):
    @abstractmethod
    def measures(self) -> Measures: ...

    def evaluate(self, evaluation: Evaluation) -> None:
        for name, score in evaluation.scores.items():
            evaluation.record(name, metrics.measure(self.measures(), score.values, score.correct, score.probability))


class Metrics(Measuring):
    names: list[str]

    @field_validator("names")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        if unknown := set(names) - set(metrics.MEASURES):
            raise ValueError(f"{', '.join(sorted(unknown))} is not among {', '.join(metrics.MEASURES)}")
        return names

    def measures(self) -> Measures:
        return {name: metrics.MEASURES[name] for name in self.names}


class Reliability(Measuring):
    bins: Annotated[int, Field(ge=1, le=1000)] = 10
    equal_mass: bool = False

    def measures(self) -> Measures:
        return metrics.reliability_measures(self.bins, self.equal_mass)
