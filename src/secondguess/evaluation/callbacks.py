"""Lightning callbacks that feed torchmetrics metrics, and add their values to the results."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import field_validator
from pytorch_lightning import Callback, Trainer
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from secondguess.api import Model
from secondguess.evaluation import metrics
from secondguess.papers import routing
from secondguess.store.component import Count, Settings
from secondguess.store.runs import Run


class ConfidenceMetric(Metric):
    """A measure of confidence against correctness, gathered over batches in float64.

    torchmetrics' own classes give a confidence of 1 a bin to itself, and squash scores that stray from [0, 1].
    """

    full_state_update = False
    confidence: list[Tensor]
    correct: list[Tensor]

    def __init__(self, measure: Callable[[np.ndarray, np.ndarray], Any]) -> None:
        super().__init__()
        self.measure = measure
        self.add_state("confidence", [], dist_reduce_fx="cat")
        self.add_state("correct", [], dist_reduce_fx="cat")

    def update(self, confidence: Tensor, correct: Tensor) -> None:
        self.confidence.append(confidence.double().clamp(0, 1))
        self.correct.append(correct.double())

    def compute(self) -> Any:
        return self.measure(dim_zero_cat(self.confidence).cpu().numpy(), dim_zero_cat(self.correct).cpu().numpy())


class Evaluator(Settings, Callback):
    def __setattr__(self, name: str, value: Any) -> None:
        """Lightning hands each callback its logging functions, which frozen settings would refuse."""
        (object.__setattr__ if name in ("log", "log_dict") else Settings.__setattr__)(self, name, value)

    def check(self) -> None:
        """Fail now, before any training, if something is missing."""


class _Measuring(Evaluator):
    _metrics: dict[tuple[str, str], ConfidenceMetric]

    @abstractmethod
    def measures(self) -> dict[str, Callable[[np.ndarray, np.ndarray], Any]]: ...

    def on_test_start(self, trainer: Trainer, pl_module: Any) -> None:
        measures = self.measures().items()
        self._metrics = {(score, name): ConfidenceMetric(one) for score in pl_module.scores for name, one in measures}

    def on_test_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, *_: Any, **__: Any) -> None:
        for (score, _name), metric in self._metrics.items():
            metric.update(*outputs[score])

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        for (score, name), metric in self._metrics.items():
            results = pl_module.results["confidence"][score]
            try:
                results[name] = metric.compute()
            except metrics.Undefined as reason:
                results[name] = None
                results.setdefault("undefined", {})[name] = str(reason)


class Metrics(_Measuring):
    names: list[str]

    @field_validator("names")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        if unknown := set(names) - set(metrics.MEASURES):
            raise ValueError(f"{', '.join(sorted(unknown))} is not among {', '.join(metrics.MEASURES)}")
        return names

    def measures(self) -> dict[str, Callable[[np.ndarray, np.ndarray], Any]]:
        return {name: metrics.MEASURES[name] for name in self.names}


class Reliability(_Measuring):
    """The diagram's bins and the ECE, from one binning."""

    bins: Count = 10
    equal_mass: bool = False

    def measures(self) -> dict[str, Callable[[np.ndarray, np.ndarray], Any]]:
        return {
            "ece": partial(metrics.ece, bins=self.bins, equal_mass=self.equal_mass),
            "reliability": lambda c, y: [
                one._asdict() for one in metrics.reliability(c, y, self.bins, self.equal_mass)
            ],
        }


class Routing(Evaluator):
    """This run's half of Table 3, against the finished run in the folder `partner`."""

    partner: str

    def check(self) -> None:
        routing.require_classifier(Run.open(Path(self.partner).expanduser()))

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        scores = routing.rival_scores(pl_module.predictions, Model.load(Run.open(Path(self.partner).expanduser())))
        scores.to_parquet(pl_module.folder / "routing.parquet")
        pl_module.results["routing"] = {"thresholds": routing.THRESHOLDS} | routing.shares(scores)
