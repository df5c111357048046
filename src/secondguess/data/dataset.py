"""Labelled splits, and how they are drawn."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from secondguess.errors import SecondguessError
from secondguess.store.component import Rate, Settings
from secondguess.store.files import digest

Task = Literal["classification", "rewriting"]


@dataclass(frozen=True)
class Dataset:
    """Each split has the columns `text` and `label`; a rewriter's label is the reference text.

    Splits with `intent` and `slots` columns have their rewrites judged by an NLU model.
    """

    train: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame
    checksums: dict[str, str]
    certify: pd.DataFrame = field(default_factory=lambda: pd.DataFrame({"text": [], "label": []}))
    out_of_scope: dict[str, list[str]] = field(default_factory=dict)  # by split: dev and test
    notes: list[str] = field(default_factory=list)

    def sizes(self) -> dict[str, int]:
        return {name: len(getattr(self, name)) for name in ("train", "dev", "certify", "test")}


class Source(Settings):
    """Where a dataset comes from. A subclass implements `read`."""

    tasks: ClassVar[tuple[Task, ...]] = ("classification",)

    name: str
    certify: Rate = 0.0

    @abstractmethod
    def read(self, task: Task) -> Dataset: ...

    def load(self, task: Task) -> Dataset:
        dataset = self.read(task)
        if not self.certify:
            return dataset
        # Not stratified: that would keep a rare class's only dev row, and its errors, out of the guarantee.
        dev, certify = split(dataset.dev, self.certify, stratify=False)
        # The guarantee needs independent rows, which the copies of a text are not.
        certify = certify[~certify["text"].map(duplicate_key).duplicated()].reset_index(drop=True)
        if dev.empty:
            raise SecondguessError(f"dataset.certify={self.certify} leaves no dev rows. Lower it.")
        return replace(dataset, dev=dev, certify=certify)


def positions(rows: pd.DataFrame, stratify: bool) -> np.ndarray:
    """Spread the rows of each class evenly over [0, 1), in an order that only their content decides.

    So a split depends neither on a seed nor on the order of a file. Rows of one text share a position,
    and each class has a row in its lowest slot.
    """
    keys = rows["text"].map(lambda text: digest(len(rows), duplicate_key(text)))
    groups = pd.DataFrame({"key": keys, "stratum": rows["label"] if stratify else ""})
    groups = groups.sort_values(["key", "stratum"]).drop_duplicates("key")
    strata = groups.groupby("stratum")["key"]
    # A random offset for each class keeps small classes from all rounding the same way.
    offset = strata.transform("last").map(lambda key: int(key[-8:], 16) / 16**8)
    position = ((strata.cumcount() + offset) / strata.transform("size")).where(strata.cumcount() > 0, 0.0)
    return keys.map(dict(zip(groups["key"], position, strict=True))).to_numpy(dtype=float)


def duplicate_key(text: str) -> str:
    return " ".join(text.casefold().split())


def split(rows: pd.DataFrame, share: float, stratify: bool = True) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that stay, and about `share` of each class. Every class keeps a row."""
    taken = positions(rows, stratify) >= 1 - share
    return rows[~taken].reset_index(drop=True), rows[taken].reset_index(drop=True)
