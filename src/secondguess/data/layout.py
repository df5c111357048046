"""From a user's table to `Rows`: the one reader behind training, auditing, labelling, prediction and evaluation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from secondguess.data.answers import AnswerColumns
from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.table import InputTable, Row
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError

ROWS, CHARACTERS = 4096, 2_000_000  # the most in one batch


@dataclass(frozen=True)
class Layout:
    """Which column holds each field of `Rows`."""

    text: ColumnSpec
    label: ColumnSpec | None = None
    answers: AnswerColumns | None = None
    classifying: bool = True  # or else a label is a rewritten text

    @property
    def specs(self) -> list[ColumnSpec]:
        """The columns that mark the header, the text first."""
        return [self.text, *filter(None, [self.label]), *(self.answers.column_specs() if self.answers else [])]


class RowReader:
    """A layout, applied to one table. Making one refuses a table that lacks a column."""

    def __init__(self, table: InputTable, layout: Layout) -> None:
        self.table, self.layout = table, layout
        needed = [spec for spec in (layout.text, layout.label) if spec and spec.required]
        self.text = layout.text.index_in(table.header, table.name, needed)
        self.label = layout.label.find(table.header, table.name, needed) if layout.label else None
        if self.text == self.label:
            raise SecondguessError(
                f"The texts and the labels cannot both be in the column '{table.header[self.text]}'."
            )
        self.taken = [index for index in (self.text, self.label) if index is not None]
        self._logged = layout.answers.reader(table, self.taken) if layout.answers else None

    def batches(self, records: Iterable[Row] | None = None) -> Iterator[tuple[Rows, list[Row]]]:
        """The table's rows, or else `records`, each batch with the records that it came from."""
        texts, held, characters = list[str](), list[Row](), 0
        for record in self.table.rows if records is None else records:
            texts.append(self.table.text(record, self.text))
            held.append(record)
            characters += len(texts[-1])
            if len(texts) == ROWS or characters > CHARACTERS:
                yield self._rows(texts, held), held
                texts, held, characters = [], [], 0
        if texts:
            yield self._rows(texts, held), held

    def _rows(self, texts: list[str], records: list[Row]) -> Rows:
        read = self.table.label if self.layout.classifying else self.table.text
        labels = [""] * len(texts) if self.label is None else [read(record, self.label) for record in records]
        logged = self._logged(records) if self._logged else None
        return Rows(texts, labels, logged, columns={"line": np.array([record.number for record in records])})
