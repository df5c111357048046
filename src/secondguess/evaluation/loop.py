"""Lightning's test loop over a run's predictions. What gets measured is up to the callbacks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.utils.data import DataLoader

from secondguess.training.fit import quiet_lightning

RIVALS = ("ensemble", "consensus", "first_member", "mc_dropout", "length_normalised")


def confidence_scores(predictions: pd.DataFrame) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each way of scoring confidence in `predictions`, with the correctness that it is held to.

    Rows that a score skipped are left out.
    """
    columns = {"calibrated": "confidence", "baseline": "baseline"} | {n: n for n in RIVALS if n in predictions}
    scores = {}
    for name, column in columns.items():
        rows = predictions[predictions[column].notna()]
        correct = rows.get(f"{name}_correct", rows["correct"])
        scores[name] = rows[column].to_numpy(dtype=float), correct.to_numpy(dtype=float)
    return scores


class Evaluation(LightningModule):
    def __init__(self, predictions: pd.DataFrame, folder: Path) -> None:
        super().__init__()
        self.predictions = predictions
        self.folder = folder
        self.scores = confidence_scores(predictions)
        self.results: dict[str, Any] = {
            "accuracy": float(predictions["correct"].mean()),
            "confidence": {name: {"rows": len(y), "accuracy": float(y.mean())} for name, (_, y) in self.scores.items()},
        }

    def test_dataloader(self) -> DataLoader:
        parts: Any = [slice(start, start + 4096) for start in range(0, len(self.predictions), 4096)]
        return DataLoader(parts, batch_size=None)

    def test_step(self, part: slice) -> dict[str, tuple[Tensor, Tensor]]:
        return {name: (torch.tensor(c[part]), torch.tensor(y[part])) for name, (c, y) in self.scores.items()}


def evaluate(predictions: pd.DataFrame, callbacks: Sequence[Callback], folder: Path) -> dict[str, Any]:
    """On one device, since DDP would pad the split with repeated rows."""
    evaluation = Evaluation(predictions, folder)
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
