"""Splits that only the rows' content decides, with the copies of a text on one side."""

import hashlib
import json
from collections.abc import Callable

import numpy as np
import pandas as pd

from secondguess.data.copies import duplicate_key

Key = Callable[[str], str]  # the same for the copies of a text


def slots(rows: pd.DataFrame, stratify: bool, key: Key) -> tuple[np.ndarray, np.ndarray]:
    """Spread the texts of each class evenly over [0, 1). Each row's place, and whether it is its class's first.

    The order depends neither on a seed nor on the order of a file. Changing it would change every dataset's splits.
    """
    numbers: dict[str, int] = {}
    text = np.array([numbers.setdefault(key(one), len(numbers)) for one in rows["text"].tolist()], dtype=int)
    salt = len(rows)
    digests = b"".join(hashlib.sha256(f"[{salt}, {json.dumps(one)}]".encode()).digest()[:16] for one in numbers)
    hashes = np.frombuffer(digests, dtype=">u8").astype(np.uint64).reshape(-1, 2)
    stratum = np.full(len(numbers), len(rows))  # of a text with several labels, the first in the alphabet
    np.minimum.at(stratum, text, pd.factorize(rows["label"], sort=True)[0] if stratify else 0)

    order = np.lexsort((hashes[:, 0], stratum))
    first, end = np.searchsorted(stratum[order], stratum), np.searchsorted(stratum[order], stratum, side="right")
    rank = np.argsort(order) - first
    # A random offset for each class keeps small classes from all rounding the same way.
    offset = hashes[order[end - 1], 1] % 2**32 / 2**32
    return ((rank + offset) / (end - first))[text], (rank == 0)[text]


def positions(rows: pd.DataFrame, stratify: bool, key: Key = duplicate_key) -> np.ndarray:
    """The rows' places, with 0 for the first text of each class."""
    place, first = slots(rows, stratify, key)
    return np.where(first, 0.0, place)


def split(
    rows: pd.DataFrame, share: float, stratify: bool = True, key: Key = duplicate_key
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that stay, and about `share` of each class. Every class keeps a row."""
    return draw(rows, share, stratify, key)[:2]


def draw(rows: pd.DataFrame, share: float, stratify: bool, key: Key) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """`split`, and the texts that were drawn but stay, because their class would be left without a row."""
    place, first = slots(rows, stratify, key)
    drawn = place >= 1 - share
    taken = drawn & ~first
    spared = rows["text"][drawn & first].tolist() if stratify else []
    return rows[~taken].reset_index(drop=True), rows[taken].reset_index(drop=True), spared
