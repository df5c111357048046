"""A pretrained encoder, mean-pooled, under a cosine head."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize

from secondguess.classifiers.network import Network
from secondguess.data.batches import Batch, Examples
from secondguess.data.vocabulary import PAD

TEXTS_PER_CLASS = 16  # A class's vector starts at the mean of this many texts.
INDEXED = 20_000  # A larger training set is sampled, so that a text's cost does not grow with it.


class TransformerNetwork(Network):
    """Its ids are the tokenizer's plus one, because 0 is our padding and a real subword to some tokenizers."""

    tokens_per_batch = 1024

    index: Tensor  # [n, D], the training texts' vectors. Only a trained network has it.

    def __init__(self, encoder: Any, classes: int, dropout: float, scale: float, head_learning_rate: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.scale = scale
        self.head_learning_rate = head_learning_rate
        self.head = nn.Parameter(torch.randn(classes, encoder.config.hidden_size))
        encoder.pooler = None  # It would get no gradient, which DDP refuses.
        encoder.get_input_embeddings().requires_grad_(False)
        for module in encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = dropout
        self.train()

    def embed(self, ids: Tensor) -> Tensor:
        """[B, T] to the direction of the subwords' mean state, [B, D]."""
        real = ids != PAD
        subwords = torch.where(real, ids - 1, self.encoder.config.pad_token_id or 0)
        states = self.encoder(input_ids=subwords, attention_mask=real.long()).last_hidden_state  # [B, T, D]
        return normalize((states * real[..., None]).sum(1))

    def forward(self, ids: Tensor) -> Tensor:
        return self.scores(self.embed(ids))

    def scores(self, vectors: Tensor) -> Tensor:
        """[B, D] to the class scores, [B, C]: `scale` times the cosine with each class's vector."""
        return linear(self.scale * vectors, normalize(self.head))

    def scores_and_vectors(self, ids: Tensor) -> Tensor:
        """[B, T] to the class scores and `embed` side by side, [B, C + D]."""
        vectors = self.embed(ids)
        return torch.cat([self.scores(vectors), vectors], dim=1)

    def loss_and_correct(self, batch: Batch) -> tuple[Tensor, Tensor]:
        scores, label = self(batch["ids"]), batch["label"][:, 0]
        return cross_entropy(scores, label, reduction="none"), scores.argmax(1) == label

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": self.encoder.parameters()}, {"params": [self.head], "lr": self.head_learning_rate}]

    @torch.no_grad()
    def before_training(self, examples: Examples, random: np.random.Generator) -> None:
        """Start each class at the mean of some of its texts, so that a random head does not undo the pretraining."""
        ids, classes = examples.columns["ids"], np.concatenate(examples.columns["label"])
        self.eval()
        for label in np.unique(classes):
            rows = random.permutation(np.flatnonzero(classes == label))[:TEXTS_PER_CLASS]
            self.head[label] = normalize(self.batched(self.embed, [ids[row] for row in rows]).mean(0), dim=0)
        self.train()

    @torch.no_grad()
    def after_training(self, examples: Examples, random: np.random.Generator) -> None:
        ids = examples.columns["ids"]
        indexed = [ids[row] for row in random.permutation(len(ids))[:INDEXED]]
        self.register_buffer("index", self.batched(self.eval().embed, indexed))
