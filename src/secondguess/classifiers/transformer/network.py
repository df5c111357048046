"""Networks that read subwords, and the one that we fine-tune: a pretrained encoder, mean-pooled, under a head."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from secondguess.classifiers.ensemble import Architecture
from secondguess.classifiers.heads import Cosine, Head
from secondguess.classifiers.losses import CrossEntropy, Loss
from secondguess.classifiers.network import CosineLayer, Network
from secondguess.data.batches import Batch, Examples
from secondguess.data.tokens import PAD
from secondguess.store.component import Positive, Rate

TEXTS_PER_CLASS = 16  # A class's vector starts at the mean of this many texts.
INDEXED = 20_000  # A larger training set is sampled, so that a text's cost does not grow with it.


class TransformerArchitecture(Architecture):
    dropout: Rate = 0.1
    head: Head = Cosine()
    head_learning_rate: Positive = 1e-3
    loss: Loss = CrossEntropy()


class SubwordNetwork(Network):
    """Its ids are the tokenizer's plus one, because 0 is our padding and a real subword to some tokenizers.

    Those of the second token type, which BERT gives to the second text of a pair, are negated.
    """

    cpu_tokens = 1024

    encoder: Any
    causal = False  # whether `sweep` gives every prefix's scores
    drops = True  # whether it has any dropout
    head_dropout = False  # whether a dropout pass also drops from a whole text's vector

    @property
    def padding(self) -> int | None:
        """The model's own id for it."""
        return getattr(self.encoder.config, "pad_token_id", None)

    def inputs(self, ids: Tensor) -> dict[str, Tensor]:
        """[B, T] as the library's models take them."""
        real = ids != PAD
        inputs = {"input_ids": torch.where(real, ids.abs() - 1, self.padding or 0), "attention_mask": real.long()}
        if getattr(self.encoder.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = (ids < 0).long()
        return inputs

    @abstractmethod
    def scores_and_vectors(self, ids: Tensor) -> Tensor:
        """The class scores and the last hidden layer side by side, [B, C + D]."""

    def sweep(self, ids: Tensor) -> Tensor:
        """One text [1, T] to its scores after 0, 1, … T subwords, [T + 1, C]."""
        raise NotImplementedError


class TransformerNetwork(SubwordNetwork):
    index: Tensor  # [n, D], the training texts' unit vectors. Only a trained network has it.

    def __init__(self, design: TransformerArchitecture, encoder: Any, classes: int) -> None:
        super().__init__()
        self.design = design
        self.output = design.head.build(encoder.config.hidden_size, classes)
        self.encoder = encoder
        encoder.pooler = None  # It would get no gradient, which DDP refuses.
        encoder.get_input_embeddings().requires_grad_(False)
        _set_dropout(encoder, design.dropout)
        self.train()

    def embed(self, ids: Tensor) -> Tensor:
        """[B, T] to the subwords' mean state, [B, D]. A cosine head reads only the direction, and gets their sum."""
        real = ids != PAD
        states = self.encoder(**self.inputs(ids)).last_hidden_state  # [B, T, D]
        total = (states * real[..., None]).sum(1)
        return total if isinstance(self.output, CosineLayer) else total / real.sum(1, keepdim=True).clamp(min=1)

    def unit_vectors(self, ids: Tensor) -> Tensor:
        return normalize(self.embed(ids))

    def forward(self, ids: Tensor) -> Tensor:
        """[B, T] to the class scores, [B, C]."""
        return self.output(self.embed(ids))

    def scores_and_vectors(self, ids: Tensor) -> Tensor:
        """`forward` and `unit_vectors` share the encoder's work if `forward` is ours."""
        vectors = self.embed(ids)
        scores = self.output(vectors) if self.inherits("forward", TransformerNetwork) else self(ids)
        return torch.cat([scores, normalize(vectors)], dim=1)

    def loss_and_correct(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.design.loss.loss_and_correct(self(batch["ids"]), batch["label"][:, 0])

    def parameter_groups(self) -> list[dict[str, Any]]:
        new = [value for name, value in self.named_parameters() if not name.startswith("encoder.")]
        return [{"params": self.encoder.parameters()}, {"params": new, "lr": self.design.head_learning_rate}]

    @torch.no_grad()
    def before_training(self, examples: Examples, random: np.random.Generator) -> None:
        """A cosine head starts at each class's mean vector, so that a random one does not undo the pretraining."""
        if not isinstance(self.output, CosineLayer):
            return
        ids = examples.columns["ids"]
        classes = np.concatenate(examples.columns["label"])
        self.eval()
        for label in np.unique(classes):
            rows = random.permutation(np.flatnonzero(classes == label))[:TEXTS_PER_CLASS]
            mean = self.batched(self.unit_vectors, [ids[row] for row in rows]).mean(0)
            self.output.weight[label] = normalize(mean, dim=0).to(self.device)
        self.train()

    @torch.no_grad()
    def after_training(self, examples: Examples, random: np.random.Generator) -> None:
        ids = examples.columns["ids"]
        indexed = [ids[row] for row in random.permutation(len(ids))[:INDEXED]]
        self.register_buffer("index", self.batched(self.eval().unit_vectors, indexed))


def _set_dropout(encoder: nn.Module, rate: float) -> None:
    """An encoder without dropout layers, such as Qwen3, gets one where BERT has it: after each feed-forward block."""
    layers = [module for module in encoder.modules() if isinstance(module, nn.Dropout)]
    for layer in layers:
        layer.p = rate
    if layers:
        return
    for name, block in encoder.named_modules():
        if name.endswith(".mlp"):
            block.register_forward_hook(partial(_dropped, rate))  # DDP cannot pickle a lambda.


def _dropped(rate: float, block: nn.Module, _: object, states: Tensor) -> Tensor:
    return nn.functional.dropout(states, rate, block.training)
