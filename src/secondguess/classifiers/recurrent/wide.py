"""A pass over many texts at once, a position at a time.

All texts share the embedding's mask at a position, so the dropped columns can be left out of the product, and a word
that stands there in several texts is projected once. The fused kernel can do neither. On a CPU that saves more than
the loop costs, given enough texts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from secondguess.classifiers.recurrent.layers import Direction
from secondguess.classifiers.recurrent.passes import Pass


class Position(NamedTuple):
    vectors: Tensor  # [E, U], of the distinct words that stand there
    which: Tensor  # [n], each text's among them, for the n texts that are long enough


def positions(embedding: Tensor, batch: Tensor, lengths: Tensor) -> list[Position]:
    """`batch` [T, B] must have its longest text first."""
    distinct = (ids[lengths > place].unique(return_inverse=True) for place, ids in enumerate(batch))
    return [Position(embedding[words].T.contiguous(), which) for words, which in distinct]


def word_scores(sample: Pass, columns: Sequence[Position], texts: int) -> list[tuple[Direction, Tensor]]:
    """Each direction's part of the class scores at each word: [T, B, C], in the text's order, and zero on padding."""
    found = []
    for direction, inputs, hidden, output_weight in sample.directions():
        kept = (sample.embedding_mask(len(columns)) * inputs).numpy() > 0  # [T, E]
        w_ih = (direction.w_ih * inputs / (1 - sample.network.design.dropout)).T.contiguous()  # [E, gates * H]
        w_hh = (direction.w_hh * hidden).T.contiguous().T
        scores = output_weight.new_zeros(len(columns), texts, output_weight.shape[1])
        state: tuple[Tensor, ...] = (w_hh.new_zeros(0, len(hidden)),) * direction.cell.states
        for place in range(len(columns))[:: -1 if direction.backwards else 1]:
            (vectors, which), rows = columns[place], torch.from_numpy(np.flatnonzero(kept[place]))
            if change := len(which) - len(state[0]):  # Forwards texts end; backwards they begin, from zero.
                state = tuple(pad(part, (0, 0, 0, change)) for part in state)
            projected = torch.addmm(direction.b_ih, vectors.index_select(0, rows).T, w_ih.index_select(0, rows))
            state = direction.cell.advance(projected.index_select(0, which), w_hh, direction.b_hh, state)
            torch.mm(state[0], output_weight, out=scores[place, : len(which)])
        found.append((direction, scores))
    return found
