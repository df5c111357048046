"""A dataset from the user's own files, with an account of what was done to them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from secondguess.data.copies import copy_key, duplicate_key
from secondguess.data.dataset import Dataset, Source, Task
from secondguess.data.layout import Layout, RowReader
from secondguess.data.naming import Naming
from secondguess.data.near_copies import near_copy_groups
from secondguess.data.other_columns import notes_on_other_columns
from secondguess.data.proposals import surveyed_rows
from secondguess.data.rows import Rows
from secondguess.data.splits import Key
from secondguess.errors import SecondguessError
from secondguess.files import columns
from secondguess.files.columns import ColumnSpec
from secondguess.files.folders import data_checksum, data_files
from secondguess.files.labels import joined_labels, usual_spellings
from secondguess.files.options import Typed, parse_mapping, quoted_names
from secondguess.files.streams import Dialect, unpacks_to_more_than
from secondguess.files.table import Row, truncate_list
from secondguess.store.component import Share

MAX_BYTES = 1 << 30
MAX_ROWS = 1_000_000
MAX_CLASSES = 1000
MIN_DEV_ROWS = 4  # before `certify` takes its share
SIMILAR = "similar"


class UserFiles(Source):
    tasks: ClassVar[tuple[Task, ...]] = ("classification", "rewriting")

    path: str
    dev: str | None = None
    test: str | None = None
    text: Typed = None
    label: str | None = None
    group: str | None = None  # a column, or `similar`
    time: str | None = None
    where: Typed = None
    rename: Typed = None
    encoding: str | None = None
    separator: str | None = None
    dev_share: Share = 0.25  # of what is left after the test split
    test_share: Share = 0.15
    fold_digits: bool = False  # whether texts that differ only in their numbers stay in one split
    title: str | None = None  # what to call a file whose name is not the user's

    def read(self, task: Task) -> Dataset:
        notes: list[str] = []
        (parts, unlabelled), classifying = self.unsplit(task, notes), task == "classification"
        if (times := parts["train"].times) is not None and len(np.unique(times[~np.isnan(times)])) < 2:
            raise SecondguessError(f"dataset.time cannot tell the latest rows, as '{self.time}' has no two times.")
        dataset = self._split(parts, classifying, copy_key if self.fold_digits and classifying else duplicate_key)
        if not self._enough(dataset) and dataset.key is copy_key:
            dataset = self._split(parts, classifying, duplicate_key)
            notes.append("Most texts differ only in their numbers, so the test rows are much like the training rows.")
        if not self._enough(dataset):
            raise SecondguessError(
                f"Too few distinct {'groups' if self.group else 'texts'}: that leaves {len(dataset.train)} training "
                f"rows in {len(set(dataset.train.labels))} classes, {len(dataset.dev)} dev and {len(dataset.test)} "
                "test rows. Give at least 30 rows with several for each label, and preferably a few hundred."
            )
        _note_duplicates(parts, dataset.key, notes)
        notes += _split_notes(parts["train"])
        if classifying and self.dev_share:
            _note_rare_classes(parts["train"], dataset, notes)
        sums = {name: data_checksum(path) for name, path in self.paths().items()}
        return replace(dataset, checksums=sums, notes=notes, unlabelled=unlabelled)

    def _split(self, parts: dict[str, Rows], classifying: bool, key: Key) -> Dataset:
        return Dataset.from_files(parts, self.test_share, self.dev_share, classifying, key)

    def _enough(self, dataset: Dataset) -> bool:
        return (
            len(dataset.dev) >= MIN_DEV_ROWS
            and len(dataset.test) > 0
            and (len(set(dataset.train.labels)) > 1 or not (self.group or self.time))
        )

    def paths(self) -> dict[str, Path]:
        given = {"train": self.path, "dev": self.dev, "test": self.test}
        return {name: Path(path).expanduser() for name, path in given.items() if path}

    def unsplit(self, task: Task, notes: list[str]) -> tuple[dict[str, Rows], Rows]:
        """The labelled rows of each file in `paths`, with one spelling for each label; and the main file's others."""
        layout, paths = self.layout(task), self.paths()
        main = self.rows(paths.pop("train"), layout, notes)
        if layout.answers:
            layout = replace(layout, answers=layout.answers._replace(audited=main.logged))
        whole = {"train": main} | {name: self.rows(one, layout.for_other_files(), notes) for name, one in paths.items()}
        if self.group and any(rows.groups is None for rows in whole.values()):
            whole = with_near_copy_groups(whole)
        parts = {name: rows.take(rows.labelled) if "" in rows.labels else rows for name, rows in whole.items()}
        if task == "classification":
            _merge_spellings(parts, notes)
            _check_classes(parts["train"], notes)
        return parts, whole["train"].take(~main.labelled)

    def layout(self, task: Task) -> Layout:
        text, label = (columns.TEXT, columns.LABEL) if task == "classification" else (columns.SOURCE, columns.TARGET)
        group = ColumnSpec("dataset.group=", self.group, (), optional=True)
        group = group._replace(chosen=None, obvious=(SIMILAR,)) if self.group == SIMILAR else group
        dialect = Dialect(self.encoding, self.separator)
        return Layout(
            ColumnSpec("dataset.text=", self.text, text),
            ColumnSpec("dataset.label=", self.label, label),
            classifying=task == "classification",
            group=group if self.group else None,
            time=ColumnSpec("dataset.time=", self.time, (), optional=True),
            dialect=dialect.for_other_files() if self.title else dialect,  # A stored data frame is UTF-8.
            where=parse_mapping(self.where, "where"),
            naming=Naming.of(self.rename),
        )

    def rows(self, path: Path, layout: Layout, notes: list[str]) -> Rows:
        """The rows of one file that have a text. Some must have a label too, unless that column is optional."""
        _check_size(path)
        needs_labels, main = bool(layout.label and not layout.label.optional), not layout.inherited
        batches, sample, left_out, count = list[Rows](), list[Row](), list[str](), 0
        with layout.open(path, name=self.title if main else None) as table:
            reader = RowReader(table, layout)
            for rows, records in reader.batches(blank=left_out):
                batches.append(rows)
                sample += records[: surveyed_rows(table) - len(sample)]
                if needs_labels and "" in rows.labels:
                    left_out += [one.where for one, label in zip(records, rows.labels, strict=True) if not label]
                    count -= rows.labels.count("")
                if (count := count + len(rows)) > MAX_ROWS:
                    raise SecondguessError(f"{table.name} has more than the limit of {MAX_ROWS:,} rows. Use a sample.")
            if not count:
                raise SecondguessError(
                    f"{table.name} has no row with {'both a text and a label' if needs_labels else 'a text'}."
                )
            whole = reader.finished(Rows.join(batches))
            whole = self._checked(reader, whole, sample) if main else whole
            notes += [*_account(reader), *table.notes, *(notes_on_other_columns(reader, sample) if main else ())]
        if left_out:
            notes.append(f"{table.name}: rows with an empty text or label were left out: {truncate_list(left_out)}.")
        return whole

    def _checked(self, reader: RowReader, rows: Rows, sample: list[Row]) -> Rows:
        """For a subclass that judges its main file as a whole."""
        return rows


def _account(reader: RowReader) -> list[str]:
    """Which columns were taken."""
    table, layout = reader.table, reader.layout
    note = f"{table.name}: the texts are in {quoted_names(table.header[index] for index in reader.texts)}"
    if reader.label is not None:
        note += f" and the {'labels' if layout.classifying else 'targets'} in '{table.header[reader.label]}'"
    return [f"{note}.", *([reader.logged.account()] if reader.logged else [])]


def with_near_copy_groups(parts: dict[str, Rows]) -> dict[str, Rows]:
    """For `dataset.group=similar`. A group may span several files."""
    groups = near_copy_groups([text for rows in parts.values() for text in rows.texts])[0]
    ends = np.cumsum([len(rows) for rows in parts.values()])
    return {name: replace(parts[name], groups=one) for name, one in zip(parts, np.split(groups, ends), strict=False)}


def _check_size(path: Path) -> None:
    files = data_files(path)
    if sum(file.stat().st_size for file in files) > MAX_BYTES or (
        path.is_file() and unpacks_to_more_than(path, MAX_BYTES)
    ):
        raise SecondguessError(f"{path} is larger than the limit of 1 GB, unpacked. Train on a sample of it.")


def _merge_spellings(parts: dict[str, Rows], notes: list[str]) -> None:
    merged = usual_spellings(Counter(label for rows in parts.values() for label in rows.labels))
    if changes := truncate_list(f"'{old}' as '{new}'" for old, new in merged.items() if old != new):
        notes.append(f"Labels that differ only in case, spacing or a final .0 were merged, reading {changes}.")
        parts |= {name: replace(rows, labels=[merged[one] for one in rows.labels]) for name, rows in parts.items()}


def _check_classes(rows: Rows, notes: list[str]) -> None:
    counts = Counter(rows.labels)
    if len(counts) < 2:
        raise SecondguessError(f"Every row has the label '{rows.labels[0]}'. A classifier needs at least two.")
    if len(counts) > MAX_CLASSES:
        raise SecondguessError(
            f"There are {len(counts):,} different labels, and the limit is {MAX_CLASSES:,}. Check dataset.label, "
            "or use model=pointer_generator if the column holds rewritten texts."
        )
    labels = sorted(counts, key=lambda label: (-counts[label], label))
    notes.append(f"Found {len(labels):,} classes: {quoted_names(labels, 10)}.")
    if joined := joined_labels(labels):
        notes.append(
            f"These look like several labels in one cell: {quoted_names(joined)}. A text takes one label, so each "
            "became a class of its own. Keep the main label of such rows, or leave them out."
        )


def _note_duplicates(parts: dict[str, Rows], key: Key, notes: list[str]) -> None:
    keys = {name: list(map(key, rows.texts)) for name, rows in parts.items()}
    if repeats := len(keys["train"]) - len(set(keys["train"])):
        labellings = Counter(text for text, _ in set(zip(keys["train"], parts["train"].labels, strict=True)))
        together = parts["train"].groups is None and parts["train"].times is None
        notes.append(
            f"Rows that repeat an earlier text{', numbers aside' * (key is copy_key)}: {repeats:,}; texts with "
            f"conflicting labels: {sum(count > 1 for count in labellings.values()):,}. All were kept"
            + (", and the copies of a text stay in one split." if together else ".")
        )
    for name, other in (("dev", "train"), ("test", "train"), ("test", "dev")):
        known, file = set(keys.get(other, ())), other.replace("train", "training")
        if shared := sum(text in known for text in keys.get(name, ())):
            notes.append(f"Texts of your {name} file that are also in the {file} file: {shared:,}. They flatter it.")


def _split_notes(rows: Rows) -> Iterator[str]:
    if rows.groups is not None:
        yield f"The {len(rows):,} rows form {len(np.unique(rows.groups)):,} groups. Each stays in one split."
    if rows.times is not None:
        yield "The earliest rows are fitted on, and the latest are held out. The promise is for rows like the latest."
        if undated := int(np.isnan(rows.times).sum()):
            yield f"Rows without a time count as the earliest: {undated:,}."


def _note_rare_classes(file: Rows, dataset: Dataset, notes: list[str]) -> None:
    trained = set(dataset.train.labels)
    if single := [label for label, count in Counter(file.labels).items() if count == 1 and label in trained]:
        names = quoted_names(single)
        notes.append(f"Classes with one example go to the training split, and are not tested: {names}.")
    for name, rows in (("dev", dataset.dev), ("test", dataset.test)):
        unseen = [label for label in rows.labels if label not in trained]
        if len(unseen) == len(rows):
            raise SecondguessError(f"No label of the {name} rows occurs in the training rows. Check dataset.label.")
        if unseen:
            labels = quoted_names(dict.fromkeys(unseen))
            notes.append(
                f"{name.title()} rows with a label unseen in training count as errors: {len(unseen):,} ({labels})."
            )
