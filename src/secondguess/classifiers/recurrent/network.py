"""The classifier of both papers: an embedding, a recurrent layer and a linear layer on its final state."""

import torch
from torch import Tensor, nn

from secondguess.classifiers.network import Network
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
        self.output = nn.Linear(len(self.recurrent) * design.hidden_size, classes)

    def forward(self, ids: Tensor) -> Tensor:
        """[B, T] to the class scores S = W h + b, [B, C]."""
        return self.output(dropout(self.final_state(ids), self.design.output_dropout, self.training))

    def final_state(self, ids: Tensor) -> Tensor:
        """[B, T] to h, [B, directions * H]."""
        design, lengths = self.design, (ids != PAD).sum(1)
        x = self.embedding(forget_words(ids, design.word_dropout, self.training).T)  # [T, B, E]
        x = dropout(x, design.dropout, self.training)
        final = [
            last(direction(x, lengths, design.input_dropout, design.recurrent_dropout), lengths)
            for direction in self.recurrent
        ]
        return torch.cat(final, dim=1)

    def loss_and_correct(self, batch: Batch) -> tuple[Tensor, Tensor]:
        scores, label = self(batch["ids"]), batch["label"][:, 0]
        loss = nn.functional.cross_entropy(scores, label, reduction="none")
        if self.design.focal_gamma:  # (1 - p)^γ; the floor keeps the slope finite for γ < 1
            loss = loss * (-torch.expm1(-loss)).clamp(min=1e-12) ** self.design.focal_gamma
        return loss, scores.argmax(1) == label
