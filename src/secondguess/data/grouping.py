"""Finding the rows of a user's file that are not independent, where the user has not said."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from secondguess.data.near_copies import near_copy_groups
from secondguess.data.rows import Rows
from secondguess.files.schema import SIMILAR

MANY_NEAR_COPIES = 0.2  # of the texts
MOST_COMPARED = 100_000  # texts
MOST_SHUFFLED = 20_000  # rows
SHUFFLES = 999
FALSE_ALARMS = 0.01  # for all of a file's columns


class Grouping(NamedTuple):
    name: str  # a column, or `similar`
    reason: str


def find_grouping(rows: Rows, wrong: np.ndarray | None) -> Grouping | None:
    """A column of ids that the labels or the errors depend on, or else near copies if there are many.

    Grouping a file that needs none would cost much of what can be certified.
    """
    if rows.ids and (grouping := _by_ids(rows, wrong)):
        return grouping
    share = near_copy_groups(rows.texts[:MOST_COMPARED])[1]
    if share >= MANY_NEAR_COPIES:
        return Grouping(SIMILAR, f"{share:.0%} of the texts are near copies of another, as replies and forwards are")
    return None


def _by_ids(rows: Rows, wrong: np.ndarray | None) -> Grouping | None:
    distinct = np.unique(rows.hashes, return_index=True)[1]  # Copies stay together anyway.
    distinct = distinct[rows.labelled[distinct]]
    outcomes = {"labels": np.unique(np.array(rows.labels, dtype=object)[distinct], return_inverse=True)[1]}
    if wrong is not None:
        outcomes["errors"] = wrong[distinct].astype(int)
    level = FALSE_ALARMS / max(len(rows.ids) * len(outcomes), 1)
    for name in sorted(rows.ids, key=lambda name: len(np.unique(rows.ids[name]))):  # A customer holds many threads.
        for kind, outcome in outcomes.items():
            if depends_on(rows.ids[name][distinct], outcome, level):
                return Grouping(name, f"The {kind} depend on '{name}'")
    return None


def grouped(parts: list[Rows], name: str) -> list[Rows]:
    """By a column, or else by near copies. A group may span several files, and one of them may lack the column."""
    own = [rows.ids.get(name, rows.groups) for rows in parts]
    if any(groups is not None for groups in own):
        return [replace(rows, groups=rows.hashes if ids is None else ids) for rows, ids in zip(parts, own, strict=True)]
    groups = near_copy_groups([text for rows in parts for text in rows.texts])[0]
    ends = np.cumsum([len(rows) for rows in parts])[:-1]
    return [replace(rows, groups=ids) for rows, ids in zip(parts, np.split(groups, ends), strict=True)]


def depends_on(groups: np.ndarray, outcomes: np.ndarray, level: float) -> bool:
    """A permutation test on the pairs of rows that share both a group and an outcome."""
    order = np.argsort(groups, kind="stable")[:MOST_SHUFFLED]  # whole groups, in the order of their hashes
    groups = np.unique(groups[order], return_inverse=True)[1]
    outcomes = outcomes[order]

    def pairs(outcomes: np.ndarray) -> float:
        """Pairs in a rare outcome, such as an error, tell more than pairs in a common one."""
        cells, sizes = np.unique(groups * len(counts) + outcomes, return_counts=True)
        return float((sizes * (sizes - 1) / counts[cells % len(counts)]).sum())

    counts = np.bincount(outcomes)
    observed = pairs(outcomes)
    random = np.random.default_rng(0)
    reached = 1
    for _ in range(SHUFFLES):
        reached += pairs(random.permutation(outcomes)) >= observed
        if reached > max(1, level * (SHUFFLES + 1)):
            return False
    return True
