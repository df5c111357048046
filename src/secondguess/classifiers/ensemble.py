"""Networks of one architecture that differ in their seeds, as one classifier."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import save

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.network import Architecture
from secondguess.data.batches import Examples
from secondguess.data.tokens import Tokenizer
from secondguess.errors import SecondguessError


class Ensemble(Architecture, Classifier):
    """It has no `fit` of its own: an executor trains its members, on its `examples`."""

    role = "ensemble"

    _networks: list[Any]

    @abstractmethod
    def prepare(self, tokenizer: Tokenizer, texts: Sequence[str], targets: Sequence[str]) -> None:
        """Learn from the training rows what every member shares, such as a vocabulary."""

    @abstractmethod
    def examples(self, texts: Sequence[str], targets: Sequence[str]) -> Examples:
        """The integer columns that a member trains on. Rows of an unknown class are left out."""

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """The arguments of `build`."""

    @property
    def networks(self) -> list[Any]:
        return self._networks

    @property
    def device(self) -> torch.device:
        return next(self._networks[0].parameters()).device

    def with_networks(self, networks: Sequence[Any]) -> Self:
        copy = self.model_copy()
        copy._networks = list(networks)
        return copy

    def use_device(self, device: str) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise SecondguessError("No GPU is visible. Use the device cpu.")
        self._networks = [network.to(device) for network in self._networks]

    def save_state(self, folder: Path) -> None:
        for index, network in enumerate(self._networks):
            (folder / f"member-{index}.safetensors").write_bytes(save(network.state_dict()))

    def load_state(self, folder: Path) -> None:
        paths = takewhile(Path.exists, (folder / f"member-{index}.safetensors" for index in count()))
        self._networks = [self.trained(path, **self.sizes()) for path in paths]


@contextmanager
def without_tf32() -> Iterator[None]:
    """With TF32's short mantissa, a text's result on a GPU would depend on its batch.

    The switch is global, so it is put back: what a process has scored must not change what it trains next.
    """
    before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before
