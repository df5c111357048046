"""From a user's table to `Rows`: the one reader behind training, auditing, labelling, prediction and evaluation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from secondguess.data.answers import AnswerColumns
from secondguess.data.copies import group_hashes
from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.table import InputTable, Row, literal
from secondguess.data.rows import Rows
from secondguess.data.times import looks_like_dates, parse_times
from secondguess.errors import SecondguessError

ROWS, CHARACTERS = 4096, 2_000_000  # the most in one batch


@dataclass(frozen=True)
class Layout:
    """Which column holds each field of `Rows`."""

    text: ColumnSpec
    label: ColumnSpec | None = None
    answers: AnswerColumns | None = None
    classifying: bool = True  # or else a label is a rewritten text
    group: ColumnSpec | None = None
    time: ColumnSpec | None = None  # If it names no column, any that holds dates is read into `columns["time"]`.

    @property
    def text_parts(self) -> list[ColumnSpec]:
        """The columns of a text that is chosen as `[subject,body]`."""
        chosen = self.text.chosen or ""
        if not (chosen.startswith("[") and chosen.endswith("]") and chosen[1:-1].strip()):
            return [self.text]
        return [self.text._replace(chosen=name.strip().strip("'\"")) for name in chosen[1:-1].split(",")]

    @property
    def specs(self) -> list[ColumnSpec]:
        """The columns that mark the header, the text first."""
        answers = self.answers.column_specs() if self.answers else []
        return [spec for spec in (*self.text_parts, self.label, *answers, self.group, self.time) if spec]


class RowReader:
    """A layout, applied to one table. Making one refuses a table that lacks a column."""

    def __init__(self, table: InputTable, layout: Layout) -> None:
        self.table, self.layout, header = table, layout, table.header
        needed = [spec for spec in (layout.text, layout.label) if spec and spec.required]
        parts = [layout.text] if layout.text.matches(header) else layout.text_parts
        self.texts = [spec.index_in(header, table.name, needed) for spec in parts]
        self.label = layout.label.find(header, table.name, needed) if layout.label else None
        if self.label in self.texts:
            raise SecondguessError(f"The texts and the labels cannot both be in the column '{header[self.label]}'.")
        self.group, self.time = (
            spec.find(header, table.name) if spec else None for spec in (layout.group, layout.time)
        )
        self.taken = [index for index in (*self.texts, self.label) if index is not None]
        self._logged = layout.answers.reader(table, self.taken) if layout.answers else None
        self._seeking_time = bool(layout.time and self.time is None)

    def text(self, record: Row) -> str:
        if len(self.texts) == 1:
            return self.table.text(record, self.texts[0])
        return "\n".join(filter(None, (self.table.text(record, index) for index in self.texts)))

    def batches(self, records: Iterable[Row] | None = None) -> Iterator[tuple[Rows, list[Row]]]:
        """The table's rows, or else `records`, each batch with the records that it came from."""
        texts, held, characters = list[str](), list[Row](), 0
        for record in self.table.rows if records is None else records:
            texts.append(self.text(record))
            held.append(record)
            characters += len(texts[-1])
            if len(texts) == ROWS or characters > CHARACTERS:
                yield self._rows(texts, held), held
                texts, held, characters = [], [], 0
        if texts:
            yield self._rows(texts, held), held

    def finished(self, rows: Rows) -> Rows:
        """All the batches' rows with their times parsed, which takes the whole column."""
        if self.time is None or not self.layout.time:
            return rows
        columns, asked = dict(rows.columns), self.layout.time.required
        try:
            columns["time"] = parse_times(columns.pop("time"), columns["line"], self.table.name)
        except SecondguessError:
            if asked:
                raise
        return replace(
            rows, columns=columns, times=columns["time"] if asked else None, time_column=self.table.header[self.time]
        )

    def _rows(self, texts: list[str], records: list[Row]) -> Rows:
        table, columns = self.table, {"line": np.array([record.number for record in records])}
        read = table.label if self.layout.classifying else table.text
        labels = [""] * len(texts) if self.label is None else [read(record, self.label) for record in records]
        if self._seeking_time:
            others = (index for index in range(len(table.header)) if index not in self.taken)
            dated = (i for i in others if looks_like_dates(table.header[i], [one.cells[i] for one in records[:200]]))
            self.time, self._seeking_time = next(dated, None), False
        if self.time is not None:
            columns["time"] = np.array([literal(record.cells[self.time]) for record in records], dtype=object)
        groups = None if self.group is None else group_hashes([table.text(one, self.group) for one in records], texts)
        return Rows(texts, labels, self._logged(records) if self._logged else None, groups, columns=columns)
