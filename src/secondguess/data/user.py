"""A dataset from the user's own files, with an account of what was done to them."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from secondguess.data.copies import copy_key, duplicate_key
from secondguess.data.dataset import Dataset, Source
from secondguess.data.grouping import find_grouping, grouped
from secondguess.data.reader import RowReader
from secondguess.data.rows import Rows
from secondguess.data.splits import Key
from secondguess.errors import SecondguessError
from secondguess.files.advice import Adviser, columns_taken
from secondguess.files.folders import data_checksum
from secondguess.files.guessing import adapt, guess
from secondguess.files.labels import joined_labels, label_key, usual_spellings
from secondguess.files.options import Typed, quoted_names
from secondguess.files.reading import check_size
from secondguess.files.schema import Schema, Specs, Task
from secondguess.files.streams import Dialect
from secondguess.files.table import MAX_ROWS, InputTable, truncate_list
from secondguess.messages import Message
from secondguess.store.component import Share

MAX_CLASSES = 1000
MIN_DEV_ROWS = 4  # before `certify` takes its share

# A notebook's tables while it runs on them, by the path of the copy that `rerun` reads.
IN_MEMORY: dict[Path, Callable[[], InputTable]] = {}


class Unsplit(NamedTuple):
    parts: dict[str, Rows]  # the labelled rows of each file, with one spelling for each label
    unlabelled: Rows  # the main file's other rows
    schema: Schema
    written_by: str | None


class UserFiles(Source):
    tasks: ClassVar[tuple[Task, ...]] = ("classification", "rewriting")

    path: str
    dev: str | None = None
    test: str | None = None
    text: Typed = None
    label: str | None = None
    group: str | None = None  # a column, or `similar`
    time: str | None = None
    join: str | None = None
    join_on: Typed = None
    where: Typed = None
    rename: Typed = None
    encoding: str | None = None
    separator: str | None = None
    dev_share: Share = 0.25  # of what is left after the test split
    test_share: Share = 0.15
    fold_digits: bool | None = None  # whether texts that differ only in numbers are copies; None, but for the splits
    title: str | None = None  # what to call a file whose name is not the user's

    def read(self, task: Task) -> Dataset:
        notes: list[Message] = []
        parts, unlabelled, schema, written_by = self.unsplit(task, notes)
        times = parts["train"].times
        if times is not None and len(np.unique(times[~np.isnan(times)])) < 2:
            raise SecondguessError(f"dataset.time cannot tell the latest rows, as '{self.time}' has no two times.")
        key = copy_key if self.fold_digits and schema.classifying else duplicate_key
        dataset = self._split(parts, schema.classifying, key)
        if not self._enough(dataset) and key is copy_key:
            dataset = self._split(parts, schema.classifying, duplicate_key)
            alike = "Most texts differ only in their numbers, so the test rows are much like the training rows."
            notes.append(Message(f"{alike} If the numbers decide the label, set dataset.fold_digits=false."))
        if not self._enough(dataset):
            undo = f" The rows were grouped by '{schema.group}'; dataset.group='' undoes that." if schema.group else ""
            raise SecondguessError(
                f"Too few distinct {'groups' if schema.group else 'texts'}: that leaves {len(dataset.train)} training "
                f"rows in {len(set(dataset.train.labels))} classes, {len(dataset.dev)} dev and {len(dataset.test)} "
                f"test rows. Give at least 30 rows with several for each label, and preferably a few hundred.{undo}"
            )
        notes += map(Message, (*_on_duplicates(parts, dataset.key), *_on_splits(parts["train"])))
        if schema.classifying and self.dev_share:
            notes += map(Message, _on_rare_classes(parts["train"], dataset))
        sums = {name: data_checksum(path) for name, path in self._paths().items()}
        if self.join:
            sums["join"] = data_checksum(Path(self.join).expanduser())
        return replace(
            dataset, checksums=sums, notes=notes, unlabelled=unlabelled, schema=schema, written_by=written_by
        )

    def asked(self, task: Task) -> Schema:
        return Schema.asked(self.model_dump(), task, self.has_answers)

    def unsplit(self, task: Task, notes: list[Message]) -> Unsplit:
        asked, paths = self.asked(task), self._paths()
        main, schema, written_by = self._read_first(paths.pop("train"), asked, notes)
        if grouping := find_grouping(main, _wrong(main, schema)) if asked.group is None else None:
            schema = schema.but(group=grouping.name)
            notes.append(Message(f"{grouping.reason}, so such rows stay together. To undo that, add dataset.group=''"))
        whole = {"train": main}
        whole |= {name: self._read_later(path, schema, schema.specs(asked), notes) for name, path in paths.items()}
        if schema.group:
            whole = dict(zip(whole, grouped(list(whole.values()), schema.group), strict=True))
        parts = {name: rows.take(rows.labelled) if "" in rows.labels else rows for name, rows in whole.items()}
        if schema.classifying:
            parts = _in_one_spelling(parts, notes)
            notes += map(Message, _on_classes(parts["train"]))
        return Unsplit(parts, whole["train"].take(~main.labelled), schema, written_by)

    def _split(self, parts: dict[str, Rows], classifying: bool, key: Key) -> Dataset:
        return Dataset.from_files(parts, self.test_share, self.dev_share, classifying, key)

    def _enough(self, dataset: Dataset) -> bool:
        return (
            len(dataset.dev) >= MIN_DEV_ROWS
            and len(dataset.test) > 0
            and (len(set(dataset.train.labels)) > 1 or (dataset.train.groups is None and not self.time))
        )

    def _paths(self) -> dict[str, Path]:
        given = {"train": self.path, "dev": self.dev, "test": self.test}
        return {name: Path(path).expanduser() for name, path in given.items() if path}

    def _read_first(self, path: Path, asked: Schema, notes: list[Message]) -> tuple[Rows, Schema, str | None]:
        dialect = asked.dialect.for_other_files() if self.title else asked.dialect  # A frame's copy is UTF-8.
        with _opened(path, asked, asked.specs(), dialect, self.title) as table:
            found = guess(table, asked, asked.specs())
            reader = RowReader(table, found, needs_labels=True)
            adviser = Adviser(table, asked, found)
            written_by = reader.survey(ids=True, adviser=adviser)
            rows = _all_rows(reader)
        on_answers = adviser.on_answers(rows.labels, rows.logged) if rows.logged else []
        rows = reader.scaled(rows)
        notes += [*columns_taken(table, found), *map(Message, table.notes), *on_answers]
        notes += [*adviser.on_other_columns(), *_on_left_out(reader)]
        return rows, reader.schema, written_by

    def _read_later(self, path: Path, schema: Schema, specs: Specs, notes: list[Message]) -> Rows:
        with _opened(path, schema, specs, schema.dialect.for_other_files()) as table:
            reader = RowReader(table, adapt(table, schema, specs), needs_labels=True)
            rows = _all_rows(reader)
        notes += [*columns_taken(table, reader.schema), *map(Message, table.notes), *_on_left_out(reader)]
        return rows


def _opened(
    path: Path, schema: Schema, specs: Specs, dialect: Dialect, name: str | None = None
) -> AbstractContextManager[InputTable]:
    if path in IN_MEMORY:
        return nullcontext(IN_MEMORY[path]())
    check_size(path)
    return schema.open(path, specs, dialect, name=name)


def _wrong(rows: Rows, schema: Schema) -> np.ndarray | None:
    """An audited model's errors."""
    if rows.logged is None:
        return None
    said = schema.naming.as_labels(rows.logged.answers, set(rows.labels) - {""})
    return np.array([label_key(answer) != label_key(label) for answer, label in zip(said, rows.labels, strict=True)])


def _all_rows(reader: RowReader) -> Rows:
    """Those that have a text. Some must have a label too."""
    batches, labelled = [], 0
    for rows, _ in reader.batches():
        batches.append(rows)
        labelled += len(rows) - rows.labels.count("")
        if labelled > MAX_ROWS:
            raise SecondguessError(f"{reader.table.name} has more than the limit of {MAX_ROWS:,} rows. Use a sample.")
    if not labelled:
        raise SecondguessError(f"{reader.table.name} has no row with both a text and a label.")
    return reader.finished(Rows.join(batches))


def _on_left_out(reader: RowReader) -> Iterator[Message]:
    if places := truncate_list(reader.left_out):
        yield Message(f"{reader.table.name}: rows with an empty text or label were left out: {places}.")


def _in_one_spelling(parts: dict[str, Rows], notes: list[Message]) -> dict[str, Rows]:
    merged = usual_spellings(Counter(label for rows in parts.values() for label in rows.labels))
    changes = truncate_list(f"'{old}' as '{new}'" for old, new in merged.items() if old != new)
    if not changes:
        return parts
    notes.append(Message(f"Labels that differ only in case, spacing or a final .0 were merged, reading {changes}."))
    return {name: replace(rows, labels=[merged[label] for label in rows.labels]) for name, rows in parts.items()}


def _on_classes(rows: Rows) -> Iterator[str]:
    counts = Counter(rows.labels)
    if len(counts) < 2:
        raise SecondguessError(f"Every row has the label '{rows.labels[0]}'. A classifier needs at least two.")
    if len(counts) > MAX_CLASSES:
        raise SecondguessError(
            f"There are {len(counts):,} different labels, and the limit is {MAX_CLASSES:,}. Check dataset.label, "
            "or use model=pointer_generator if the column holds rewritten texts."
        )
    labels = sorted(counts, key=lambda label: (-counts[label], label))
    yield f"Found {len(labels):,} classes: {quoted_names(labels, 10)}."
    if joined := joined_labels(labels):
        yield (
            f"These look like several labels in one cell: {quoted_names(joined)}. A text takes one label, so each "
            "became a class of its own. Keep the main label of such rows, or leave them out."
        )


def _on_duplicates(parts: dict[str, Rows], key: Key) -> Iterator[str]:
    keys = {name: list(map(key, rows.texts)) for name, rows in parts.items()}
    if repeats := len(keys["train"]) - len(set(keys["train"])):
        labellings = Counter(text for text, _ in set(zip(keys["train"], parts["train"].labels, strict=True)))
        aside = ", numbers aside" if key is copy_key else ""
        together = parts["train"].groups is None and parts["train"].times is None
        yield (
            f"Rows that repeat an earlier text{aside}: {repeats:,}; texts with conflicting labels: "
            f"{sum(count > 1 for count in labellings.values()):,}. All were kept"
            + (", and the copies of a text stay in one split." if together else ".")
        )
    for name, other, file in (("dev", "train", "training"), ("test", "train", "training"), ("test", "dev", "dev")):
        known = set(keys.get(other, ()))
        if shared := sum(text in known for text in keys.get(name, ())):
            yield f"Texts of your {name} file that are also in the {file} file: {shared:,}. They flatter it."


def _on_splits(rows: Rows) -> Iterator[str]:
    if rows.groups is not None:
        yield f"The {len(rows):,} rows form {len(np.unique(rows.groups)):,} groups. Each stays in one split."
    if rows.times is not None:
        yield "The earliest rows are fitted on, and the latest are held out. The promise is for rows like the latest."
        if undated := int(np.isnan(rows.times).sum()):
            yield f"Rows without a time count as the earliest: {undated:,}."


def _on_rare_classes(file: Rows, dataset: Dataset) -> Iterator[str]:
    trained = set(dataset.train.labels)
    if single := [label for label, count in Counter(file.labels).items() if count == 1 and label in trained]:
        yield f"Classes with one example go to the training split, and are not tested: {quoted_names(single)}."
    for name, rows in (("dev", dataset.dev), ("test", dataset.test)):
        unseen = [label for label in rows.labels if label not in trained]
        if len(unseen) == len(rows):
            raise SecondguessError(f"No label of the {name} rows occurs in the training rows. Check dataset.label.")
        if unseen:
            labels = quoted_names(dict.fromkeys(unseen))
            yield f"{name.title()} rows with a label unseen in training count as errors: {len(unseen):,} ({labels})."
