"""Lightning's test loop over a run's predictions. What gets measured is up to the callbacks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.utils.data import DataLoader

from secondguess.data.dataset import Dataset
from secondguess.evaluation.scores import ALONE, confidence_scores
from secondguess.training.fit import quiet_lightning

BATCH = 4096


class Evaluation(LightningModule):
    """A callback may write into `folder`, add to `results` for metrics.json, and add HTML `sections` to the report."""

    def __init__(
        self,
        predictions: pd.DataFrame,
        folder: Path,
        dataset: Dataset | None = None,
        fitted: Any = None,  # an `experiment.fit.Fitted`, which this layer cannot import
        sections: list[str] | None = None,
    ) -> None:
        super().__init__()
        self.predictions = predictions
        self.folder = folder
        self.dataset = dataset
        self.fitted = fitted
        self.sections: list[str] = [] if sections is None else sections
        self.scores = {name: score.rated() for name, score in confidence_scores(predictions).items()}
        self.results: dict[str, Any] = {"accuracy": float(predictions["correct"].mean())}
        for name, score in self.scores.items():
            self.record(name, {"rows": len(score.correct), "accuracy": float(score.correct.mean())})

    def record(self, score: str, values: dict[str, Any]) -> None:
        section = self.results.setdefault("alone" if score.startswith(ALONE) else "confidence", {})
        entry = section.setdefault(score.removeprefix(ALONE), {})
        undefined = entry.get("undefined", {}) | values.get("undefined", {})  # Several callbacks may give reasons.
        entry |= values
        if undefined:
            entry["undefined"] = undefined

    def test_dataloader(self) -> DataLoader:
        parts: Any = [slice(start, start + BATCH) for start in range(0, len(self.predictions), BATCH)]
        return DataLoader(parts, batch_size=None)

    def test_step(self, part: slice) -> dict[str, tuple[Tensor, Tensor]]:
        return {name: (torch.tensor(c[part]), torch.tensor(y[part])) for name, (c, y, _) in self.scores.items()}


def evaluate(predictions: pd.DataFrame, callbacks: Sequence[Callback], folder: Path, **context: Any) -> dict[str, Any]:
    """On one device, since DDP would pad the split with repeated rows."""
    evaluation = Evaluation(predictions, folder, **context)
    with quiet_lightning():
        Trainer(
            accelerator="cpu",
            devices=1,
            plugins=[LightningEnvironment()],
            callbacks=list(callbacks),
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            inference_mode=False,
        ).test(evaluation, verbose=False)
    return evaluation.results
