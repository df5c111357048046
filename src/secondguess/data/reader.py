"""From a table and its schema to `Rows`: the one reader behind training, auditing, labelling and prediction."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from secondguess.data.copies import group_hashes
from secondguess.data.grouping import grouped
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.files.answers import AnswerReader
from secondguess.files.columns import ColumnSpec, columns_named
from secondguess.files.guessing import with_scales
from secondguess.files.labels import label_key, majority, spellings
from secondguess.files.options import holds_votes, option, quoted_names
from secondguess.files.schema import SIMILAR, ModelColumns, Schema
from secondguess.files.selecting import add_path, rows_not_rejected, rows_where
from secondguess.files.table import InputTable, Row, literal
from secondguess.files.times import parse_times

if TYPE_CHECKING:
    from secondguess.files.advice import Adviser

ROWS, CHARACTERS = 4096, 2_000_000  # the most in one batch
MISSING = ("NA", "NaN", "nan", "NULL")  # as R, pandas and databases write an empty cell


class RowReader:
    """`schema` names this table's own columns, as `guess` and `adapt` return it.

    With `needs_labels`, a row without a text is left out, and one without a label need not have readable answers.
    With `every_row`, those that `dataset.where` would leave out are only counted.
    """

    def __init__(self, table: InputTable, schema: Schema, needs_labels: bool = False, every_row: bool = False) -> None:
        self.table, self.schema, self._needs_labels = table, schema, needs_labels
        self.texts = columns_named(schema.text, table.header)
        self.label = self._column(schema.label)
        self.group = self._column(schema.group)
        self.time = self._column(schema.time)
        self.left_out: list[str] = []  # where the rows are that lack a text or a label that is needed
        self._ids: dict[str, int] = {}
        self._naming = schema.naming
        taken = [*self.texts, *columns_named(schema.label, table.header)]
        self._models = {name: AnswerReader(table, model, self._naming, taken) for name, model in schema.models.items()}
        for name, value in schema.conditions.items():
            if (column := self._column(name)) is not None:
                table.rows = rows_where(table, table.rows, column, value, keep_all=every_row)

    def batches(self) -> Iterator[tuple[Rows, list[Row]]]:
        """The table's rows, each batch with the records that it came from."""
        texts: list[str] = []
        records: list[Row] = []
        characters = 0
        for record in self.table.rows:
            text = self._text(record)
            if not text and self._needs_labels:
                self.left_out.append(record.where)
                continue
            texts.append(text)
            records.append(record)
            characters += len(text)
            if len(texts) == ROWS or characters > CHARACTERS:
                yield self._rows(texts, records), records
                texts, records, characters = [], [], 0
        if texts:
            yield self._rows(texts, records), records

    def grouped_batches(self) -> Iterator[Rows]:
        """The rows with their groups. Finding near copies takes all the texts at once."""
        batches = (rows for rows, _ in self.batches())
        if self.schema.group != SIMILAR or self.group is not None:
            return batches
        (whole,) = grouped([Rows.join(list(batches))], SIMILAR)
        return (whole.take(slice(start, start + ROWS)) for start in range(0, len(whole), ROWS))

    def finished(self, rows: Rows) -> Rows:
        """All the batches' rows with their times parsed, which takes the whole column."""
        if self.time is None:
            return rows
        columns = dict(rows.columns)
        try:
            columns["time"] = parse_times(columns.pop("time"), columns["line"], self.table.name)
        except SecondguessError:
            if self.schema.by_time:
                raise
            return replace(rows, columns=columns)
        times = columns["time"] if self.schema.by_time else None
        return replace(rows, columns=columns, times=times, time_column=self.table.header[self.time])

    def scaled(self, rows: Rows) -> Rows:
        """All the rows of a first table, with the scales that they show. `schema` then has those too."""
        judged, labels = self._judged(rows.labels), set(rows.labels) - {""}
        self.schema = self.schema.but(models={name: self._paired(name, labels) for name in self.schema.models})
        answers, models = {}, {}
        for name, model in self.schema.models.items():
            given = with_scales(self.schema, name, rows.answers[name], labels, judged)
            self._models[name].check(given, judged, rows.columns["line"])
            answers[name] = given.thresholded(model)
            confidence = model.confidence if "confidence" in given.scales else ""
            scores = model.scores if "scores" in given.scales else None
            found = {"confidence": confidence, "scores": scores, "scales": given.scales, "classes": given.classes}
            models[name] = model.model_copy(update=found)
        self.schema = self.schema.but(models=models)
        return replace(rows, answers=answers)

    def _paired(self, name: str, labels: set[str]) -> ModelColumns:
        """A model that has a positive class, with both classes as the labels spell them."""
        model = self.schema.models[name]
        if not model.positive:
            return model
        others = spellings(sorted(labels, reverse=True))
        positive = others.pop(label_key(model.positive), None)
        positive = positive or others.pop(label_key(self._naming.renamed(model.positive)), None)
        if not positive or len(others) != 1:
            raise SecondguessError(
                f"dataset.positive={model.positive} must be one of two classes, but the labels are "
                f"{quoted_names(sorted(labels))}. For more classes, give a score for each with dataset.scores."
            )
        return model.model_copy(update={"positive": positive, "negative": others.popitem()[1]})

    def survey(self, ids: bool, adviser: "Adviser | None" = None) -> str | None:
        """Which command of ours wrote the table, if any did. Call it before the rows are read.

        Rows whose label a person rejected will be left out. With `ids`, the rows will hold the columns that repeat
        like ids, unless the schema has decided on groups.
        """
        from secondguess.files.advice import Adviser  # Prediction does without it.

        adviser = adviser or Adviser(self.table, self.schema, self.schema)
        for name in adviser.id_columns if ids and self.schema.group is None else ():
            self._ids[name] = self._added(name)
        for name in adviser.verdict_columns:
            column = self._added(name)
            self.table.rows = rows_not_rejected(self.table, self.table.rows, column, self.schema.conditions)
        return adviser.written_by

    def _added(self, path: str) -> int:
        add_path(self.table, ColumnSpec("", path, ()))
        return self.table.header.index(path)

    def _column(self, name: str | None) -> int | None:
        return next(iter(columns_named(name, self.table.header)), None)

    def _text(self, record: Row) -> str:
        if len(self.texts) == 1:
            return self.table.text(record, self.texts[0])
        parts = [self.table.text(record, index) for index in self.texts]
        if len(parts) == 2 and any("\n" in part for part in parts):  # A transformer splits a pair at the first break.
            return "\n".join([parts[0].replace("\n", " "), parts[1]]).rstrip()
        return "\n".join(filter(None, parts))

    def _label(self, record: Row, column: int) -> str:
        if not self.schema.classifying:
            return self.table.text(record, column)
        return self._class(record, column, record.cells[column])

    def _class(self, record: Row, column: int, value: Any) -> str:
        return self._naming.renamed(self.table.label_in(record, column, value, self.schema.combine_labels))

    def _votes(self, records: list[Row]) -> list[tuple[str, ...]] | None:
        """Each row's, if the labels are several raters'."""
        name, column = self.schema.label or "", self.label
        if column is None or name == self.schema.one_hot or not holds_votes(name):
            return None
        known: dict[str, tuple[str, ...]] = {}
        for record in records:
            cell = record.cells[column]
            if repr(cell) not in known:
                votes = (self._class(record, column, vote) for vote in (cell if isinstance(cell, list) else [cell]))
                known[repr(cell)] = tuple(filter(None, votes))
                self._refuse_missing_votes(record, known[repr(cell)])
        return [known[repr(record.cells[column])] for record in records]

    def _refuse_missing_votes(self, record: Row, votes: tuple[str, ...]) -> None:
        """As a class, the raters who did not see a text would outvote those who did."""
        renames = self._naming.renames
        for vote in (vote for vote in votes if vote in MISSING and label_key(vote) not in renames):
            raise SecondguessError(
                f"{self.table.name}, {record.where}: the vote '{vote}' may be a class, or no vote. For a class, add "
                f"{option('rename', renames | {vote: vote})}. For no vote, add:\n"
                f"  {option('rename', renames | {vote: ''})}"
            )

    def _judged(self, labels: list[str]) -> np.ndarray:
        """[N]: the rows whose answers must be readable."""
        return np.fromiter(map(bool, labels), bool, len(labels)) if self._needs_labels else np.ones(len(labels), bool)

    def _rows(self, texts: list[str], records: list[Row]) -> Rows:
        table, fold_digits = self.table, self.schema.fold_digits
        votes = self._votes(records)
        if votes is not None:
            labels = list(map(cache(majority), votes))
        else:
            labels = [""] * len(texts) if self.label is None else table.labels(records, self.label, self._label)
        if self._needs_labels and "" in labels:
            self.left_out += [record.where for record, label in zip(records, labels, strict=True) if not label]
        columns = {"line": np.array([record.number for record in records])}
        if self.time is not None:
            columns["time"] = np.array([literal(record.cells[self.time]) for record in records], dtype=object)

        def groups(column: int) -> np.ndarray:
            return group_hashes([table.text(record, column) for record in records], texts, fold_digits)

        return Rows(
            texts,
            labels,
            answers={name: model.read(records, self._judged(labels)) for name, model in self._models.items()},
            groups=None if self.group is None else groups(self.group),
            columns=columns,
            ids={name: groups(column) for name, column in self._ids.items()},
            fold_digits=fold_digits,
            votes=votes,
        )
