"""What training asks of a model."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from safetensors.torch import load_file
from torch import Tensor, nn

from secondguess.data.batches import Batch
from secondguess.data.dataset import Task
from secondguess.store.component import Component, Count, Positive, Rate


class Network(nn.Module):
    embedding: nn.Embedding

    @abstractmethod
    def assess(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each example's loss [B], and whether the network got it right [B]."""


class Architecture(Component):
    """A network's shape and regularisation: all that is known before the data is."""

    task: ClassVar[Task]
    inference_only: ClassVar[tuple[str, ...]] = ()

    embedding_size: Count = 128
    embedding_scale: Positive = 0.3
    hidden_size: Count = 128
    dropout: Rate = 0.3
    word_dropout: Rate = 0.05

    @abstractmethod
    def build(self, **sizes: int) -> Network:
        """A fresh network for the sizes that the data decides, such as `words`."""

    def describe_training(self) -> dict[str, Any]:
        """The settings that the weights depend on."""
        return {name: value for name, value in self.describe().items() if name not in self.inference_only}

    def trained(self, weights: Path, **sizes: int) -> Network:
        """A network for inference: dropout is off, and no weight asks for a gradient."""
        network = self.build(**sizes)
        network.load_state_dict(load_file(weights))
        return network.eval().requires_grad_(False)
