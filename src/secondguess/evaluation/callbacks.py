"""Lightning callbacks that feed torchmetrics metrics, and add their values to the results."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PrivateAttr, field_validator
from pytorch_lightning import Callback, Trainer
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from secondguess.data.dataset import Dataset
from secondguess.evaluation import metrics
from secondguess.store.component import Settings

Measures = dict[str, Callable[[np.ndarray, np.ndarray], Any]]


class ConfidenceMetric(Metric):
    """Measures of a score against correctness, gathered over batches in float64.

    torchmetrics' own classes give a confidence of 1 a bin to itself, and squash scores that stray from [0, 1].
    """

    full_state_update = False
    confidence: list[Tensor]
    correct: list[Tensor]

    def __init__(self, measures: Measures, probability: bool = True) -> None:
        super().__init__()
        self.measures = measures
        self.probability = probability
        self.add_state("confidence", [], dist_reduce_fx="cat")
        self.add_state("correct", [], dist_reduce_fx="cat")

    def update(self, confidence: Tensor, correct: Tensor) -> None:
        self.confidence.append(confidence.double())
        self.correct.append(correct.double())

    def compute(self) -> dict[str, Any]:
        c, y = (dim_zero_cat(state).cpu().numpy() for state in (self.confidence, self.correct))
        return metrics.measure(self.measures, c, y, self.probability)


class Evaluator(Settings, Callback):
    """A callback of the test loop. `evaluation.loop.Evaluation` says what it can read and add."""

    def problems(self, experiment: Any) -> Iterable[str]:
        """Why it cannot serve this experiment, before anything is trained."""
        return ()

    def check_data(self, dataset: Dataset) -> None:
        """Likewise, once the data is read."""

    def __setattr__(self, name: str, value: Any) -> None:
        """Lightning hands each callback its logging functions, which frozen settings would refuse."""
        if name in ("log", "log_dict"):
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)


class Measuring(Evaluator):
    _metrics: dict[str, ConfidenceMetric] = PrivateAttr(default_factory=dict)

    @abstractmethod
    def measures(self) -> Measures: ...

    def on_test_start(self, trainer: Trainer, pl_module: Any) -> None:
        scores = pl_module.scores.items()
        self._metrics = {name: ConfidenceMetric(self.measures(), score.probability) for name, score in scores}

    def on_test_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, *_: Any, **__: Any) -> None:
        for name, metric in self._metrics.items():
            metric.update(*outputs[name])

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        for name, metric in self._metrics.items():
            pl_module.record(name, metric.compute())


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
