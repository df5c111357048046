"""The classifier of both papers, and the layers that the rewriter shares. Sequences are time-major and right-padded."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from secondguess.classifiers.network import Network, repeatable
from secondguess.classifiers.recurrent.cells import Cell
from secondguess.classifiers.recurrent.words import RecurrentArchitecture
from secondguess.data.batches import Batch
from secondguess.data.tokens import PAD, UNKNOWN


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


class ClassifierNetwork(Network):
    def __init__(self, design: RecurrentArchitecture, words: int, classes: int) -> None:
        super().__init__()
        self.design = design
        self.embedding = embedding(words, design.embedding_size, design.embedding_scale)
        self.recurrent = Recurrent(design.cell, design.embedding_size, design.hidden_size, design.bidirectional)
        self.output: Any = design.head.build(len(self.recurrent) * design.hidden_size, classes)

    def forward(self, ids: Tensor) -> Tensor:
        """[B, T] to the class scores [B, C]. With the linear head they are S = W h + b."""
        return self.output(dropout(self.final_state(ids), self.design.output_dropout, self.training))

    def final_state(self, ids: Tensor) -> Tensor:
        """[B, T] to h, [B, directions * H]."""
        design = self.design
        lengths = (ids != PAD).sum(1)
        x = self.embedding(forget_words(ids, design.word_dropout, self.training).T)  # [T, B, E]
        x = dropout(x, design.dropout, self.training)
        final = [
            last(direction(x, lengths, design.input_dropout, design.recurrent_dropout), lengths)
            for direction in self.recurrent
        ]
        return torch.cat(final, dim=1)

    def loss_and_correct(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.design.loss.loss_and_correct(self(batch["ids"]), batch["label"][:, 0])

    @cached_property
    def is_standard(self) -> bool:
        """Whether the fast gradients and dropout passes apply. They read the weights, and never call `forward`.

        It must have our layers and our `forward`. A trial then catches what those do not show, such as a hook, or a
        cell whose `step` is not what its `sweep` computes.
        """
        if not (
            all(self.inherits(method, ClassifierNetwork) for method in ("forward", "final_state"))
            and [type(layer) for layer in self.children()] == [nn.Embedding, Recurrent, nn.Linear]
            and len(list(self.parameters())) == 3 + 4 * len(self.recurrent)
        ):
            return False
        ids = torch.arange(24, device=self.device).view(6, 4) % (self.embedding.num_embeddings - 1) + 1  # [T, B]
        with torch.no_grad(), repeatable(self.device):
            x = self.embedding.weight[ids]
            final = []
            for direction in self.recurrent.directions:
                read = x.flip(0) if direction.backwards else x
                final.append(Cell.sweep(direction.cell, read, *direction.parameters())[-1])
            expected = torch.cat(final, dim=1) @ self.output.weight.T + self.output.bias
            return torch.allclose(self(ids.T), expected, rtol=1e-4, atol=1e-4)
