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
from secondguess.files.labels import joined_labels, label_key, majority, usual_spellings
from secondguess.files.options import Typed, quoted_names
from secondguess.files.proposals import UNLABELLED
from secondguess.files.reading import check_size
from secondguess.files.schema import Schema, Specs, Task
from secondguess.files.streams import Dialect
from secondguess.files.table import MAX_ROWS, ONE_LABEL, InputTable, truncate_list
from secondguess.files.tally import Tally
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
    label: Typed = None
    one_hot: Typed = None
    combine_labels: bool = False
    group: str | None = None  # a column, or `similar`
    time: str | None = None
    join: str | None = None
    join_on: Typed = None
    where: Typed = None
    rename: Typed = None
    encoding: str | None = None
    separator: str | None = None
    keep_repeats: bool = False  # whether a dev or test file keeps the texts that an earlier file has too
    dev_share: Share = 0.25  # of what is left after the test split
    test_share: Share = 0.15
    fold_digits: bool | None = None  # whether texts that differ only in numbers are copies; None, but for the splits
    stable_splits: bool = False  # whether each text's own hash decides its split
    title: str | None = None  # what to call a file whose name is not the user's

    def read(self, task: Task) -> Dataset:
        notes: list[Message] = []
        parts, unlabelled, schema, written_by = self.unsplit(task, notes)
        times = parts["train"].times
        if times is not None and len(np.unique(times[~np.isnan(times)])) < 2:
            raise SecondguessError(f"dataset.time cannot tell the latest rows, as '{self.time}' has no two times.")
        key = copy_key if self.fold_digits and schema.classifying else duplicate_key
        dataset = self._split(self._apart(parts, key), schema.classifying, key)
        if not self._enough(dataset) and key is copy_key:
            dataset = self._split(self._apart(parts, duplicate_key), schema.classifying, duplicate_key)
            alike = "Most texts differ only in their numbers, so the test rows are much like the training rows."
            notes.append(Message(f"{alike} If the numbers decide the label, set dataset.fold_digits=false."))
        notes += _on_repeats(parts, self._apart(parts, dataset.key))
        if not self._enough(dataset):
            undo = f" The rows were grouped by '{schema.group}'; dataset.group='' undoes that." if schema.group else ""
            raise SecondguessError(
                f"Too few distinct {'groups' if schema.group else 'texts'}: that leaves {len(dataset.train)} training "
                f"rows in {len(set(dataset.train.labels))} classes, {len(dataset.dev)} dev and {len(dataset.test)} "
                f"test rows. Give at least 30 rows with several for each label, and preferably a few hundred.{undo}"
            )
        notes += map(Message, (*_on_duplicates(parts["train"], dataset.key), *_on_splits(parts["train"])))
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
            notes.append(_on_classes(parts["train"]))
            labels = dict.fromkeys(label for rows in parts.values() for label in rows.labels)
            if not self.combine_labels and (joined := joined_labels(labels)):
                raise SecondguessError(f"These are several labels in one cell: {quoted_names(joined)}. {ONE_LABEL}")
        return Unsplit(parts, whole["train"].take(~main.labelled), schema, written_by)

    def _apart(self, parts: dict[str, Rows], key: Key) -> dict[str, Rows]:
        """Each text in one file: the training file before the test file, and that before the dev file.

        Another group's or a later day's copy is a new text. In place of a dev file that is used up, dev is drawn.
        """
        if self.keep_repeats or len(parts) == 1 or parts["train"].groups is not None or self.time:
            return parts
        seen: set[str] = set()
        apart = {}
        for name in filter(parts.__contains__, ("train", "test", "dev")):
            keys = list(map(key, parts[name].texts))
            apart[name] = parts[name].take([text not in seen for text in keys]) if seen else parts[name]
            seen.update(keys)
        return {name: rows for name, rows in apart.items() if len(rows) or name != "dev"}

    def _split(self, parts: dict[str, Rows], classifying: bool, key: Key) -> Dataset:
        return Dataset.from_files(parts, self.test_share, self.dev_share, classifying, key, self.stable_splits)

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
            adviser.refuse_sparse_label()
            written_by = reader.survey(ids=True, adviser=adviser)
            rows = reader.scaled(_all_rows(reader))
        for given in rows.answers.values():
            adviser.refuse_other_names(Tally(rows.labels, given, found.naming))
            adviser.refuse_pooled_models(rows.texts, given.answers)
        notes += [*columns_taken(table, found), *map(Message, table.notes), *adviser.on_confidence()]
        notes += [*adviser.on_other_columns(), *_on_left_out(reader)]
        return rows, reader.schema.but(rater_error=_rater_error(rows.votes or [], notes)), written_by

    def _read_later(self, path: Path, schema: Schema, specs: Specs, notes: list[Message]) -> Rows:
        with _opened(path, schema, specs, schema.dialect.for_other_files()) as table:
            reader = RowReader(table, adapt(table, schema, specs), needs_labels=True)
            reader.survey(ids=False)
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
        raise SecondguessError(f"{reader.table.name} has no row with both a text and a label. {UNLABELLED}")
    return reader.finished(Rows.join(batches))


def _on_left_out(reader: RowReader) -> Iterator[Message]:
    if places := truncate_list(reader.left_out):
        yield Message(f"{reader.table.name}: rows with an empty text or label were left out: {places}.")


def _rater_error(votes: list[tuple[str, ...]], notes: list[Message]) -> float | None:
    """The share of the votes that differ from the majority of their row's other votes, where those have one."""
    rows = Counter(tuple(sorted(map(label_key, row))) for row in votes if len(row) > 1)
    differs: Counter[bool] = Counter()
    for row, count in rows.items():
        for vote, same in Counter(row).items():
            place = row.index(vote)
            if others := majority(row[:place] + row[place + 1 :]):
                differs[vote != others] += count * same
    if not differs:
        return None
    error = differs[True] / differs.total()
    split = sum(count for row, count in rows.items() if row[0] != row[-1])
    text = (
        f"The raters disagree on {split:,} of the {rows.total():,} rows with several votes ({split / rows.total():.1%})"
        f", and one rater differs from the others' majority in {error:.1%} of the votes. The commonest is the label"
    )
    tied = sum(count for row, count in rows.items() if not majority(row))
    notes.append(Message(f"{text}; the {tied:,} rows with a tie have none." if tied else f"{text}."))
    return error


def _in_one_spelling(parts: dict[str, Rows], notes: list[Message]) -> dict[str, Rows]:
    merged = usual_spellings(Counter(label for rows in parts.values() for label in rows.labels))
    changes = truncate_list(f"'{old}' as '{new}'" for old, new in merged.items() if old != new)
    if not changes:
        return parts
    notes.append(Message(f"Labels that differ only in case, spacing or a final .0 were merged, reading {changes}."))
    return {name: replace(rows, labels=[merged[label] for label in rows.labels]) for name, rows in parts.items()}


def _on_classes(rows: Rows) -> Message:
    counts = Counter(rows.labels)
    if len(counts) < 2:
        raise SecondguessError(f"Every row has the label '{rows.labels[0]}'. A classifier needs at least two.")
    if len(counts) > MAX_CLASSES:
        raise SecondguessError(
            f"There are {len(counts):,} different labels, and the limit is {MAX_CLASSES:,}. Check dataset.label, "
            "or use model=pointer_generator if the column holds rewritten texts."
        )
    labels = sorted(counts, key=lambda label: (-counts[label], label))
    return Message(f"Found {len(labels):,} classes: {quoted_names(labels, 10)}.")


def _on_repeats(parts: dict[str, Rows], apart: dict[str, Rows]) -> Iterator[Message]:
    undo = "To keep them, add dataset.keep_repeats=true"
    if "test" in apart and not len(apart["test"]):
        raise SecondguessError(f"Every text of your test file is in the training file, so it tests nothing. {undo}")
    for name, rows in parts.items():
        other = "the training or the test file" if name == "dev" and "test" in parts else "the training file"
        if count := len(rows) - len(apart.get(name, ())):
            yield Message(f"Texts of your {name} file that are also in {other} were left out: {count:,}. {undo}")


def _on_duplicates(rows: Rows, key: Key) -> Iterator[str]:
    keys = list(map(key, rows.texts))
    if repeats := len(keys) - len(set(keys)):
        labellings = Counter(text for text, _ in set(zip(keys, rows.labels, strict=True)))
        aside = ", numbers aside" if key is copy_key else ""
        together = rows.groups is None and rows.times is None
        yield (
            f"Rows that repeat an earlier text{aside}: {repeats:,}; texts with conflicting labels: "
            f"{sum(count > 1 for count in labellings.values()):,}. All were kept"
            + (", and the copies of a text stay in one split." if together else ".")
        )


def _on_splits(rows: Rows) -> Iterator[str]:
    if rows.groups is not None:
        yield f"The {len(rows):,} rows form {len(np.unique(rows.groups)):,} groups. Each stays in one split."
    if rows.times is not None:
        yield "The earliest rows are fitted on, and the latest are held out. The promise is for rows like the latest."
        if undated := int(np.isnan(rows.times).sum()):
            yield f"Rows without a time are spread over the splits: {undated:,}."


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
