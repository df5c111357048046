"""Labelled splits, and which of their rows may certify."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd

from secondguess.confidence.copies import copy_counts, copy_key, duplicate_key, is_repeated, text_hashes
from secondguess.confidence.held_out import Evidence, Scored
from secondguess.confidence.plan import Plan
from secondguess.data.splits import Key, draw, positions, split
from secondguess.errors import SecondguessError
from secondguess.store.component import Rate, Settings

__all__ = ["Dataset", "Source", "Task", "duplicate_key", "positions", "split"]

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
    key: Key = duplicate_key  # what keeps copies in one split
    test_drawn: bool = False  # by us, from a user's file
    test_certifies: bool = False  # and is then no second check
    spared: dict[str, list[str]] = field(default_factory=dict)  # by the split that drew them; see `splits.draw`
    also_fitted: list[str] = field(default_factory=list)  # texts from outside the splits that a part is fitted on

    @classmethod
    def from_files(cls, parts: dict[str, pd.DataFrame], test_share: float, dev_share: float, stratify: bool) -> Self:
        """A user's rows. `parts` has train, and dev and test are drawn from it unless it has them too."""
        splits, spared, taken = dict(parts), {}, set[str]()
        for name, share in (("test", test_share), ("dev", dev_share)):
            if name not in parts:
                splits["train"], splits[name], texts = draw(splits["train"], share, stratify, copy_key)
                spared[name] = [text for text in texts if text not in taken]
                taken.update(texts)
        train, dev, test = (splits[name] for name in ("train", "dev", "test"))
        return cls(train, dev, test, {}, key=copy_key, test_drawn="test" not in parts, spared=spared)

    def set_aside(self, share: float) -> Self:
        """With that share of dev as certification rows, which a test split that we drew joins."""
        # Not stratified: that would keep a rare class's only dev row, and its errors, out of the guarantee.
        dev, certify = split(self.dev, share, stratify=False, key=self.key)
        if dev.empty and not self.dev.empty:
            raise SecondguessError(f"dataset.certify={share} leaves no dev rows. Lower it.")
        texts = np.array(self.spared.get("dev", []), dtype=object)
        drawn = text_hashes(texts) / 2**64 < share
        spared = self.spared | {"dev": texts[~drawn].tolist(), "certify": texts[drawn].tolist()}
        return replace(self, dev=dev, certify=certify, test_certifies=self.test_drawn, spared=spared)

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
        return np.union1d(self._hashes[: len(self.train) + len(self.dev)], text_hashes(self.also_fitted))

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """All the rows that may certify, with their copies. No text of theirs is fitted on."""
        return self._rows[~np.isin(self._hashes, self.fitted)].reset_index(drop=True)

    def evidence(self, score: Callable[[pd.DataFrame], Scored]) -> Evidence:
        """`score` judges rows as `predict` would. It gets the held-out rows, and the others that repeat often."""
        rows, hashes = self._rows, self._hashes
        repeated = rows[np.isin(hashes, self.fitted) & is_repeated(copy_counts(hashes), len(rows))]
        held_out, fitted = (
            score(part.reset_index(drop=True)) if len(part) else Scored.join([]) for part in (self.held_out, repeated)
        )
        spared = self.spared.get("certify", []) + self.spared.get("test", [])
        return Evidence.gather(held_out, fitted, len(rows), spared)

    def plan(self, dev: Scored) -> Plan:
        """From the scores of dev, without the texts that were also trained on."""
        new = dev.take(~np.isin(dev.hashes, self._hashes[: len(self.train)]))
        return Plan.fit(Scored.join([new, Scored.spared(self.spared.get("dev", []))]))

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """Every row but those of a test split that stays a check."""
        others = [self.dev, self.certify, *([self.test] if self.test_certifies else [])]
        return pd.concat([self.train, *(rows for rows in others if len(rows))], ignore_index=True)

    @cached_property
    def _hashes(self) -> np.ndarray:
        return text_hashes(self._rows["text"].tolist())


class Source(Settings):
    """Where a dataset comes from. A subclass implements `read`."""

    tasks: ClassVar[tuple[Task, ...]] = ("classification",)

    name: str
    certify: Rate = 0.0

    @abstractmethod
    def read(self, task: Task) -> Dataset: ...

    def load(self, task: Task) -> Dataset:
        dataset = self.read(task)
        return dataset.set_aside(self.certify) if self.certify else dataset
