"""Layers that the networks share. Sequences are time-major and right-padded."""

import torch
from torch import Tensor, nn

from secondguess.classifiers.recurrent.cells import Cell
from secondguess.data.vocabulary import PAD, UNKNOWN


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """0 with probability `rate`, else 1 / (1 - rate). On a CPU this takes half the time of `bernoulli_`."""
    return torch.rand_like(like).ge_(rate).div_(1 - rate)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    return x * dropout_mask(x, rate) if training and rate else x


def forget_words(ids: Tensor, rate: float, training: bool) -> Tensor:
    """Replace some words by the unknown token, whose embedding would otherwise never be trained."""
    if not (training and rate):
        return ids
    return ids.masked_fill((torch.rand(ids.shape, device=ids.device) < rate) & (ids != PAD), UNKNOWN)


def embedding(words: int, size: int, scale: float) -> nn.Embedding:
    layer = nn.Embedding(words, size)
    nn.init.normal_(layer.weight, std=scale)
    return layer


def reverse(x: Tensor, lengths: Tensor) -> Tensor:
    """Turn each sequence of [T, B, ...] round within its length, so that the padding stays on the right."""
    steps = torch.arange(len(x), device=x.device)[:, None]
    source = torch.where(steps < lengths, lengths - 1 - steps, steps)  # [T, B]
    rows = source * len(lengths) + torch.arange(len(lengths), device=x.device)
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(x.shape)


def last(states: Tensor, lengths: Tensor) -> Tensor:
    """[T, B, H] to each sequence's final state [B, H], which is zero for an empty one."""
    return states[lengths - 1, torch.arange(len(lengths), device=states.device)] * (lengths > 0)[:, None]


class Direction(nn.Module):
    """The weights of one cell, reading forwards or backwards."""

    def __init__(self, cell: Cell, inputs: int, hidden: int, backwards: bool) -> None:
        super().__init__()
        self.cell = cell
        self.backwards = backwards

        def drawn(*columns: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(cell.gates * hidden, *columns).uniform_(-(hidden**-0.5), hidden**-0.5))

        self.w_ih = drawn(inputs)  # [gates * H, E]
        self.w_hh = drawn(hidden)  # [gates * H, H]
        self.b_ih = drawn()
        self.b_hh = drawn()
        cell.initialise(self.b_hh.data.view(cell.gates, hidden))

    def orient(self, x: Tensor, lengths: Tensor) -> Tensor:
        """From the text's order to reading order, or back."""
        return reverse(x, lengths) if self.backwards else x

    def forward(self, x: Tensor, lengths: Tensor, input_dropout: float = 0, recurrent_dropout: float = 0) -> Tensor:
        """[T, B, E] to the states [T, B, H] in reading order. Dropout masks weight columns, once for the batch."""
        w_ih = self._thinned(self.w_ih, input_dropout)
        w_hh = self._thinned(self.w_hh, recurrent_dropout)
        return self.cell.sweep(self.orient(x, lengths), w_ih, w_hh, self.b_ih, self.b_hh)

    def _thinned(self, weight: Tensor, rate: float) -> Tensor:
        return weight * dropout_mask(weight[0], rate) if self.training and rate else weight


class Recurrent(nn.ModuleList):
    """One direction or both."""

    def __init__(self, cell: Cell, inputs: int, hidden: int, bidirectional: bool) -> None:
        super().__init__([Direction(cell, inputs, hidden, backwards=False)])
        if bidirectional:
            self.append(Direction(cell, inputs, hidden, backwards=True))

    @property
    def directions(self) -> list[Direction]:
        return [module for module in self if isinstance(module, Direction)]

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The states at each word [T, B, directions * H] and the final states [B, directions * H]."""
        sweeps = [(direction, direction(x, lengths)) for direction in self.directions]
        return (
            torch.cat([direction.orient(states, lengths) for direction, states in sweeps], dim=2),
            torch.cat([last(states, lengths) for _, states in sweeps], dim=1),
        )
