"""Labelled splits, and which of their rows may certify."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd

from secondguess.data.copies import copy_key, duplicate_key, text_hashes
from secondguess.data.files import columns
from secondguess.data.files.folders import data_checksum
from secondguess.data.files.reading import open_table
from secondguess.data.files.table import truncate_list
from secondguess.data.splits import Key, draw, split
from secondguess.errors import SecondguessError
from secondguess.store.component import Rate, Settings
from secondguess.store.files import digest

Task = Literal["classification", "rewriting"]


def _no_rows() -> pd.DataFrame:
    return pd.DataFrame({"text": [], "label": []}, dtype=str)


@dataclass(frozen=True)
class Dataset:
    """Each split has the columns `text` and `label`; a rewriter's label is the reference text.

    Splits with `intent` and `slots` columns have their rewrites judged by an NLU model.
    """

    train: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame
    checksums: dict[str, str]
    certify: pd.DataFrame = field(default_factory=_no_rows)
    out_of_scope: dict[str, list[str]] = field(default_factory=dict)  # by split: dev and test
    notes: list[str] = field(default_factory=list)
    key: Key = duplicate_key  # what keeps copies in one split
    test_drawn: bool = False  # by us, from a user's file
    test_certifies: bool = False  # and is then no second check
    spared: dict[str, list[str]] = field(default_factory=dict)  # by the split that drew them; see `splits.draw`
    extra: pd.DataFrame = field(default_factory=_no_rows)  # more rows for an audit's second opinions to train on

    @classmethod
    def from_files(
        cls, parts: dict[str, pd.DataFrame], test_share: float, dev_share: float, stratify: bool, key: Key = copy_key
    ) -> Self:
        """A user's rows. `parts` has train, and dev and test are drawn from it unless it has them too."""
        splits, spared, taken = dict(parts), {}, set[str]()
        for name, share in (("test", test_share), ("dev", dev_share)):
            if name not in parts:
                splits["train"], splits[name], texts = draw(splits["train"], share, stratify, key)
                spared[name] = [text for text in texts if text not in taken]
                taken.update(texts)
        train, dev, test = (splits[name] for name in ("train", "dev", "test"))
        return cls(train, dev, test, {}, key=key, test_drawn="test" not in parts, spared=spared)

    def set_aside(self, share: float) -> Self:
        """With that share of dev as certification rows, which a test split that we drew joins."""
        if self.dev.empty:
            return replace(self, test_certifies=self.test_drawn)
        # Not stratified: that would keep a rare class's only dev row, and its errors, out of the guarantee.
        dev, certify = split(self.dev, share, stratify=False, key=self.key)
        if dev.empty:
            raise SecondguessError(f"dataset.certify={share} leaves no dev rows. Lower it.")
        texts = np.array(self.spared.get("dev", []), dtype=object)
        drawn = text_hashes(texts) / 2**64 < share
        spared = self.spared | {"dev": texts[~drawn].tolist(), "certify": texts[drawn].tolist()}
        return replace(self, dev=dev, certify=certify, test_certifies=self.test_drawn, spared=spared)

    def without_classes(self, share: float) -> Self:
        """Those classes' dev and test texts become out-of-scope ones. Only the names decide which classes go."""
        labels = sorted(set(self.train["label"]), key=digest)
        if not 1 <= (count := round(share * len(labels))) <= len(labels) - 2:
            raise SecondguessError(
                f"dataset.unseen_classes={share} holds out {count} of the {len(labels)} classes. "
                "At least one must go, and two must stay."
            )
        gone = {name: getattr(self, name)["label"].isin(labels[:count]) for name in ("train", "dev", "test")}
        kept = {name: getattr(self, name)[~mask].reset_index(drop=True) for name, mask in gone.items()}
        if kept["dev"].empty or kept["test"].empty:
            raise SecondguessError(f"dataset.unseen_classes={share} leaves no dev or no test rows. Lower it.")
        outside = {name: getattr(self, name)["text"][gone[name]].tolist() for name in ("dev", "test")}
        note = f"Classes held out as out of scope: {truncate_list(sorted(labels[:count]), 10)}."
        return replace(self, **kept, out_of_scope=outside, notes=[*self.notes, note])

    def sizes(self) -> dict[str, int]:
        """Rows, but for `certify`, whose duplicates count once."""
        sizes = {name: len(getattr(self, name)) for name in ("train", "dev", "certify", "test")}
        return sizes | {"certify": len(set(map(duplicate_key, self.certify["text"])))}

    @property
    def certifies(self) -> bool:
        """Whether any rows were set aside for a guarantee."""
        return self.test_certifies or len(self.certify) > 0

    @cached_property
    def fitted(self) -> np.ndarray:
        """The hashes of the texts that anything is fitted on."""
        return np.union1d(self.hashes[: len(self.train) + len(self.dev)], text_hashes(self.extra["text"]))

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """All the rows that may certify, with their copies. No text of theirs is fitted on."""
        return self.rows[~np.isin(self.hashes, self.fitted)].reset_index(drop=True)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Every row but those of a test split that stays a check."""
        others = [self.dev, self.certify, *([self.test] if self.test_certifies else [])]
        return pd.concat([self.train, *(rows for rows in others if len(rows))], ignore_index=True)

    @cached_property
    def hashes(self) -> np.ndarray:
        return text_hashes(self.rows["text"].tolist())


class Source(Settings):
    """Where a dataset comes from. A subclass implements `read`."""

    tasks: ClassVar[tuple[Task, ...]] = ("classification",)

    name: str
    certify: Rate = 0.0
    out_of_scope: str | None = None  # a file of texts that belong to no class
    unseen_classes: Rate = 0.0

    @abstractmethod
    def read(self, task: Task) -> Dataset: ...

    def load(self, task: Task) -> Dataset:
        """Out-of-scope texts that are asked for take the place of any that the dataset has."""
        dataset = self.read(task)
        if self.unseen_classes:
            dataset = dataset.without_classes(self.unseen_classes)
        if self.out_of_scope:
            path = Path(self.out_of_scope).expanduser()
            texts = _texts(path) + (dataset.out_of_scope["test"] if self.unseen_classes else [])
            sums = dataset.checksums | {"out_of_scope": data_checksum(path)}
            dataset = replace(dataset, out_of_scope={"test": texts}, checksums=sums)
        return dataset.set_aside(self.certify) if self.certify else dataset


def _texts(path: Path) -> list[str]:
    wanted = columns.ColumnSpec("dataset.text=", None, columns.TEXT)
    with open_table(path, [wanted]) as table:
        if len(indices := wanted.matches(table.header)) != 1:
            raise SecondguessError(f"dataset.out_of_scope: {path} needs one column called text, or a text a line.")
        texts = [text for row in table.rows if (text := table.text(row, indices[0]))]
    if not texts:
        raise SecondguessError(f"dataset.out_of_scope: {path} has no text.")
    return texts
