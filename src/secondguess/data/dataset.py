"""A dataset, and the base class of the places that one comes from."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import ClassVar

import numpy as np

from secondguess.data.rows import Rows
from secondguess.data.splits import Splits, few_shots, with_label_noise
from secondguess.errors import SecondguessError
from secondguess.files import columns
from secondguess.files.folders import data_checksum
from secondguess.files.reading import open_table
from secondguess.files.schema import FILE, Schema, Task
from secondguess.files.table import truncate_list
from secondguess.messages import Message
from secondguess.store.component import Count, Rate, Settings
from secondguess.store.files import write_json


@dataclass(frozen=True)
class Dataset(Splits):
    """`Dataset(train, dev, test, checksums)`, from `Rows` or from data frames with the columns `text` and `label`.

    Where the splits also have `intent` and `slots`, an NLU model judges a rewriter.
    """

    checksums: dict[str, str] = field(default_factory=dict)  # of the files that were read
    notes: list[Message] = field(default_factory=list)
    unlabelled: Rows = field(default_factory=Rows.unlabelled)  # the rows of a user's file that are in no split
    shifted: dict[str, list[str]] = field(default_factory=dict)  # real variants of the test texts, by name
    written_by: str | None = None  # the command of ours whose result the file is
    schema: Schema = field(default_factory=Schema)  # by which a run reads later tables

    def save_schema(self, folder: Path) -> None:
        write_json(folder / FILE, self.schema.model_dump(mode="json"))


class Source(Settings):
    """Where a dataset comes from. A subclass implements `read`."""

    tasks: ClassVar[tuple[Task, ...]] = ("classification",)
    has_answers: ClassVar[bool] = False  # whether its rows hold another model's answers

    name: str
    certify: Rate = 0.0
    out_of_scope: str | None = None  # a file of texts that belong to no class
    unseen_classes: Rate = 0.0
    shots: Count | None = None  # the training rows to keep of each class
    label_noise: Rate = 0.0  # the share of the training rows that get another label

    @abstractmethod
    def read(self, task: Task) -> Dataset: ...

    def load(self, task: Task) -> Dataset:
        """Out-of-scope texts that are asked for replace any that the dataset has."""
        dataset = self.read(task)
        dataset = replace(dataset, schema=dataset.schema.but(task=task))
        if self.unseen_classes:
            labels, tested = set(dataset.train.labels), dataset.test.labels
            dataset = dataset.without_classes(self.unseen_classes)
            kept = np.isin(tested, dataset.test.labels)
            shifted = {name: list(compress(texts, kept)) for name, texts in dataset.shifted.items()}
            dataset = replace(dataset, shifted=shifted)
            gone = truncate_list(sorted(labels - set(dataset.train.labels)), 10)
            dataset.notes.append(Message(f"Classes held out as out of scope: {gone}."))
        if self.out_of_scope:
            path = Path(self.out_of_scope).expanduser()
            texts = _texts(path) + (dataset.out_of_scope["test"] if self.unseen_classes else [])
            sums = dataset.checksums | {"out_of_scope": data_checksum(path)}
            dataset = replace(dataset, out_of_scope={"test": texts}, checksums=sums)
        if self.shots:
            dataset = replace(dataset, train=few_shots(dataset.train, self.shots))
        if self.label_noise:
            dataset = replace(dataset, train=with_label_noise(dataset.train, self.label_noise))
        return dataset.set_aside(self.certify) if self.certify else dataset


def _texts(path: Path) -> list[str]:
    spec = columns.ColumnSpec("dataset.text=", None, columns.TEXT)
    with open_table(path, [spec]) as table:
        indices = spec.matches(table.header)
        if len(indices) != 1:
            raise SecondguessError(f"dataset.out_of_scope: {path} needs one column called text, or a text a line.")
        texts = list(filter(None, (table.text(row, indices[0]) for row in table.rows)))
    if not texts:
        raise SecondguessError(f"dataset.out_of_scope: {path} has no text.")
    return texts
