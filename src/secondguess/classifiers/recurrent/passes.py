"""A dropout pass is one sample of the network: its masks follow from a seed, and serve every text."""

import math
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from secondguess.classifiers.recurrent.layers import Direction
from secondguess.classifiers.recurrent.network import ClassifierNetwork
from secondguess.errors import SecondguessError
from secondguess.seeds import generator

BLOCK = 64  # positions whose embedding masks are drawn together
_COLUMNS, _POSITIONS = range(2)


@lru_cache(maxsize=4096)
def _kept_by_position(seed: int, block: int, size: int, rate: float) -> np.ndarray:
    return generator(seed, _POSITIONS, block).random((BLOCK, size), dtype=np.float32) >= rate


class Sweep(NamedTuple):
    direction: Direction
    states: Tensor  # [T, B, H], in reading order
    output_weight: Tensor  # [H, C], this direction's part of the output layer


class Masks(NamedTuple):
    """On the columns of one direction's weights: 0 where dropped, else 1 / (1 - rate)."""

    inputs: Tensor  # [E], for W_ih
    hidden: Tensor  # [H], for W_hh
    output: Tensor  # [H], for its part of the output layer


class Pass:
    def __init__(self, network: ClassifierNetwork, seed: int) -> None:
        self.network = network
        self.seed = seed
        design = network.design
        random = generator(seed, _COLUMNS)

        def mask(size: int, rate: float) -> Tensor:
            return torch.from_numpy((random.random(size) >= rate) / (1 - rate)).float().to(network.embedding.weight)

        self.masks = [
            Masks(
                inputs=mask(design.embedding_size, design.input_dropout),
                hidden=mask(design.hidden_size, design.recurrent_dropout),
                output=mask(design.hidden_size, design.output_dropout),
            )
            for _ in network.recurrent
        ]

    def kept(self, positions: int) -> np.ndarray:
        """Which entries of the word vectors survive, [positions, E]. They do not depend on how long the text is."""
        design = self.network.design
        blocks = range(math.ceil(positions / BLOCK))
        kept = [_kept_by_position(self.seed, block, design.embedding_size, design.dropout) for block in blocks]
        return np.concatenate(kept)[:positions]

    def embedding_mask(self, positions: int) -> Tensor:
        """[positions, E]"""
        kept = torch.from_numpy(self.kept(positions).astype(np.float32))
        return kept.to(self.network.embedding.weight) / (1 - self.network.design.dropout)

    def masked(self, x: Tensor, indices: Tensor | None = None) -> Tensor:
        """The word vectors `x` [T, B, E] after dropout. `indices` [T, B] gives their positions, if not 0 to T - 1."""
        if indices is None:
            return x * self.embedding_mask(len(x))[:, None].to(x.dtype)
        return x * self.embedding_mask(int(indices.max()) + 1)[indices].to(x.dtype)

    def scores(self, ids: Tensor, indices: Tensor | None = None) -> Tensor:
        """[T, B] to [B, C] by the plain path: the network's own `forward`, with masks around its recurrent layer."""
        shared = (self.network.design, *self.network.parameters(), *self.network.buffers())
        thinned = deepcopy(self.network, {id(part): part for part in shared})
        called = []

        def forward(direction: Direction, masks: Masks, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
            called.append(direction)
            x = self.masked(x, indices) * masks.inputs
            return type(direction).forward(direction, x, *args, **kwargs) * masks.output

        for direction, masks in zip(thinned.recurrent.directions, self.masks, strict=True):
            direction.w_hh = nn.Parameter(direction.w_hh * masks.hidden, requires_grad=False)
            direction.forward = partial(forward, direction, masks)  # type: ignore[method-assign]
        scores = thinned(ids.T)
        if not called:
            raise SecondguessError(
                "This network's forward skips its recurrent layer, and so its dropout. Set mc.passes=0."
            )
        return scores

    def output_weight(self, side: int) -> Tensor:
        """The masked part of the output layer that reads direction `side`, [H, C]."""
        return (self.network.output.weight.chunk(len(self.masks), dim=1)[side] * self.masks[side].output).T

    def sweeps(self, x: Tensor, lengths: Tensor) -> list[Sweep]:
        """One for each direction. `x` [T, B, E] is already masked, and its type sets the recurrence's precision."""
        swept = []
        for side, direction in enumerate(self.network.recurrent.directions):
            masks = self.masks[side]
            read = direction.orient(x, lengths)
            w_ih = direction.w_ih * masks.inputs
            if self.network.design.input_dropout and masks.inputs.any():  # Leaving columns out beats multiplying by 0.
                width = 16 * math.ceil(int(masks.inputs.count_nonzero()) / 16)  # Passes then share a compiled kernel.
                kept = masks.inputs.argsort(descending=True, stable=True)[:width]
                read = read.gather(2, kept.expand(*read.shape[:2], -1))
                w_ih = w_ih[:, kept]
            output_weight = self.output_weight(side)
            weights = (w_ih, direction.w_hh * masks.hidden, direction.b_ih, direction.b_hh)
            states = direction.cell.sweep(read, *(weight.to(x.dtype) for weight in weights))
            swept.append(Sweep(direction, states.to(output_weight.dtype), output_weight))
        return swept
