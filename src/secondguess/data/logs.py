"""A user's file that also holds another model's answers: the dataset of an audit."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.data.answers import TRUTH, AnswerColumns, Logged
from secondguess.data.copies import text_hashes
from secondguess.data.dataset import Dataset, Task
from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.folders import data_checksum
from secondguess.data.files.table import InputTable, Row, truncate_list
from secondguess.data.labels import as_label, label_key, spellings
from secondguess.data.splits import Key, split
from secondguess.data.user import UserFiles
from secondguess.errors import SecondguessError

NEW_TO_THE_MODEL = (
    "Warning: these rows must be new to the model. If it was trained or tuned on them, the certified rates are false."
)
NEAR_PERFECT = 0.99
MIN_TEXTS = 15  # to cross-fit on


class Log(UserFiles):
    """Its frames have a column `logged`. There is no dev split: the second opinions are cross-fitted instead."""

    tasks = ("classification",)

    prediction: str | None = None
    confidence: str | None = None
    scores: str | None = None
    train: str | None = None  # more labelled texts, for the second opinions alone
    dev: None = None
    dev_share: float = 0

    def column_specs(self, task: Task) -> list[ColumnSpec]:
        text, label = super().column_specs(task)
        return [text, label._replace(obvious=(*label.obvious, *TRUTH)), *self._columns.column_specs()]

    def further_columns(self, table: InputTable) -> dict[str, Callable[[Row], Any]]:
        taken = [column.index_in(table.header, table.name) for column in self.column_specs("classification")[:2]]
        read = self._columns.reader(table, taken)
        table.notes.append(self._columns.account(table, taken))
        return {"logged": read}

    def read(self, task: Task) -> Dataset:
        dataset = super().read(task)
        rows = pd.concat([part for part in (dataset.train, dataset.certify, dataset.test) if len(part)])
        dataset.notes.extend([*_account(rows["logged"].tolist(), rows["label"].tolist()), NEW_TO_THE_MODEL])
        if self.train is None:
            return dataset
        plain = UserFiles(name=self.name, path=self.train, text=self.text, label=self.label)
        extra = plain.rows(path := Path(self.train).expanduser(), task, dataset.notes)[["text", "label"]]
        if (shared := np.isin(text_hashes(extra["text"]), text_hashes(rows["text"]))).any():
            dataset.notes.append(
                f"Texts of {self.train} that are also in the audited file were left out: {shared.sum():,}. "
                "If the model was trained on them, this audit flatters it."
            )
        spelling = spellings(rows["label"])
        extra = extra[~shared].assign(
            label=lambda it: [spelling.setdefault(label_key(one), one) for one in it["label"]]
        )
        return replace(dataset, extra=extra, checksums=dataset.checksums | {"extra": data_checksum(path)})

    def _split(self, parts: dict[str, pd.DataFrame], classifying: bool, key: Key) -> Dataset:
        """Not by class: the model needs none of our rows to know a class, so rare ones are held out like any other."""
        dataset = Dataset.from_files(parts, self.test_share, 0, False, key)
        if dataset.test_drawn or not self.certify:
            return dataset
        train, certify = split(dataset.train, self.test_share, False, key)
        return replace(dataset, train=train, certify=certify)

    def _enough(self, dataset: Dataset) -> bool:
        texts, labels = set(map(dataset.key, dataset.train["text"])), set(dataset.train["label"])
        return len(texts) >= MIN_TEXTS and len(labels) > 1 and not dataset.test.empty

    @property
    def _columns(self) -> AnswerColumns:
        return AnswerColumns(self.prediction, self.confidence, self.scores)


def _account(logged: list[Logged], labels: list[str]) -> list[str]:
    """What is odd about the answers. Where they seem to use other names than the labels, nothing can be judged."""
    known = spellings(labels)
    keys = [label_key(as_label(row.answer, known)) for row in logged]
    strange = pd.Series([row.answer[:40] for row, key in zip(logged, keys, strict=True) if key and key not in known])
    named = {*keys, *map(label_key, logged[0].classes)}
    unnamed = [f"'{label}'" for key, label in sorted(known.items()) if key not in named]
    if not any(keys):
        raise SecondguessError("Every answer is empty. Check dataset.prediction.")
    theirs = truncate_list((f"'{name}'" for name in strange.value_counts().index), 10)
    if unnamed and 2 * len(strange) >= sum(map(bool, keys)) and 2 * len(unnamed) >= len(known):
        raise SecondguessError(
            f"The model's names for the classes differ from the data's. The model says {theirs}; the data has "
            f"{truncate_list(unnamed, 10)}. Rename those on one side."
        )
    if logged[0].classes and known.keys().isdisjoint(map(label_key, logged[0].classes)):
        raise SecondguessError(
            f"The columns of scores are for {truncate_list(logged[0].classes, 10)}; the data has "
            f"{truncate_list(known.values(), 10)}. Each must be named by dataset.scores and a label."
        )
    notes = []
    if len(strange):
        notes.append(f"Answers that are no label count as errors: {len(strange):,} ({theirs}).")
        notes[-1] += f" The model never says {truncate_list(unnamed, 10)}; is one another name for these?" * bool(
            unnamed
        )
    if empty := keys.count(""):
        notes.append(f"Empty answers count as errors: {empty:,}.")
    accuracy = np.mean([key == label_key(label) for key, label in zip(keys, labels, strict=True)])
    if accuracy >= NEAR_PERFECT:
        notes.append(
            f"Warning: the model is right on {accuracy:.1%} of the rows. Was it trained on them, or were the labels "
            "copied from its answers?"
        )
    return notes
