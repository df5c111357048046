"""Which texts are copies of each other, and how to count each text once."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")


def duplicate_key(text: str) -> str:
    """The same for texts that differ only in case and spacing."""
    return " ".join(text.casefold().split())


def copy_key(text: str) -> str:
    """The same for texts that differ only in case, spacing and numbers, as those from one template do."""
    return _NUMBER.sub("0", duplicate_key(text))


def text_hashes(texts: Iterable[str], fold_digits: bool = True) -> np.ndarray:
    """[N] of uint64, the same for copies. Runs save them, so they must never change."""
    return _hashes(map(copy_key if fold_digits else duplicate_key, texts))


def group_hashes(names: Iterable[str], texts: Iterable[str], fold_digits: bool = True) -> np.ndarray:
    """[N] of uint64, from each row's group. A row without one is grouped with the copies of its text."""
    key = copy_key if fold_digits else duplicate_key
    pairs = zip(names, texts, strict=True)
    return _hashes(f"Group {duplicate_key(name)}" if name else key(text) for name, text in pairs)


def salted(hashes: np.ndarray, salt: str) -> np.ndarray:
    """So that no table of hashed names serves for two runs. Without a salt they stay as they are."""
    if not salt:
        return hashes
    distinct, index = np.unique(hashes, return_inverse=True)
    return _hashes(f"{salt} {key}" for key in distinct.tolist())[index]


def hashes_in(predictions: Any) -> np.ndarray:
    """Of the texts of a run's predictions."""
    return predictions["hash"].to_numpy() if "hash" in predictions else text_hashes(predictions["text"])


def clusters(predictions: Any) -> np.ndarray:
    """[N] of 0, 1, …: the same for rows that are not independent, which are a group's or else the copies of a text."""
    keys = predictions["group"] if "group" in predictions else hashes_in(predictions)
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys.tolist()], dtype=int)


def _hashes(keys: Iterable[str]) -> np.ndarray:
    digests = [hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest() for key in keys]
    return np.frombuffer(b"".join(digests), dtype=">u8").astype(np.uint64)


def copy_counts(hashes: np.ndarray) -> np.ndarray:
    """[N]: how many rows have each row's text."""
    _, text, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return counts[text]


def one_copy(hashes: np.ndarray, *content: np.ndarray) -> np.ndarray:
    """The index of one row of each text. Every copy is as likely, and the order of the rows plays no part.

    The copies are sorted by `content`, and the text's hash picks one of them.
    """
    order = np.lexsort((*content, hashes))
    texts, first, counts = np.unique(hashes[order], return_index=True, return_counts=True)
    return order[first + (texts % counts.astype(np.uint64)).astype(np.int64)]
