"""Right-padded batches of similar length."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from secondguess.data.tokens import PAD

if TYPE_CHECKING:
    import torch
    from torch import Tensor

Batch = dict[str, "Tensor"]


def by_length(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group row numbers, shortest first, so that a padded batch holds at most `budget` tokens, or one row."""
    batches: list[list[int]] = []
    for row in np.argsort(lengths, kind="stable").tolist():
        if not batches or (len(batches[-1]) + 1) * max(lengths[row], 1) > budget:
            batches.append([])
        batches[-1].append(row)
    return batches


def pad(rows: Sequence[np.ndarray], device: "torch.device | str" = "cpu") -> "Tensor":
    """[B, T], with one column of padding even if every row is empty."""
    import torch

    padded = np.full((len(rows), max(1, *map(len, rows))), PAD, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded).to(device)


def in_order(batches: list[list[int]], results: Iterable["Tensor"]) -> "Tensor":
    """Undo `by_length`: join each batch's results and put the rows back in their original order."""
    import torch

    return torch.cat(list(results)).cpu()[np.argsort(np.concatenate(batches))]


def shuffled(lengths: Sequence[int], size: int, random: np.random.Generator) -> list[np.ndarray]:
    """One epoch's batches. Lengths are jittered by a tenth, so that the batches differ between epochs."""
    order = np.argsort(np.add(lengths, 1) * random.uniform(0.9, 1.1, len(lengths)))
    batches = np.array_split(order, max(1, len(order) // size))
    return [batches[index] for index in random.permutation(len(batches))]


@dataclass(frozen=True)
class Examples:
    """Aligned columns of integer sequences. `ids` is the input; a network says which others it needs."""

    columns: dict[str, list[np.ndarray]]

    @property
    def lengths(self) -> list[int]:
        return [len(ids) for ids in self.columns["ids"]]

    def batch(self, rows: Iterable[int]) -> Batch:
        return {name: pad([column[row] for row in rows]) for name, column in self.columns.items()}

    def checksum(self) -> str:
        sha = hashlib.sha256()
        for name, column in sorted(self.columns.items()):
            sha.update(name.encode())
            sha.update(np.array([len(row) for row in column], dtype=np.int64).tobytes())
            sha.update(np.concatenate(column).astype(np.int64).tobytes())
        return sha.hexdigest()
