"""The unit of work: one member, described by all that determines its weights."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat
from safetensors.numpy import load_file

from secondguess.classifiers.ensemble import Architecture
from secondguess.data.batches import Examples
from secondguess.errors import SecondguessError
from secondguess.store.cache import Cache, Entry
from secondguess.store.component import Count, Positive, Rate, Settings
from secondguess.store.files import checksum, digest

if TYPE_CHECKING:  # A run that trains no network does without torch.
    from secondguess.classifiers.network import Network

RETRY = "Run the same command again: finished members are kept, and the others resume."
WEIGHTS = "weights.safetensors"
HISTORY = "history.json"


class TrainerConfig(Settings):
    """How a member is trained: the `trainer` group, whose default.yaml explains each key."""

    max_epochs: Annotated[int, Field(ge=1, le=100_000)]
    patience: Count | None
    monitor: Literal["accuracy", "loss"]
    batch_size: Count | None
    largest_batch: Count = 256
    learning_rate: Positive
    warmup: Rate = 0.0
    anneal: bool
    weight_decay: NonNegativeFloat
    clip: Positive | None
    precision: Literal["float32", "bfloat16", "auto"] = "float32"
    accelerator: Literal["auto", "cpu", "cuda"]
    threads: Annotated[int, Field(ge=1, le=1024)]
    processes: Annotated[int, Field(ge=1, le=256)]

    def device(self) -> str:
        """Where the members train."""
        import torch

        if self.accelerator == "auto":
            return "cuda" if torch.cuda.is_available() else "cpu"
        return self.accelerator

    def scoring_device(self) -> str:
        """Members from a cluster's GPUs may be scored without one. Any part that can use one has imported torch."""
        torch = sys.modules.get("torch")
        return self.device() if torch and torch.cuda.is_available() else "cpu"

    def chosen_precision(self) -> str:
        """Without instructions for it, bfloat16 is several times slower."""
        import torch

        if self.precision != "auto":
            return self.precision
        return "bfloat16" if self.device() == "cpu" and torch.cpu._is_avx512_bf16_supported() else "float32"

    def check_processor(self) -> None:
        """Call it on the machine that trains. An LSTM would crash there."""
        import torch

        through_onednn = self.device() == "cpu" and torch.backends.mkldnn.is_available()
        if self.precision == "bfloat16" and through_onednn and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
            raise SecondguessError("trainer.precision=bfloat16: this CPU cannot train in it. Use auto or float32.")

    def rows_per_batch(self, rows: int) -> int:
        size = self.batch_size or int(np.clip(rows // 150, 8, self.largest_batch))
        return max(size, self.processes)

    def rate_factor(self, step: int, steps: int) -> float:
        """It rises over the warm-up and holds. When annealed, it falls to zero over the second half of the steps."""
        rising = (step + 1) / (self.warmup * steps) if self.warmup else 1.0
        falling = 2 * (1 - step / steps) if self.anneal else 1.0
        return min(1.0, rising, falling)


@dataclass(frozen=True)
class Job:
    name: str
    architecture: Architecture
    sizes: dict[str, int]
    trainer: TrainerConfig
    train: Examples
    dev: Examples
    seed: int
    cache: Cache
    vectors: Path | None = None  # a .npy file to start the embedding from
    purpose: Literal["run", "refit", "fold"] = "run"

    @cached_property
    def key(self) -> str:
        chosen = {"accelerator": self.trainer.device(), "precision": self.trainer.chosen_precision()}
        return digest(
            self.architecture.for_training().fingerprint(),
            self.sizes,
            self.trainer.model_dump() | chosen,
            self.train.checksum(),
            self.dev.checksum(),
            self.seed,
            self.vectors and checksum(self.vectors),
        )

    @property
    def entry(self) -> Entry:
        return self.cache.entry("members", self.key)

    def trained(self) -> "Network":
        return self.architecture.trained(load_file(self.entry.path / WEIGHTS), **self.sizes)
