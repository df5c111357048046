"""What the networks that read words share: their settings, and a vocabulary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from secondguess.classifiers.ensemble import Architecture, Ensemble
from secondguess.classifiers.heads import Head, Linear
from secondguess.classifiers.losses import CrossEntropy, Loss
from secondguess.classifiers.recurrent.cells import Cell
from secondguess.data.tokens import Tokenizer, Vocabulary
from secondguess.store.component import Positive, Rate

Width = Annotated[int, Field(ge=1, le=4096)]


class WordArchitecture(Architecture):
    per_gpu = 8  # Such a small network leaves a GPU idle between its kernels.

    embedding_size: Width = 128
    embedding_scale: Positive = 0.3
    hidden_size: Width = 128
    dropout: Rate = 0.3
    word_dropout: Rate = 0.05


class RecurrentArchitecture(WordArchitecture):
    cell: Cell
    bidirectional: bool = False
    input_dropout: Rate = 0.0
    recurrent_dropout: Rate = 0.0
    output_dropout: Rate = 0.0
    head: Head = Linear()
    loss: Loss = CrossEntropy()

    def has_dropout(self) -> bool:
        return any((self.dropout, self.input_dropout, self.recurrent_dropout, self.output_dropout))


class WordEnsemble(WordArchitecture, Ensemble):
    _vocabulary: Vocabulary

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    def prepare(self, tokenizer: Tokenizer, texts: Sequence[str], targets: Sequence[str]) -> None:
        self._vocabulary = Vocabulary.fit(tokenizer, texts)

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        return self._vocabulary.encode(texts)

    def save_state(self, folder: Path) -> None:
        self._vocabulary.save(folder)
        super().save_state(folder)

    def load_state(self, folder: Path) -> None:
        self._vocabulary = Vocabulary.load(folder)
        super().load_state(folder)
