"""A dataset from the user's own files, with an account of what was done to them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from secondguess.data.copies import copy_key, duplicate_key
from secondguess.data.dataset import Dataset, Source, Task
from secondguess.data.files import columns
from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.folders import data_checksum, data_files
from secondguess.data.files.reading import open_table
from secondguess.data.files.streams import unpacks_to_more_than
from secondguess.data.files.table import InputTable, Row, literal, truncate_list
from secondguess.data.labels import joined_labels, usual_spellings
from secondguess.data.splits import Key
from secondguess.errors import SecondguessError
from secondguess.store.component import Share

MAX_BYTES = 1 << 30
MAX_ROWS = 1_000_000
MAX_CLASSES = 1000
MIN_DEV_ROWS = 4  # before `certify` takes its share


class UserFiles(Source):
    tasks: ClassVar[tuple[Task, ...]] = ("classification", "rewriting")

    path: str
    dev: str | None = None
    test: str | None = None
    text: str | None = None
    label: str | None = None
    dev_share: Share = 0.25  # of what is left after the test split
    test_share: Share = 0.15
    fold_digits: bool = False  # whether texts that differ only in their numbers stay in one split
    title: str | None = None  # what to call a file whose name is not the user's

    def read(self, task: Task) -> Dataset:
        notes: list[str] = []
        parts, classifying = self.unsplit(task, notes), task == "classification"
        if classifying and self.dev_share:
            _note_single_examples(parts["train"], notes)
        dataset = self._split(parts, classifying, copy_key if self.fold_digits and classifying else duplicate_key)
        if not self._enough(dataset) and dataset.key is copy_key:
            dataset = self._split(parts, classifying, duplicate_key)
            notes.append("Most texts differ only in their numbers, so the test rows are much like the training rows.")
        if not self._enough(dataset):
            raise SecondguessError(
                f"Too few distinct texts: that leaves {len(dataset.train)} training, {len(dataset.dev)} dev and "
                f"{len(dataset.test)} test rows. "
                "Give at least 30 rows with several for each label, and preferably a few hundred."
            )
        _note_duplicates(parts, dataset.key, notes)
        if classifying and self.dev_share:
            _note_unseen(dataset, notes)
        sums = {name: data_checksum(path) for name, path in self.paths().items()}
        return replace(dataset, checksums=sums, notes=notes)

    def _split(self, parts: dict[str, pd.DataFrame], classifying: bool, key: Key) -> Dataset:
        return Dataset.from_files(parts, self.test_share, self.dev_share, classifying, key)

    def _enough(self, dataset: Dataset) -> bool:
        return len(dataset.dev) >= MIN_DEV_ROWS and not dataset.test.empty

    def paths(self) -> dict[str, Path]:
        given = {"train": self.path, "dev": self.dev, "test": self.test}
        return {name: Path(path).expanduser() for name, path in given.items() if path}

    def unsplit(self, task: Task, notes: list[str]) -> dict[str, pd.DataFrame]:
        """The usable rows of each file in `paths`, with one spelling for each label."""
        parts = {name: self.rows(path, task, notes) for name, path in self.paths().items()}
        if task == "classification":
            _merge_spellings(parts, notes)
            _check_classes(parts["train"], notes)
        return parts

    def column_specs(self, task: Task) -> list[ColumnSpec]:
        """The columns that mark the header: the text, the label, and then any that a subclass adds."""
        obvious = (columns.TEXT, columns.LABEL) if task == "classification" else (columns.SOURCE, columns.TARGET)
        return [
            ColumnSpec("dataset.text=", self.text, obvious[0]),
            ColumnSpec("dataset.label=", self.label, obvious[1]),
        ]

    def further_columns(self, table: InputTable) -> dict[str, Callable[[Row], Any]]:
        """For a subclass: more columns of the frames, each with the function that reads it from a usable row."""
        return {}

    def rows(self, path: Path, task: Task, notes: list[str]) -> pd.DataFrame:
        """The rows of one file that have a text and a label: `text`, `label`, `line` and any further columns."""
        _check_size(path)
        specs, classifying = self.column_specs(task), task == "classification"
        records, incomplete = [], []
        with open_table(path, specs, name=self.title if path == Path(self.path) else None) as table:
            text, label = (column.index_in(table.header, table.name, specs[:2]) for column in specs[:2])
            if text == label:
                raise SecondguessError(f"dataset.text and dataset.label both mean the column '{table.header[text]}'.")
            further, read_label = self.further_columns(table), table.label if classifying else table.text
            taken = {text, label, *(index for column in specs[2:] for index in column.matches(table.header))}
            others = _OtherColumns(table, taken)
            for row in table.rows:
                pair = table.text(row, text), read_label(row, label)
                if all(pair):
                    records.append((*pair, row.number, *[read(row) for read in further.values()]))
                    others.see(row)
                else:
                    incomplete.append(row.where)
                if len(records) > MAX_ROWS:
                    raise SecondguessError(f"{table.name} has more than the limit of {MAX_ROWS:,} rows. Use a sample.")
        if not records:
            raise SecondguessError(f"{table.name} has no row with both a text and a label.")
        role = "labels" if classifying else "targets"
        notes.append(
            f"{table.name}: the texts are in '{table.header[text]}' and the {role} in '{table.header[label]}'."
        )
        if classifying and (names := others.possible_labels(len(records))):
            notes[-1] += f" Other columns that could be labels: {_quoted(names)}. dataset.label= chooses one."
        notes += table.notes
        if incomplete:
            notes.append(f"{table.name}: rows with an empty text or label were left out: {truncate_list(incomplete)}.")
        return pd.DataFrame(records, columns=["text", "label", "line", *further])


class _OtherColumns:
    """The values of the columns that were not taken, for as long as they are few enough to be classes."""

    def __init__(self, table: InputTable, taken: set[int]) -> None:
        self.header = table.header
        self.values = {index: set[str]() for index, name in enumerate(table.header) if name and index not in taken}

    def see(self, row: Row) -> None:
        for index, values in list(self.values.items()):
            values.add(literal(row.cells[index])[:100])
            if len(values) > MAX_CLASSES:
                del self.values[index]

    def possible_labels(self, rows: int) -> list[str]:
        return [self.header[index] for index, values in self.values.items() if 2 <= len(values - {""}) <= rows / 2]


def _check_size(path: Path) -> None:
    files = data_files(path)
    if sum(file.stat().st_size for file in files) > MAX_BYTES or (
        path.is_file() and unpacks_to_more_than(path, MAX_BYTES)
    ):
        raise SecondguessError(f"{path} is larger than the limit of 1 GB, unpacked. Train on a sample of it.")


def _quoted(names: Iterable[str], shown: int = 5) -> str:
    return truncate_list((f"'{name[:60]}'" for name in names), shown)


def _merge_spellings(parts: dict[str, pd.DataFrame], notes: list[str]) -> None:
    merged = usual_spellings(pd.concat(rows["label"] for rows in parts.values()).value_counts().to_dict())
    if changes := [f"'{old}' as '{new}'" for old, new in merged.items() if old != new]:
        notes.append(
            f"Labels that differ only in case, spacing or a final .0 were merged, reading {truncate_list(changes)}."
        )
        parts.update({name: rows.assign(label=rows["label"].map(merged)) for name, rows in parts.items()})


def _check_classes(rows: pd.DataFrame, notes: list[str]) -> None:
    counts = rows["label"].value_counts()
    if len(counts) < 2:
        raise SecondguessError(f"Every row has the label '{counts.index[0]}'. A classifier needs at least two.")
    if len(counts) > MAX_CLASSES:
        raise SecondguessError(
            f"There are {len(counts):,} different labels, and the limit is {MAX_CLASSES:,}. Check dataset.label, "
            "or use model=pointer_generator if the column holds rewritten texts."
        )
    labels = sorted(counts.index, key=lambda label: (-counts[label], label))
    notes.append(f"Found {len(labels):,} classes: {_quoted(labels, 10)}.")
    if joined := joined_labels(labels):
        notes.append(
            f"These look like several labels in one cell: {_quoted(joined)}. A text takes one label, so each became "
            "a class of its own. Keep the main label of such rows, or leave them out."
        )


def _note_single_examples(rows: pd.DataFrame, notes: list[str]) -> None:
    counts = rows["label"].value_counts()
    if single := list(counts.index[counts == 1]):
        notes.append(f"Classes with one example go to the training split, and are not tested: {_quoted(single)}.")


def _note_duplicates(parts: dict[str, pd.DataFrame], key: Key, notes: list[str]) -> None:
    keys = {name: rows["text"].map(key) for name, rows in parts.items()}
    if repeats := keys["train"].duplicated().sum():
        conflicts = (parts["train"]["label"].groupby(keys["train"]).nunique() > 1).sum()
        notes.append(
            f"Rows that repeat an earlier text{', numbers aside' * (key is copy_key)}: {repeats:,}; "
            f"texts with conflicting labels: {conflicts:,}. All were kept, and the copies of a text stay in one split."
        )
    for name in sorted(keys.keys() - {"train"}):
        if shared := keys[name].isin(keys["train"]).sum():
            notes.append(f"Texts of your {name} file that are also in the training file: {shared:,}. They flatter it.")


def _note_unseen(dataset: Dataset, notes: list[str]) -> None:
    for name, rows in (("dev", dataset.dev), ("test", dataset.test)):
        unseen = rows["label"][~rows["label"].isin(dataset.train["label"])]
        if len(unseen) == len(rows):
            raise SecondguessError(f"No label of the {name} rows occurs in the training rows. Check dataset.label.")
        if len(unseen):
            labels = _quoted(unseen.unique())
            notes.append(
                f"{name.title()} rows with a label unseen in training count as errors: {len(unseen):,} ({labels})."
            )
