"""The test texts under a distribution shift. A text is always changed in the same way, whatever the seed."""

import random
import re
from collections.abc import Callable, Sequence

from secondguess.data.dataset import Dataset
from secondguess.errors import SecondguessError

SHARE = 0.2  # of a text's words that are changed, and at least one


def typos(words: list[str], draw: random.Random) -> list[str]:
    """A word of three letters or more loses a letter, doubles one, or swaps one with the next."""
    long_enough = [index for index, word in enumerate(words) if re.search(r"[^\W\d_]{3}", word)]
    for index in _chosen(long_enough, len(words), draw):
        word = words[index]
        at = draw.choice([match.start() for match in re.finditer(r"(?=[^\W\d_]{2})", word)])
        first, second = word[at], word[at + 1]
        words[index] = word[:at] + draw.choice([first, first + first + second, second + first]) + word[at + 2 :]
    return words


def dropped_words(words: list[str], draw: random.Random) -> list[str]:
    """A text of one word keeps it."""
    gone = set(_chosen(range(len(words)), len(words), draw)) if len(words) > 1 else set()
    return [word for index, word in enumerate(words) if index not in gone]


SHIFTS: dict[str, Callable[[list[str], random.Random], list[str]]] = {"typos": typos, "dropped_words": dropped_words}


def _chosen(candidates: Sequence[int], words: int, draw: random.Random) -> list[int]:
    return draw.sample(candidates, min(len(candidates), max(1, round(SHARE * words))))


def check_shifts(dataset: Dataset, names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in SHIFTS and name not in dataset.shifted]:
        offered = ", ".join([*SHIFTS, *dataset.shifted])
        raise SecondguessError(f"shifts: this dataset has no '{unknown[0]}'. It offers {offered}.")


def shifted_texts(dataset: Dataset, name: str) -> list[str]:
    if name in dataset.shifted:
        return dataset.shifted[name]
    pairs = zip(dataset.test.texts, dataset.test.hashes.tolist(), strict=True)
    return [" ".join(SHIFTS[name](text.split(), random.Random(key))) for text, key in pairs]
