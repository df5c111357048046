"""What the networks that read words share: their settings, and a vocabulary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.network import Architecture
from secondguess.data.tokens import Tokenizer
from secondguess.data.vocabulary import Vocabulary
from secondguess.store.component import Positive, Rate

Width = Annotated[int, Field(ge=1, le=4096)]


class WordArchitecture(Architecture):
    embedding_size: Width = 128
    embedding_scale: Positive = 0.3
    hidden_size: Width = 128
    dropout: Rate = 0.3
    word_dropout: Rate = 0.05


class WordEnsemble(WordArchitecture, Ensemble):
    _vocabulary: Vocabulary

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    def prepare(self, tokenizer: Tokenizer, texts: Sequence[str], targets: Sequence[str]) -> None:
        self._vocabulary = Vocabulary.fit(tokenizer, texts)

    def save_state(self, folder: Path) -> None:
        self._vocabulary.save(folder)
        super().save_state(folder)

    def load_state(self, folder: Path) -> None:
        self._vocabulary = Vocabulary.load(folder)
        super().load_state(folder)
