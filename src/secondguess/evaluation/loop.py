"""Lightning's test loop over a run's predictions, with callbacks that feed torchmetrics metrics."""

from collections.abc import Sequence
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.utils.data import DataLoader
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from secondguess.evaluation import metrics
from secondguess.evaluation.callbacks import Evaluation, Measures, Measuring
from secondguess.training.fit import quiet_lightning

BATCH = 4096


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


class _Scores(LightningModule):
    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__()
        self.evaluation = evaluation

    def test_dataloader(self) -> DataLoader:
        parts: Any = [slice(start, start + BATCH) for start in range(0, len(self.evaluation.predictions), BATCH)]
        return DataLoader(parts, batch_size=None)

    def test_step(self, part: slice) -> dict[str, tuple[Tensor, Tensor]]:
        scores = self.evaluation.scores.items()
        return {name: (torch.tensor(c[part]), torch.tensor(y[part])) for name, (c, y, _) in scores}


class _Gathering(Callback):
    def __init__(self, measures: Measures, evaluation: Evaluation) -> None:
        scores = evaluation.scores.items()
        self.metrics = {name: ConfidenceMetric(measures, score.probability) for name, score in scores}

    def on_test_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, *_: Any, **__: Any) -> None:
        for name, metric in self.metrics.items():
            metric.update(*outputs[name])

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        for name, metric in self.metrics.items():
            pl_module.evaluation.record(name, metric.compute())


def run_in_lightning(evaluation: Evaluation, evaluators: Sequence[Measuring]) -> None:
    """On one device, since DDP would pad the split with repeated rows."""
    callbacks: list[Callback] = [_Gathering(evaluator.measures(), evaluation) for evaluator in evaluators]
    with quiet_lightning():
        Trainer(
            accelerator="cpu",
            devices=1,
            plugins=[LightningEnvironment()],
            callbacks=callbacks,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            inference_mode=False,
        ).test(_Scores(evaluation), verbose=False)
