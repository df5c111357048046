"""Words to row numbers of an embedding."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from secondguess.data.tokens import Tokenizer
from secondguess.store.files import read_json, write_json

PAD, UNKNOWN, END = range(3)
RESERVED = ["[pad]", "[unknown]", "[end]"]  # The tokenizer splits brackets off, so no word can collide with these.


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer, words: list[str]) -> None:
        self.tokenizer = tokenizer
        self.words = words
        self.index = {word: row for row, word in enumerate(words)}

    @classmethod
    def fit(cls, tokenizer: Tokenizer, texts: Iterable[str]) -> "Vocabulary":
        """Keep the most frequent words, ties in alphabetical order."""
        counts = Counter(word for text in texts for word in tokenizer.words(text))
        ranked = sorted((-count, word) for word, count in counts.items() if count >= tokenizer.min_count)
        return cls(tokenizer, RESERVED + [word for _, word in ranked[: tokenizer.max_words]])

    def __len__(self) -> int:
        return len(self.words)

    def lookup(self, words: list[str]) -> np.ndarray:
        return np.array([self.index.get(word, UNKNOWN) for word in words], dtype=np.int32)

    def encode(self, texts: Iterable[str]) -> list[np.ndarray]:
        return [self.lookup(self.tokenizer.words(text)) for text in texts]

    def save(self, folder: Path) -> None:
        write_json(folder / "vocabulary.json", {"tokenizer": self.tokenizer.describe(), "words": self.words})

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        saved = read_json(folder / "vocabulary.json")
        return cls(Tokenizer.model_validate(saved["tokenizer"]), saved["words"])
