"""The classifier of both papers: an embedding, a recurrent layer and a head on its final state."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from secondguess.classifiers.network import Network, without_tf32
from secondguess.classifiers.recurrent.cells import Cell
from secondguess.classifiers.recurrent.layers import Recurrent, dropout, embedding, forget_words, last
from secondguess.classifiers.recurrent.words import RecurrentArchitecture
from secondguess.data.batches import Batch
from secondguess.data.vocabulary import PAD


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
        with torch.no_grad(), without_tf32(self.device):
            x = self.embedding.weight[ids]
            final = []
            for direction in self.recurrent.directions:
                read = x.flip(0) if direction.backwards else x
                final.append(Cell.sweep(direction.cell, read, *direction.parameters())[-1])
            expected = torch.cat(final, dim=1) @ self.output.weight.T + self.output.bias
            return torch.allclose(self(ids.T), expected, rtol=1e-4, atol=1e-4)
