"""Networks of one architecture that differ in their seeds, as one classifier. Loading one does not import torch."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from safetensors.numpy import load_file

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.devices import usable
from secondguess.classifiers.outputs import class_numbers
from secondguess.data.batches import Examples
from secondguess.data.tokens import Tokenizer
from secondguess.store.component import Component

if TYPE_CHECKING:
    from secondguess.classifiers.network import Network


class Architecture(Component):
    """A network's shape and regularisation: all that is known before the data is."""

    libraries = ("torch", "regex")
    per_gpu: ClassVar[int] = 1  # the most members that train on one GPU at once

    @abstractmethod
    def build(self, **sizes: int) -> "Network":
        """A fresh network for the sizes that the data decides, such as `words`."""

    def for_training(self) -> Self:
        """A copy without the settings that the weights do not depend on."""
        return self

    def trained(self, weights: Mapping[str, Any], **sizes: int) -> "Network":
        """A network for inference, from its arrays or tensors by name."""
        return self.build(**sizes).frozen_with(weights)


class Ensemble(Architecture, Classifier):
    """It has no `fit` of its own: an executor trains its members, on its `examples`."""

    role = "ensemble"

    _weights: Sequence[dict[str, np.ndarray]] = ()  # of a loaded ensemble's members
    _networks: Sequence[Any] = ()

    @abstractmethod
    def prepare(self, tokenizer: Tokenizer, texts: Sequence[str], targets: Sequence[str]) -> None:
        """Learn from the training rows what every member shares, such as a vocabulary."""

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Each text's token ids."""

    def sizes(self) -> dict[str, int]:
        """The arguments of `build`."""
        return {"classes": len(self.labels)}

    def examples(self, texts: Sequence[str], targets: Sequence[str]) -> Examples:
        """The integer columns that a member trains on. Rows of an unknown class are left out."""
        classes = class_numbers(self.labels, targets)
        ids = self.encode([text for text, index in zip(texts, classes, strict=True) if index >= 0])
        return Examples({"ids": ids, "label": list(classes[classes >= 0, None])})

    @property
    def networks(self) -> list[Any]:
        """The members as torch networks. A loaded ensemble builds them when they are first needed."""
        if not self._networks:
            self._networks = [self.trained(weights, **self.sizes()) for weights in self._weights]
        return list(self._networks)

    def with_networks(self, networks: Sequence[Any]) -> Self:
        copy = self.model_copy()
        copy._networks = networks
        copy._weights = ()
        return copy

    def use_device(self, device: str) -> None:
        if usable(device) != "cpu" or self._networks:
            self._networks = [network.to(device) for network in self.networks]
            self._weights = ()

    def save_state(self, folder: Path) -> None:
        for index, network in enumerate(self.networks):
            network.save(folder / f"member-{index}.safetensors")

    def load_state(self, folder: Path) -> None:
        paths = takewhile(Path.exists, (folder / f"member-{index}.safetensors" for index in count()))
        self._weights = [load_file(path) for path in paths]
        self._networks = ()
