"""From a user's table to `Rows`: the one reader behind training, auditing, labelling, prediction and evaluation."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from secondguess.data.answers import AnswerColumns, AnswerReader
from secondguess.data.copies import group_hashes
from secondguess.data.naming import Naming
from secondguess.data.proposals import Proposal
from secondguess.data.rows import Rows
from secondguess.data.times import dates_the_row, looks_like_dates, parse_times
from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.labels import label_key
from secondguess.files.nested import labels_in, value_at
from secondguess.files.options import parse_list, quoted_names
from secondguess.files.reading import open_table
from secondguess.files.streams import Dialect
from secondguess.files.table import InputTable, Row, literal

ROWS, CHARACTERS = 4096, 2_000_000  # the most in one batch


@dataclass(frozen=True)
class Layout:
    """How a file is written, which of its rows count, and which column holds each field of `Rows`."""

    text: ColumnSpec
    label: ColumnSpec | None = None
    answers: AnswerColumns | None = None
    classifying: bool = True  # or else a label is a rewritten text
    group: ColumnSpec | None = None
    time: ColumnSpec | None = None  # If it names no column, any that holds dates is read into `columns["time"]`.
    dialect: Dialect = field(default_factory=Dialect)
    where: dict[str, str] = field(default_factory=dict)  # each column's value, or a list of them
    naming: Naming = field(default_factory=Naming)
    classes: tuple[str, ...] = ()  # those of the finished run, if it is one that reads
    inherited: bool = False  # whether it was made for another file, so that this one may already be clean

    @property
    def text_parts(self) -> list[ColumnSpec]:
        """The columns of a text that is chosen as `[subject,body]`."""
        return [self.text._replace(chosen=name or None) for name in parse_list(self.text.chosen or "")] or [self.text]

    @property
    def specs(self) -> list[ColumnSpec]:
        """The columns that mark the header, the text first."""
        answers = self.answers.column_specs() if self.answers else []
        return [spec for spec in (*self.text_parts, self.label, *answers, self.group, self.time) if spec]

    @property
    def filters(self) -> list[ColumnSpec]:
        return [ColumnSpec("dataset.where=", name, ()) for name in self.where]

    def for_other_files(self) -> "Layout":
        return replace(self, dialect=self.dialect.for_other_files(), inherited=True)

    def open(self, path: Path, form: str | None = None, name: str | None = None) -> AbstractContextManager[InputTable]:
        return open_table(path, self.specs, form, name, self.dialect)

    def refusal(self, table: InputTable, problem: str, rows: list[Row] | None = None) -> SecondguessError:
        """With the options under which the table could be read."""
        proposal = Proposal(table, self.naming, rows)
        text, *_ = [proposal.for_text(spec) for spec in self.text_parts]
        if self.label and not self.classifying:
            proposal.for_target(self.label)
        elif self.label and self.answers and not self.inherited:
            proposal.for_answers(self.label, self.answers, text)
        elif self.label and (self.label.required or self.label.matches(table.header)):
            proposal.for_label(self.label, text)
        return SecondguessError(proposal.message(problem))


class RowReader:
    """A layout, applied to one table. Making one refuses a table that lacks a column.

    The table gains a column for each dotted path, and loses the rows that `where` leaves out.
    """

    def __init__(self, table: InputTable, layout: Layout) -> None:
        self.table, self.layout = table, layout
        if layout.answers:
            layout.answers.spread_scores(table, layout.naming)
        for spec in (*layout.specs, *layout.filters):
            _follow_path(table, spec)
        header = table.header
        parts = [layout.text] if layout.text.matches(header) else layout.text_parts
        if problem := next(self._problems(parts), None):
            raise layout.refusal(table, f"{table.name} {problem}.")
        self.texts = [spec.index_in(header, table.name) for spec in parts]
        self.label, self.group, self.time = (
            spec.find(header, table.name) if spec else None for spec in (layout.label, layout.group, layout.time)
        )
        if self.label in self.texts:
            raise SecondguessError(f"The texts and the labels cannot both be in the column '{header[self.label]}'.")
        self.taken = [index for index in (*self.texts, self.label) if index is not None]
        self.logged = AnswerReader(table, layout.answers, layout.naming, self.taken) if layout.answers else None
        self._seeking_time = bool(layout.time and self.time is None)
        for spec in layout.filters:
            if spec.matches(header) or not layout.inherited:
                table.rows = _filtered(table, table.rows, spec, layout)

    def _problems(self, parts: list[ColumnSpec]) -> Iterator[str]:
        """Columns that are missing, ambiguous, or hold objects."""
        table, layout, answers = self.table, self.layout, self.layout.answers
        answer = answers.column_specs()[0] if answers else None
        for spec in filter(None, (*parts, layout.label, answer)):
            indices = spec.matches(table.header)
            needed = spec.required or (spec is answer and answers and answers.scores is None)
            if len(indices) > 1 or (needed and not indices):
                yield spec.problem(table.header)
            elif indices and self._holds_objects(spec, indices[0], spec is answer):
                yield f"holds objects in '{table.header[indices[0]]}', and a {spec.obvious[0]} is one value"
        if answers and answers.scores is not None and len(answers.score_columns(table, ())) < 2:
            yield f"has no columns of scores that start with {answers.scores!r}"

    def _holds_objects(self, spec: ColumnSpec, index: int, are_answers: bool) -> bool:
        layout, cells = self.layout, [cell for row in self.table.peek(20) if (cell := row.cells[index])]
        if are_answers and layout.answers:
            if layout.inherited or layout.naming.extract or layout.answers.holds_the_scores(self.table, index):
                return False
        elif spec is not layout.label or not layout.classifying:  # A text may well be JSON in a string.
            return 2 * sum(isinstance(cell, list | dict) for cell in cells) > len(cells)
        elif spec.chosen or layout.inherited:  # So may a label that the user chose.
            cells = [cell if isinstance(cell, list | dict) else "" for cell in cells]
        return 2 * sum(labels_in(cell) is None for cell in cells) > len(cells)

    def text(self, record: Row) -> str:
        if len(self.texts) == 1:
            return self.table.text(record, self.texts[0])
        return "\n".join(filter(None, (self.table.text(record, index) for index in self.texts)))

    def batches(self, blank: list[str] | None = None) -> Iterator[tuple[Rows, list[Row]]]:
        """The table's rows, each batch with the records that it came from.

        With `blank`, the rows without a text are left out, and listed there.
        """
        texts, held, characters = list[str](), list[Row](), 0
        for record in self.table.rows:
            if not (text := self.text(record)) and blank is not None:
                blank.append(record.where)
                continue
            texts.append(text)
            held.append(record)
            characters += len(text)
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

    def judged(self, labels: list[str]) -> np.ndarray:
        """[N]: the rows whose answers must be readable. An audit needs those of the labelled rows only."""
        if self.layout.label and not self.layout.label.optional:
            return np.fromiter(map(bool, labels), bool, len(labels))
        return np.ones(len(labels), bool)

    def _label(self, record: Row, column: int) -> str:
        if not self.layout.classifying:
            return self.table.text(record, column)
        return self.layout.naming.renamed(self.table.label(record, column))

    def _rows(self, texts: list[str], records: list[Row]) -> Rows:
        table, columns = self.table, {"line": np.array([record.number for record in records])}
        labels = [""] * len(texts) if self.label is None else table.labels(records, self.label, self._label)
        if self._seeking_time:
            others = (index for index in range(len(table.header)) if index not in self.taken)
            dated = (i for i in others if looks_like_dates(table.header[i], [one.cells[i] for one in records[:200]]))
            self.time = min(dated, key=lambda index: not dates_the_row(table.header[index]), default=None)
            self._seeking_time = False
        if self.time is not None:
            columns["time"] = np.array([literal(record.cells[self.time]) for record in records], dtype=object)
        groups = None if self.group is None else group_hashes([table.text(one, self.group) for one in records], texts)
        logged = self.logged.read(records, self.judged(labels)) if self.logged else None
        return Rows(texts, labels, logged, groups, columns=columns)


def _follow_path(table: InputTable, spec: ColumnSpec) -> None:
    """Add a column named as the dotted path, if some row has a value there."""
    if not (found := spec.path_in(table.header)):
        return
    (index, path), seen = found, []
    steps = path[len(table.header[index]) + 1 :].split(".")
    for row in table.rows:
        seen.append(row)
        if value_at(row.cells[index], steps) is not None:
            table.rows = chain(seen, table.rows)
            table.add_columns([path], lambda row: [value_at(row.cells[index], steps)])
            return
    table.rows = iter(seen)


def _filtered(table: InputTable, rows: Iterator[Row], spec: ColumnSpec, layout: Layout) -> Iterator[Row]:
    """`predict` answers every row, so there the others are only counted."""
    if len(indices := spec.matches(table.header)) != 1:
        columns = quoted_names(table.header, 30)
        raise SecondguessError(f"dataset.where: {table.name} {spec.problem(table.header)}. Its columns are {columns}.")
    values = parse_list(layout.where[spec.chosen or ""])
    wanted, predicting = set(map(label_key, values)), layout.inherited and layout.label is None
    condition = f"'{spec.chosen}' is {' or '.join(map(repr, values))}"

    def kept() -> Iterator[Row]:
        others, count = Counter[str](), 0
        for row in rows:
            found = [literal(one).strip() for one in labels_in(row.cells[indices[0]]) or [""]]
            fits = any(label_key(one) in wanted for one in found)
            if fits or predicting:
                count += 1
                yield row
            if not fits:
                others[found[0] if len(others) < 100 else ""] += 1
        if others and not count:
            remedy = "The run was made with that dataset.where; remove the column to read every row."
            raise SecondguessError(
                f"{table.name} has no row where {condition}, only {quoted_names(others, 10)}. "
                f"{remedy if layout.inherited else 'Check dataset.where.'}"
            )
        if others and predicting:
            table.notes.append(
                f"{table.name}: the run was made from rows where {condition}. The {others.total():,} other rows here "
                "were answered too, but its certified rates may not hold for them."
            )
        elif others:
            table.notes.append(
                f"{table.name}: read the {count:,} rows where {condition}, and not the other {others.total():,}."
            )

    return kept()
