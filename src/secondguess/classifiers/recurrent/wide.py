"""Dropout passes over many texts at once, a position at a time.

All texts share a pass's masks at a position, so the dropped columns can be left out of both products, and a word
that several texts have there is projected once. The fused kernel can do neither. `bench_dropout.py` measures
what that saves as `speedup.best_plain`.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from secondguess.classifiers.recurrent.blocks import AVX512, lstm_blocks, lstm_step, split
from secondguess.classifiers.recurrent.cells import Lstm
from secondguess.classifiers.recurrent.passes import Pass


class Position(NamedTuple):
    vectors: np.ndarray  # [E + 2, U], the distinct words at this position; then a row of ones and one of zeros
    which: np.ndarray  # [n], for each text that is long enough, the index of its word among those


def positions(embedding: Tensor, batch: Tensor, lengths: Tensor) -> list[Position]:
    """`batch` [T, B] must have its longest text first."""
    table, ends, found = embedding.numpy(), lengths.numpy(), []
    for index, ids in enumerate(batch.numpy()):
        words, which = np.unique(ids[ends > index], return_inverse=True)
        vectors = np.empty((table.shape[1] + 2, len(words)), table.dtype)
        vectors[:-2], vectors[-2], vectors[-1] = table[words].T, 1, 0
        found.append(Position(vectors, which))
    return found


def word_scores(samples: Sequence[Pass], side: int, columns: Sequence[Position], texts: int) -> Tensor:
    """Direction `side`'s part of the class scores at each word: [F, T, B, C], and zero on padding."""
    weights = _output_weights(samples, side)
    scores = np.zeros((len(samples), len(columns), texts, weights.shape[2]), weights.dtype)
    for index, states in _states(samples, side, columns):
        np.matmul(states, weights, out=scores[:, index, : states.shape[1]])
    return torch.from_numpy(scores)


def final_scores(samples: Sequence[Pass], side: int, columns: Sequence[Position], texts: int) -> Tensor:
    """Direction `side`'s part of the whole texts' class scores: [F, B, C]."""
    weights = _output_weights(samples, side)
    final = np.zeros((len(samples), texts, weights.shape[1]), weights.dtype)
    for _, states in _states(samples, side, columns):
        final[:, : states.shape[1]] = states
    return torch.from_numpy(final @ weights)


def _output_weights(samples: Sequence[Pass], side: int) -> np.ndarray:
    return torch.stack([sample.output_weight(side) for sample in samples]).numpy()  # [F, H, C]


def _kept_inputs(samples: Sequence[Pass], side: int, length: int) -> list[np.ndarray]:
    """For each position, the rows of `Position.vectors` that each pass keeps, [F, K]. The zero row pads to K."""
    kept = np.stack([one.kept(length) & one.masks[side].inputs.bool().numpy() for one in samples], axis=1)
    kept = np.pad(kept, ((0, 0), (0, 0), (0, 1)), constant_values=True)  # [T, F, E + 1]: the ones carry the bias.
    rows = np.sort(np.where(kept, np.arange(kept.shape[2]), kept.shape[2]))
    return [one[:, :count] for one, count in zip(rows, kept.sum(2).max(1), strict=True)]


def _states(samples: Sequence[Pass], side: int, columns: Sequence[Position]) -> Iterator[tuple[int, np.ndarray]]:
    """Each position in reading order, and the states [F, n, H] of the texts that have a word there."""
    network, passes = samples[0].network, len(samples)
    design, direction = network.design, network.recurrent.directions[side]
    cell, size, lstm = direction.cell, design.hidden_size, type(direction.cell) is Lstm
    bias = direction.b_ih + direction.b_hh if lstm else direction.b_ih
    scale = 1 / ((1 - design.dropout) * (1 - design.input_dropout))
    inputs = torch.vstack([scale * direction.w_ih.T, bias, torch.zeros_like(bias)])  # [E + 2, gates * H]
    kept_inputs = _kept_inputs(samples, side, len(columns))

    hidden, units = direction.w_hh.T, None
    if design.recurrent_dropout:
        masks = torch.stack([sample.masks[side].hidden for sample in samples])  # [F, H]
        masks, units = masks.topk(int(masks.count_nonzero(1).max()))  # [F, K]; masks of 0 pad to K
        hidden = hidden[units] * masks[..., None]
    arranged = (lstm_blocks if AVX512 else sigmoid_weights) if lstm else partial(split, hidden_size=size)
    w_ih, w_hh = (_Buffer.copy_of(arranged(one.numpy())) for one in (inputs, hidden))
    (blocks, _, width), largest = w_ih.shape, passes * len(columns[0].which) * len(bias)
    kept_weights, product, summed = _Buffer(passes * w_ih.size), _Buffer(largest), _Buffer(largest)

    state = [np.zeros((passes, 0, size), w_ih.dtype) for _ in range(cell.states)]  # each [F, n, H]
    if lstm and AVX512:
        state[1] = split(state[1], size)
    for index in range(len(columns))[:: -1 if direction.backwards else 1]:
        (vectors, which), rows = columns[index], kept_inputs[index]
        texts = len(which)
        state = [_resized(part, texts) for part in state]  # Forwards texts end; backwards they begin, from zero.
        h = state[0][:, None]
        if units is not None:
            h = torch.from_numpy(h).gather(3, units[:, None, None].expand(-1, 1, texts, -1)).numpy()
        x = vectors.take(rows, 0).swapaxes(1, 2)[:, None]  # [F, 1, U, K]
        # With any mode but "raise", `take` writes straight into its `out`.
        w = w_ih.take(rows, 1, kept_weights.shaped(blocks, *rows.shape, width), "clip").swapaxes(0, 1)
        if lstm:
            projected = np.matmul(x, w, out=product.shaped(passes, blocks, x.shape[2], width))
            gates = projected.take(which, 2, summed.shaped(passes, blocks, texts, width), "clip")
            if AVX512:
                gates += np.matmul(h, w_hh, out=product.shaped(*gates.shape))
                lstm_step(gates, state[1], split(state[0], size))
            else:
                sigmoid_step(*map(torch.from_numpy, (gates[:, 0], h[:, 0], w_hh[..., 0, :, :], *state)))
        else:
            input_side = _product(x, w, size).index_select(1, torch.from_numpy(which)).flatten(0, 1)
            hidden_side = _product(h, w_hh, size).add_(direction.b_hh).flatten(0, 1)
            before = tuple(torch.from_numpy(part).flatten(0, 1) for part in state)
            state = [part.numpy().reshape(passes, texts, size) for part in cell.step(input_side, hidden_side, before)]
        yield index, state[0]


class _Buffer:
    """Memory that every step reuses, so that it stays in the cache. torch aligns it to a cache line; NumPy does not."""

    def __init__(self, size: int) -> None:
        self.memory = torch.empty(size, dtype=torch.float32).numpy()

    def shaped(self, *shape: int) -> np.ndarray:
        return np.ndarray(shape, np.float32, self.memory)

    @classmethod
    def copy_of(cls, array: np.ndarray) -> np.ndarray:
        copy = cls(array.size).shaped(*array.shape)
        copy[...] = array
        return copy


def _resized(state: np.ndarray, texts: int) -> np.ndarray:
    """[..., n, w] to [..., texts, w]"""
    if state.shape[-2] >= texts:
        return np.ascontiguousarray(state[..., :texts, :])
    wider = np.zeros((*state.shape[:-2], texts, state.shape[-1]), state.dtype)
    wider[..., : state.shape[-2], :] = state
    return wider


def _product(x: np.ndarray, blocks: np.ndarray, hidden_size: int) -> Tensor:
    """[F, 1, n, K] times blocks, joined again as [F, n, gates * H]."""
    result = np.empty((len(x), x.shape[2], blocks.shape[-3] * blocks.shape[-1]), x.dtype)
    np.matmul(x, blocks, out=split(result, hidden_size))
    return torch.from_numpy(result)


def sigmoid_weights(matrix: np.ndarray) -> np.ndarray:
    """An LSTM's [..., K, 4 H] as one block. tanh(x) = 2σ(2x) − 1, so the candidate's columns are doubled."""
    return matrix[..., None, :, :] * np.array([1, 1, 2, 1], np.float32).repeat(matrix.shape[-1] // 4)


def sigmoid_step(gates: Tensor, h: Tensor, w_hh: Tensor, output: Tensor, memory: Tensor) -> None:
    """Add h W_hh to `gates` [F, n, 4 H], fill `output`, and advance `memory`, which holds twice the cell's state.

    Without AVX-512, NumPy's tanh is slow and narrow blocks gain nothing, so this form is the faster one.
    Keep torch to one thread, as several would compete with those of NumPy's products.
    """
    gates.baddbmm_(h, w_hh.expand(len(h), -1, -1))
    input_gate, forget_gate, candidate, output_gate = gates.sigmoid_().chunk(4, dim=2)
    memory.mul_(forget_gate).addcmul_(input_gate, candidate.sub_(0.5), value=4)
    torch.addcmul(output.new_zeros(()), torch.sigmoid(memory, out=output).sub_(0.5), output_gate, value=2, out=output)
