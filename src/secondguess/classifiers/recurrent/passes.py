"""A dropout pass is one sample of the network: its masks follow from a seed, and serve every text."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from secondguess.classifiers.recurrent.cells import Lstm
from secondguess.classifiers.recurrent.network import ClassifierNetwork, Direction
from secondguess.classifiers.recurrent.stack import by_gate, lstm_step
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
            # Leaving columns out beats multiplying by 0, but a GPU would have to be waited for to count them.
            if x.is_cpu and self.network.design.input_dropout and masks.inputs.any():
                width = 16 * math.ceil(int(masks.inputs.count_nonzero()) / 16)  # Passes then share a compiled kernel.
                kept = masks.inputs.argsort(descending=True, stable=True)[:width]
                read = read.gather(2, kept.expand(*read.shape[:2], -1))
                w_ih = w_ih[:, kept]
            output_weight = self.output_weight(side)
            weights = (w_ih, direction.w_hh * masks.hidden, direction.b_ih, direction.b_hh)
            states = direction.cell.sweep(read, *(weight.to(x.dtype) for weight in weights))
            swept.append(Sweep(direction, states.to(output_weight.dtype), output_weight))
        return swept


class Position(NamedTuple):
    vectors: np.ndarray  # [E + 2, U], the distinct words at this position; then a row of ones and one of zeros
    which: np.ndarray  # [n], for each text that is long enough, the index of its word among those


def by_position(embedding: Tensor, batch: Tensor, lengths: Tensor) -> list[Position]:
    """`batch` [T, B] must have its longest text first."""
    table = embedding.numpy()
    found = []
    for index, ids in enumerate(batch.numpy()):
        words, which = np.unique(ids[lengths.numpy() > index], return_inverse=True)
        vectors = np.zeros((table.shape[1] + 2, len(words)), table.dtype)
        vectors[:-2] = table[words].T
        vectors[-2] = 1
        found.append(Position(vectors, which))
    return found


class WidePasses:
    """One direction of a network under F passes, over many texts at once, a position at a time.

    All texts share a pass's masks at a position, so the dropped columns can be left out of both products, and a word
    that several texts have there is projected once. The fused kernel can do neither. `bench_dropout.py` measures
    what that saves as `speedup.best_plain`. An LSTM's weights come in G = 4 blocks, and any other's in one.
    """

    def __init__(self, samples: Sequence[Pass], side: int) -> None:
        design = samples[0].network.design
        self.samples = samples
        self.side = side
        self.direction = samples[0].network.recurrent.directions[side]
        self.is_lstm = type(self.direction.cell) is Lstm
        self.w_out = torch.stack([sample.output_weight(side) for sample in samples]).numpy()  # [F, H, C]

        bias = self.direction.b_ih + self.direction.b_hh if self.is_lstm else self.direction.b_ih
        scale = 1 / ((1 - design.dropout) * (1 - design.input_dropout))
        w_ih = torch.vstack([scale * self.direction.w_ih.T, bias, torch.zeros_like(bias)])
        self.w_ih = self._blocks(w_ih)  # [G, E + 2, gates * H / G]

        w_hh = self.direction.w_hh.T
        self.units = None  # [F, K], those that each pass's recurrent dropout keeps
        if design.recurrent_dropout:
            masks = torch.stack([sample.masks[side].hidden for sample in samples])  # [F, H]
            masks, self.units = masks.topk(int(masks.count_nonzero(1).max()))  # Masks of 0 pad to K.
            w_hh = w_hh[self.units] * masks[..., None]
        self.w_hh = self._blocks(w_hh)

    def word_scores(self, columns: Sequence[Position], texts: int) -> Tensor:
        """Its part of the class scores at each word: [F, T, B, C], and zero on padding."""
        passes, _, classes = self.w_out.shape
        scores = np.zeros((passes, len(columns), texts, classes), np.float32)
        for index, states in self._states(columns, texts):
            np.matmul(states, self.w_out, out=scores[:, index, : states.shape[1]])
        return torch.from_numpy(scores)

    def final_scores(self, columns: Sequence[Position], texts: int) -> Tensor:
        """Its part of the whole texts' class scores: [F, B, C]."""
        passes, size, _ = self.w_out.shape
        final = np.zeros((passes, texts, size), np.float32)
        for _, states in self._states(columns, texts):
            final[:, : states.shape[1]] = states
        return torch.from_numpy(final @ self.w_out)

    def _states(self, columns: Sequence[Position], texts: int) -> Iterator[tuple[int, np.ndarray]]:
        """Each position in reading order, and the states [F, n, H] of the texts that have a word there."""
        passes, size, _ = self.w_out.shape
        all_states = np.zeros((self.direction.cell.states, passes, texts, size), np.float32)
        kept_inputs = self._kept_inputs(len(columns))
        order = range(len(columns))
        for index in reversed(order) if self.direction.backwards else order:
            vectors, which = columns[index]
            state = all_states[:, :, : len(which)]  # Forwards texts end; backwards they begin, from zero.
            x = vectors.take(kept_inputs[index], 0).mT[:, None]  # [F, 1, U, K]
            w_ih = self.w_ih.take(kept_inputs[index], 1).swapaxes(0, 1)  # [F, G, K, gates * H / G]
            input_side = (x @ w_ih).take(which, 2)  # [F, G, n, gates * H / G]
            hidden_side = self._kept_units(state[0])[:, None] @ self.w_hh
            self._step(input_side, hidden_side, state)
            yield index, state[0]

    def _step(self, input_side: np.ndarray, hidden_side: np.ndarray, state: np.ndarray) -> None:
        """Advance `state` [parts, F, n, H] in place."""
        if self.is_lstm:
            input_side += hidden_side
            lstm_step(input_side, memory=state[1], output=state[0])
            return
        hidden_side += self.direction.b_hh.numpy()
        after = self.direction.cell.step(_rows(input_side), _rows(hidden_side), tuple(map(_rows, state)))
        for part, values in zip(state, after, strict=True):
            part[...] = values.numpy().reshape(part.shape)

    def _kept_inputs(self, length: int) -> list[np.ndarray]:
        """For each position, the rows of `Position.vectors` that each pass keeps, [F, K]. The zero row pads to K."""
        by_pass = [sample.kept(length) & sample.masks[self.side].inputs.bool().numpy() for sample in self.samples]
        kept = np.stack(by_pass, axis=1)  # [T, F, E]
        kept = np.pad(kept, ((0, 0), (0, 0), (0, 1)), constant_values=True)  # The ones carry the bias.
        zero_row = kept.shape[2]
        rows = np.sort(np.where(kept, np.arange(zero_row), zero_row))
        return [rows[index, :, :count] for index, count in enumerate(kept.sum(2).max(1))]

    def _kept_units(self, h: np.ndarray) -> np.ndarray:
        """[F, n, H] to [F, n, K]"""
        if self.units is None:
            return h
        return torch.from_numpy(h).gather(2, self.units[:, None].expand(-1, h.shape[1], -1)).numpy()

    def _blocks(self, weights: Tensor) -> np.ndarray:
        """[..., K, gates * H] to [..., G, K, gates * H / G]"""
        return by_gate(weights.numpy()) if self.is_lstm else weights.unsqueeze(-3).contiguous().numpy()


def _rows(array: np.ndarray) -> Tensor:
    """[F, ..., n, D] to [F * n, D]"""
    return torch.from_numpy(array).flatten(0, -2)
