"""Grouping rows by length."""

from collections.abc import Sequence

import numpy as np


def by_length(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group row numbers, shortest first, so that a padded batch holds at most `budget` tokens, or one row."""
    batches: list[list[int]] = []
    for row in np.argsort(lengths, kind="stable").tolist():
        if not batches or (len(batches[-1]) + 1) * max(lengths[row], 1) > budget:
            batches.append([])
        batches[-1].append(row)
    return batches
