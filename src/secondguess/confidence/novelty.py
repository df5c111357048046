"""How unlike the training texts a text is. It needs no out-of-scope examples."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from secondguess.classifiers.outputs import Columns
from secondguess.confidence.ranks import knots
from secondguess.data.tokens import Tokenizer, normalise
from secondguess.store.files import read_json, write_json

FIRST_CHARACTERS = 500
_TOKENIZER = Tokenizer(punctuation=False)
LEVELS = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Novelty:
    """In-distribution scores, each in units of its spread on dev, are added up and ranked among dev's.

    So 0.95 means stranger than 95% of the dev texts.
    """

    weights: dict[str, float]
    quantiles: list[float]

    @classmethod
    def fit(cls, signals: Columns) -> Self:
        unranked = cls({name: float(-1 / (values.std() + 1e-6)) for name, values in signals.items()}, [])
        return replace(unranked, quantiles=np.quantile(unranked.strangeness(signals), LEVELS).tolist())

    def predict(self, signals: Columns) -> np.ndarray:
        return np.interp(self.strangeness(signals), *self._knots)

    def strangeness(self, signals: Columns) -> np.ndarray:
        return np.array(list(self.weights.values())) @ np.array([signals[name] for name in self.weights])

    @cached_property
    def _knots(self) -> tuple[np.ndarray, np.ndarray]:
        return knots(self.quantiles, LEVELS)

    def save(self, folder: Path) -> None:
        write_json(folder / "novelty.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        return cls(**read_json(folder / "novelty.json")) if (folder / "novelty.json").exists() else None


@dataclass(frozen=True)
class KnownWords:
    """The training texts' words. A model is often sure of a text that has none of them, and has no right to be."""

    words: frozenset[str] | None  # If they were not recorded, only a blank text counts as unknown.

    @classmethod
    def fit(cls, texts: Iterable[str]) -> Self:
        words = {word for text in texts for word in normalise(text)}
        return cls(frozenset(word for word in words if any(map(str.isalnum, word))))

    def found_in(self, texts: Sequence[str]) -> np.ndarray:
        """Whether each text has any, [N]."""
        words = self.words
        if words is None:
            return np.array([bool(text.strip()) for text in texts], dtype=bool)
        # Most texts show one at a glance, which spares them the tokenizer.
        found = [not (words.isdisjoint(text.split()) and words.isdisjoint(normalise(text))) for text in texts]
        return np.array(found, dtype=bool)

    def unknown_shares(self, texts: Sequence[str]) -> np.ndarray | None:
        """[N]: the share of each text's first words that are not among them. New numbers are no sign of anything."""
        if self.words is None:
            return None
        shares = np.zeros(len(texts))
        for row, text in enumerate(texts):
            words = [word for word in _TOKENIZER.words(text[:FIRST_CHARACTERS]) if word.isalpha()]
            shares[row] = sum(word not in self.words for word in words) / max(len(words), 1)
        return shares

    def save(self, folder: Path) -> None:
        if self.words is not None:
            write_json(folder / "words.json", sorted(self.words))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(frozenset(read_json(folder / "words.json")) if (folder / "words.json").exists() else None)
