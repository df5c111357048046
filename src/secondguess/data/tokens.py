"""Words of any script, with their positions in the original text, and their row numbers in an embedding."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import regex

from secondguess.files.labels import fold
from secondguess.store.component import Component, Count
from secondguess.store.files import read_json, write_json

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTERS = rf"[\w--[{_UNSPACED}]]+"
# A script without spaces is read a character at a time. Speech recognisers write <unk> for a word that they missed.
_WORD = rf"<unk>|{_LETTERS}(?:['’]{_LETTERS})*|(?=\w)\X"
_LINE_BREAK = r"<br\s?/?>(*SKIP)(*FAIL)"
_WORDS = regex.compile(rf"{_LINE_BREAK}|{_WORD}", regex.V1)
# \X would find a flag too, but only by counting back over all the flags before it.
_FLAG = r"\p{GCB=RI}{1,2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*"
_WORDS_AND_MARKS = regex.compile(rf"{_LINE_BREAK}|{_WORD}|{_FLAG}|(?=[^\s\p{{Cc}}\p{{Cf}}\p{{Cs}}])\X", regex.V1)
# The same for lower-case ASCII without markup, where it is much faster.
_ASCII_WORDS = re.compile(r"[a-z0-9_]++(?:'[a-z0-9_]++)*")
_ASCII_WORDS_AND_MARKS = re.compile(rf"{_ASCII_WORDS.pattern}|[!-~]")
_ASCII_LINE_BREAK = re.compile(r"<br\s?/?>", re.ASCII)
_SPACED_LETTER = rf"[[\p{{L}}\p{{M}}]--[ʼ{_UNSPACED}]]"
_APOSTROPHE = regex.compile(rf"[´`ʼ](?<={_SPACED_LETTER}.)(?={_SPACED_LETTER})", regex.V1)
_GLUED = regex.compile(rf"^[-/(\[{{$] | [-/.,;:!?%)\]}}]$|^[{_UNSPACED}]\S* [{_UNSPACED}]")

PAD, UNKNOWN, END = range(3)
RESERVED = ["[pad]", "[unknown]", "[end]"]  # The tokenizer splits brackets off, so no word can collide with these.


class Token(NamedTuple):
    text: str
    start: int
    end: int


def normalise(text: str) -> list[str]:
    """The folded words of a text, without its punctuation."""
    return [fold(word) for word in _WORDS.findall(text)]


def join(words: list[str], source: list[Token]) -> str:
    """Write folded words as running text, with the spelling and spacing that they have in `source`, if any."""
    spelling = {fold(token.text): token.text for token in source}
    spaced = {(fold(left.text), fold(right.text)): left.end < right.start for left, right in pairwise(source)}
    pieces = [spelling.get(word, word) for word in words]
    for index, pair in enumerate(pairwise(words)):
        if spaced.get(pair, not _GLUED.search(" ".join(pair))):
            pieces[index] += " "
    return "".join(pieces)


class Tokenizer(Component):
    kind = "data.tokenizer"

    punctuation: bool = True
    max_length: Count | None = None
    keep: Literal["first", "last"] = "first"
    min_count: Count = 1
    max_words: Count = 30_000
    fold_apostrophes: bool = False  # read ´, ` and ʼ between letters as '

    def split(self, text: str) -> list[Token]:
        """Every token, read or not."""
        return [Token(match[0], *match.span()) for match in self._pattern.finditer(self.respell(text))]

    def window(self) -> slice:
        """The tokens that a model reads."""
        if self.max_length is None or self.keep == "first":
            return slice(self.max_length)
        return slice(-self.max_length, None)

    def words(self, text: str) -> list[str]:
        """The folded tokens that a model reads."""
        text = self.respell(text)
        if text.isascii():
            lowered = (_ASCII_LINE_BREAK.sub(" ", text) if "<br" in text else text).lower()
            if "<unk>" not in lowered:
                return (_ASCII_WORDS_AND_MARKS if self.punctuation else _ASCII_WORDS).findall(lowered)[self.window()]
        return list(map(fold, self._pattern.findall(text)[self.window()]))

    def respell(self, text: str) -> str:
        """Every character keeps its position."""
        if self.fold_apostrophes and ("`" in text or "´" in text or "ʼ" in text):
            return _APOSTROPHE.sub("'", text)
        return text

    @property
    def _pattern(self) -> regex.Pattern[str]:
        return _WORDS_AND_MARKS if self.punctuation else _WORDS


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
