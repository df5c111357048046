"""A pretrained encoder, mean-pooled, under a cosine head."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize

from secondguess.classifiers.network import Network
from secondguess.data.batches import Batch, Examples, in_order, pad
from secondguess.data.lengths import by_length
from secondguess.data.vocabulary import PAD

TOKENS_PER_BATCH = 1024
TEXTS_PER_CLASS = 16  # behind the mean that a class's vector starts at
INDEXED = 20_000  # A larger training set is sampled, so that a text's cost does not grow with it.
NEIGHBOURS = 3


class TransformerNetwork(Network):
    """Its ids are the tokenizer's plus one, because 0 is our padding and some tokenizers' first piece."""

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
        """[B, T] to the direction of the pieces' mean state, [B, D]."""
        real = ids != PAD
        pieces = torch.where(real, ids - 1, self.encoder.config.pad_token_id or 0)
        states = self.encoder(input_ids=pieces, attention_mask=real.long()).last_hidden_state  # [B, T, D]
        return normalize((states * real[..., None]).sum(1))

    def forward(self, ids: Tensor) -> Tensor:
        return self.scores(self.embed(ids))

    def scores(self, vectors: Tensor) -> Tensor:
        """[B, D] to the class scores, [B, C]: `scale` times the cosine with each class's vector."""
        return linear(self.scale * vectors, normalize(self.head))

    def scores_and_similarity(self, ids: Tensor) -> Tensor:
        """[B, T] to [B, C + 1]. The last column is the mean cosine with the nearest training texts."""
        vectors = self.embed(ids)
        nearest = (vectors @ self.index.T).topk(min(NEIGHBOURS, len(self.index))).values
        return torch.cat([self.scores(vectors), nearest.mean(1, keepdim=True)], dim=1)

    def assess(self, batch: Batch) -> tuple[Tensor, Tensor]:
        scores, label = self(batch["ids"]), batch["label"][:, 0]
        return cross_entropy(scores, label, reduction="none"), scores.argmax(1) == label

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": self.encoder.parameters()}, {"params": [self.head], "lr": self.head_learning_rate}]

    @torch.no_grad()
    def start_head(self, examples: Examples, random: np.random.Generator) -> None:
        """Start each class at the mean of some of its texts, so that a random head does not undo the pretraining."""
        ids, classes = examples.columns["ids"], np.concatenate(examples.columns["label"])
        self.eval()
        for label in np.unique(classes):
            rows = random.permutation(np.flatnonzero(classes == label))[:TEXTS_PER_CLASS]
            self.head[label] = normalize(self.batched(self.embed, [ids[row] for row in rows]).mean(0), dim=0)
        self.train()

    @torch.no_grad()
    def index_of(self, examples: Examples, random: np.random.Generator) -> Tensor:
        ids = examples.columns["ids"]
        return self.batched(self.eval().embed, [ids[row] for row in random.permutation(len(ids))[:INDEXED]])

    def batched(self, compute: Callable[[Tensor], Tensor], ids: Sequence[np.ndarray]) -> Tensor:
        """`compute` on padded batches of similar length, with the results in the order of `ids`."""
        batches = by_length([len(row) for row in ids], TOKENS_PER_BATCH)
        return in_order(batches, (compute(pad([ids[row] for row in rows], self.head.device)) for rows in batches))
