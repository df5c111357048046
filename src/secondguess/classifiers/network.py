"""What training asks of a network."""

from abc import abstractmethod
from pathlib import Path
from typing import Self

from safetensors.torch import load_file
from torch import Tensor, nn

from secondguess.data.batches import Batch
from secondguess.store.component import Component


class Network(nn.Module):
    @abstractmethod
    def assess(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each example's loss [B], and whether the network got it right [B]."""


class Architecture(Component):
    """A network's shape and regularisation: all that is known before the data is."""

    libraries = ("torch", "regex")

    @abstractmethod
    def build(self, **sizes: int) -> Network:
        """A fresh network for the sizes that the data decides, such as `words`."""

    def for_training(self) -> Self:
        """Without the settings that the weights do not depend on."""
        return self

    def trained(self, weights: Path, **sizes: int) -> Network:
        """A network for inference: dropout is off, and no weight asks for a gradient."""
        network = self.build(**sizes)
        network.load_state_dict(load_file(weights), assign=True)
        return network.eval().requires_grad_(False)
