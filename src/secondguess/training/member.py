"""One member as a Lightning module: its batches, its optimiser, and which epoch's weights it keeps."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn.functional import normalize
from torch.utils.data import DataLoader

from secondguess.classifiers.devices import room
from secondguess.classifiers.network import repeatable
from secondguess.data.batches import Batch, Examples, by_length, shuffled
from secondguess.errors import SecondguessError
from secondguess.seeds import derive, generator
from secondguess.store.files import write_json
from secondguess.training.job import HISTORY, WEIGHTS, Job


class MemberModule(LightningModule):
    """Each epoch has its own random seeds, so a member can resume without a saved generator state."""

    def __init__(self, job: Job, folder: Path) -> None:
        super().__init__()
        self.job = job
        self.folder = folder
        torch.manual_seed(job.seed)
        self.network = job.architecture.build(**job.sizes)
        if job.vectors:
            _start_from(self.network.get_parameter("embedding.weight").data, torch.from_numpy(np.load(job.vectors)))
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}
        self.train_losses: list[Tensor] = []
        self.dev_results: list[tuple[Tensor, Tensor]] = []

    def setup(self, stage: str) -> None:
        """Lightning calls this before it restores a checkpoint, and before DDP copies the first process's weights."""
        self.network.to(self.trainer.strategy.root_device).before_training(self.job.train, generator(self.job.seed))

    def epoch_batches(self) -> list[np.ndarray]:
        lengths = self.job.train.lengths
        size = self.job.trainer.rows_per_batch(len(lengths))
        return shuffled(lengths, size, generator(self.job.seed, self.current_epoch))

    def train_dataloader(self) -> DataLoader:
        shares = [rows[self.global_rank :: self.trainer.world_size] for rows in self.epoch_batches()]
        return self._loader(self.job.train, shares)

    def val_dataloader(self) -> DataLoader:
        """Every process scores all of dev: sharing it out would pad it with repeated rows."""
        share = max(1, room(self.network.device) // self.job.architecture.per_gpu)
        return self._loader(self.job.dev, by_length(self.job.dev.lengths, 4096 * share))

    def _loader(self, examples: Examples, batches: Any) -> DataLoader:
        """A generator of its own keeps it from drawing on dropout's. Pinned memory is copied without a wait."""
        pinned = self.network.device.type == "cuda"
        return DataLoader(batches, None, collate_fn=examples.batch, generator=torch.Generator(), pin_memory=pinned)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        config = self.job.trainer
        groups = self.network.parameter_groups()
        optimizer = torch.optim.AdamW(groups, config.learning_rate, weight_decay=config.weight_decay, fused=True)
        steps = config.max_epochs * len(self.epoch_batches())
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: config.rate_factor(step, steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.job.trainer.clip:  # Lightning's own clipping refuses a fused optimiser.
            torch.nn.utils.clip_grad_norm_(self.parameters(), self.job.trainer.clip)

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(derive(self.job.seed, self.current_epoch, self.global_rank))
        self.train_losses.clear()
        self.dev_results.clear()

    def training_step(self, batch: Batch) -> Tensor:
        """Nothing here reads a value, which would make the host wait for a GPU."""
        with repeatable(batch["ids"].device):  # DDP's processes start without some of its switches.
            loss = self.network.loss_and_correct(batch)[0].mean()
        self.train_losses.append(loss.detach())
        return loss

    def validation_step(self, batch: Batch) -> None:
        self.dev_results.append(self.network.loss_and_correct(batch))

    def on_train_epoch_end(self) -> None:
        loss, accuracy = (torch.cat(column).double().mean().item() for column in zip(*self.dev_results, strict=True))
        train_loss = torch.stack(self.train_losses).mean().item()
        self._require_finite(train_loss + loss)
        self.history.append(
            {"epoch": self.current_epoch + 1, "train_loss": train_loss, "dev_loss": loss, "dev_accuracy": accuracy}
        )
        patience = self.job.trainer.patience
        stale = self._epochs_since_best()
        if patience is None or stale == 0:
            self.best = {name: value.cpu().clone() for name, value in self.network.state_dict().items()}
        self.trainer.should_stop = self.trainer.strategy.broadcast(patience is not None and stale >= patience)
        if self.trainer.is_global_zero:
            write_json(self.folder / HISTORY, self.history)

    def on_train_end(self) -> None:
        if self.trainer.is_global_zero:
            self.network.load_state_dict(self.best)
            self.network.after_training(self.job.train, generator(self.job.seed))
            self.network.save(self.folder / WEIGHTS)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["member"] = (self.history, self.best)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best = checkpoint["member"]

    def _epochs_since_best(self) -> int:
        """Equal accuracies, which a small dev split often gives, are ranked by their loss."""
        if self.job.trainer.monitor == "accuracy":
            best = min(self.history, key=lambda row: (-row["dev_accuracy"], row["dev_loss"]))
        else:
            best = min(self.history, key=lambda row: row["dev_loss"])
        return len(self.history) - int(best["epoch"])

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise SecondguessError(
                f"The loss of {self.job.name} became {loss} in epoch {self.current_epoch + 1}. "
                "Lower trainer.learning_rate."
            )


def _start_from(embedding: Tensor, vectors: Tensor) -> None:
    """Copy in the rows that have a vector, all at one length: the usual one of the rows that have none.

    A vector's length mostly tells how frequent its word is, and would set how much dropout noise the word brings.
    """
    known = vectors.any(1)
    embedding[known] = normalize(vectors[known]) * embedding.square().sum(1).mean().sqrt()
