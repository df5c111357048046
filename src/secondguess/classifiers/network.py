"""What training and scoring ask of a torch network."""

import os
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, normalize

from secondguess.classifiers.devices import room
from secondguess.data.batches import Batch, Examples, by_length, in_order, pad
from secondguess.data.tokens import PAD
from secondguess.errors import SecondguessError


class Network(nn.Module):
    cpu_tokens: ClassVar[int] = 4096  # in a batch, when scoring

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

    @property
    def tokens_per_batch(self) -> int:
        return self.cpu_tokens * room(self.device)

    def inherits(self, method: str, parent: type) -> bool:
        """Whether this network's `method` is still that of `parent`."""
        return getattr(getattr(self, method), "__func__", None) is getattr(parent, method)

    @torch.no_grad()
    def require_ignoring_padding(self, ids: np.ndarray) -> None:
        """Otherwise a text's answer would depend on its batch, and a certificate would not hold for other batches."""
        alone = pad([ids], self.device)
        padded = nn.functional.pad(alone, (0, 8), value=PAD)
        if not torch.allclose(self(alone), self(padded), rtol=1e-3, atol=1e-3):
            raise SecondguessError(
                f"{type(self).__name__}'s scores for a text change when it is padded, so they would depend on its "
                f"batch. Its forward must ignore the id {PAD}."
            )

    def batched(self, compute: Callable[[Tensor], Tensor], ids: Sequence[np.ndarray]) -> Tensor:
        """`compute` on padded batches [B, T] of similar length. The results are on the CPU, in the order of `ids`."""
        batches = by_length([len(row) for row in ids], self.tokens_per_batch)
        return in_order(batches, (compute(pad([ids[row] for row in rows], self.device)) for rows in batches))

    @torch.no_grad()
    def infer(self, compute: Callable[[Tensor], Tensor], ids: Sequence[np.ndarray]) -> np.ndarray:
        """`batched`, without gradients and as a float64 array."""
        with repeatable(self.device):
            return self.batched(compute, ids).double().numpy()


class CosineLayer(nn.Module):
    """A class's score is `scale` times the cosine between the input and the class's vector."""

    def __init__(self, features: int, classes: int, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.weight = nn.Parameter(torch.randn(classes, features))

    def forward(self, vectors: Tensor) -> Tensor:
        return linear(self.scale * normalize(vectors), normalize(self.weight))


_SWITCHES = threading.RLock()


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """On a GPU, choose deterministic kernels, and no TF32, under which a text's result would depend on its batch.

    The switches are global, so threads take turns, and they are put back for the rest of the program.
    """
    if device.type != "cuda":
        yield
        return
    cudnn: Any = torch.backends.cudnn
    # Reading torch's older switch, allow_tf32, fails once anything has set the newer one.
    off: str | bool
    if hasattr(cudnn, "fp32_precision"):
        owner, name, off = cudnn.rnn, "fp32_precision", "ieee"
    else:
        owner, name, off = cudnn, "allow_tf32", False
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    with _SWITCHES:
        before = getattr(owner, name)
        mode = torch.get_deterministic_debug_mode()
        setattr(owner, name, off)
        torch.set_deterministic_debug_mode(mode or "warn")  # A plugin's layer may have no deterministic kernel.
        try:
            with sdpa_kernel(SDPBackend.MATH):  # The fused kernels' backward pass adds in any order.
                yield
        finally:
            setattr(owner, name, before)
            torch.set_deterministic_debug_mode(mode)
