"""What training and scoring ask of a torch network."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn

from secondguess.data.batches import Batch, Examples, in_order, pad
from secondguess.data.lengths import by_length


class Network(nn.Module):
    tokens_per_batch: ClassVar[int] = 4096  # when scoring

    @abstractmethod
    def loss_and_correct(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each example's loss [B], and whether the network got it right [B]."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": self.parameters()}]

    def before_training(self, examples: Examples, random: np.random.Generator) -> None:
        """Initialise any weights that depend on the training examples."""

    def after_training(self, examples: Examples, random: np.random.Generator) -> None:
        """Register any buffers that follow from the final weights."""

    def save(self, path: Path) -> None:
        path.write_bytes(save({name: value.cpu().contiguous() for name, value in self.state_dict().items()}))

    def frozen_with(self, weights: Mapping[str, Any]) -> Self:
        """Take these weights, turn dropout off, and let no weight ask for a gradient."""
        self.load_state_dict({name: torch.as_tensor(value) for name, value in weights.items()}, assign=True)
        return self.eval().requires_grad_(False)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def batched(self, compute: Callable[[Tensor], Tensor], ids: Sequence[np.ndarray]) -> Tensor:
        """`compute` on padded batches [B, T] of similar length. The results are on the CPU, in the order of `ids`."""
        batches = by_length([len(row) for row in ids], self.tokens_per_batch)
        return in_order(batches, (compute(pad([ids[row] for row in rows], self.device)) for rows in batches))

    @torch.no_grad()
    def infer(self, compute: Callable[[Tensor], Tensor], ids: Sequence[np.ndarray]) -> np.ndarray:
        """`batched`, without gradients and as a float64 array."""
        with without_tf32():
            return self.batched(compute, ids).double().numpy()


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
