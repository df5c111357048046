"""Dropout passes over many texts at once, a position at a time.

All texts share a pass's masks at a position, so the dropped columns can be left out of both products, and a word
that stands there in several texts is projected once. The fused kernel can do neither. On a CPU, `bench_dropout.py`
measures what that saves as `speedup.fused_kernel`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from secondguess.classifiers.recurrent.passes import Pass


class Position(NamedTuple):
    vectors: Tensor  # [E + 2, U], of the distinct words that stand there; then a row of ones and one of zeros
    which: Tensor  # [n], each text's among them, for the n texts that are long enough


def positions(embedding: Tensor, batch: Tensor, lengths: Tensor) -> list[Position]:
    """`batch` [T, B] must have its longest text first."""
    distinct = (ids[lengths > place].unique(return_inverse=True) for place, ids in enumerate(batch))
    tail = embedding.new_tensor([[1], [0]])
    return [Position(torch.cat([embedding[words].T, tail.expand(2, len(words))]), which) for words, which in distinct]


def word_scores(samples: Sequence[Pass], side: int, columns: Sequence[Position], texts: int) -> Tensor:
    """Direction `side`'s part of the class scores at each word: [F, T, B, C], and zero on padding."""
    weights = _output_weights(samples, side).mT.contiguous()  # [F, C, H]; with few classes, faster from the left
    scores = weights.new_zeros(len(columns), len(samples), weights.shape[1], texts)
    for place, states in _states(samples, side, columns):
        scores[place, :, :, : states.shape[1]] = torch.bmm(weights, states.mT)
    return scores.permute(1, 0, 3, 2)


def final_scores(samples: Sequence[Pass], side: int, columns: Sequence[Position], texts: int) -> Tensor:
    """Direction `side`'s part of the whole texts' class scores: [F, B, C]."""
    weights = _output_weights(samples, side)
    final = weights.new_zeros(len(samples), texts, weights.shape[1])
    for _, states in _states(samples, side, columns):
        final[:, : states.shape[1]] = states
    return final @ weights


def _output_weights(samples: Sequence[Pass], side: int) -> Tensor:
    return torch.stack([sample.output_weight(side) for sample in samples])  # [F, H, C]


def _kept_inputs(samples: Sequence[Pass], side: int, length: int) -> list[Tensor]:
    """For each position, the rows of `Position.vectors` that each pass keeps, [F * K]. The zeros fill up to K."""
    kept = np.stack([one.kept(length) & one.masks[side].inputs.bool().numpy() for one in samples], axis=1)
    kept = np.pad(kept, ((0, 0), (0, 0), (0, 1)), constant_values=True)  # [T, F, E + 1]: the ones carry the bias.
    rows = np.sort(np.where(kept, np.arange(kept.shape[2]), kept.shape[2]))
    return [torch.from_numpy(one[:, :count].ravel()) for one, count in zip(rows, kept.sum(2).max(1), strict=True)]


def _states(samples: Sequence[Pass], side: int, columns: Sequence[Position]) -> Iterator[tuple[int, Tensor]]:
    """Each position in reading order, and the states [F, n, H] of the texts that have a word there."""
    network, passes = samples[0].network, len(samples)
    design, direction = network.design, network.recurrent.directions[side]
    cell, size = direction.cell, design.hidden_size
    bias = direction.b_ih + direction.b_hh if cell.adds_sides else direction.b_ih
    scale = 1 / ((1 - design.dropout) * (1 - design.input_dropout))
    w_ih = torch.vstack([scale * direction.w_ih.T, bias, torch.zeros_like(bias)])  # [E + 2, gates * H]
    kept_inputs = _kept_inputs(samples, side, len(columns))

    w_hh, units = direction.w_hh.T.contiguous().expand(passes, -1, -1), None
    if design.recurrent_dropout:
        masks = torch.stack([sample.masks[side].hidden for sample in samples])  # [F, H]
        masks, units = masks.topk(int(masks.count_nonzero(1).max()))  # [F, K]; a mask of 0 fills up to K
        w_hh = direction.w_hh.T[units] * masks[..., None]

    state: tuple[Tensor, ...] = (w_ih.new_zeros(0, size),) * cell.states  # each [F * n, H]
    for place in range(len(columns))[:: -1 if direction.backwards else 1]:
        (vectors, which), rows = columns[place], kept_inputs[place]
        texts = which.shape[0]
        if change := texts - state[0].shape[0] // passes:  # Forwards texts end; backwards they begin, from zero.
            state = tuple(pad(part.view(passes, -1, size), (0, 0, 0, change)).reshape(-1, size) for part in state)
        x, w = (matrix.index_select(0, rows).view(passes, -1, matrix.shape[1]) for matrix in (vectors, w_ih))
        gates = torch.bmm(x.mT, w).index_select(1, which)  # [F, n, gates * H]
        h = state[0].view(passes, texts, size)
        h = h if units is None else h.gather(2, units[:, None].expand(-1, texts, -1))
        if cell.adds_sides:
            state = cell.advance(gates.baddbmm_(h, w_hh).flatten(0, 1), state)
        else:
            state = cell.step(gates.flatten(0, 1), torch.baddbmm(direction.b_hh, h, w_hh).flatten(0, 1), state)
        yield place, state[0].view(passes, texts, size)
