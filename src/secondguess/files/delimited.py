"""The rows of a text file with a known separator, read with or without quoting."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from secondguess.errors import SecondguessError
from secondguess.files.columns import (
    filled,
)
from secondguess.files.streams import TextFile
from secondguess.files.table import MAX_CHARACTERS, MAX_COLUMNS, Row, new_row

SAMPLE = 1000  # rows by which a file is judged
MANY_LINES = 10  # So many in one cell are not all as wide as a row by chance.


class BadQuotes(SecondguessError):
    """The file's quotes cannot be quoting."""


@dataclass(frozen=True)
class Delimited:
    """Each way of reading gives the rows that are not blank."""

    file: TextFile
    separator: str

    def plain_rows(self, label_side: int | None = None) -> Iterator[Row]:
        """Each line is a row, and quotes are part of its text. With a `label_side`, so are further separators."""
        for number, ended in enumerate(self.file.lines(), 1):
            line = ended.rstrip("\r\n")
            if not line.replace(self.separator, "").strip():
                continue
            if label_side is None:
                cells = line.split(self.separator)
            else:
                cells = line.rsplit(self.separator, 1) if label_side == -1 else line.split(self.separator, 1)
            yield Row(f"line {number}", cells, number)

    def quoted_rows(self) -> Iterator[Row]:
        """As a spreadsheet writes them: a quoted cell may hold separators and line breaks."""
        return self._parse(strict=True, skip_spaces=self._has_spaces_before_quotes())

    def top_rows(self, count: int) -> list[Row]:
        """Whatever the quotes are like, since the separator may be a wrong guess."""
        top = []
        with suppress(BadQuotes):
            for row in islice(self._parse(strict=False, skip_spaces=True), count):
                top.append(row._replace(cells=row.cells[:MAX_COLUMNS]))
        return top

    def has_quoted_cells(self) -> bool:
        return self._holds(f'"(?<![^{self._cell_ends}]")') or self._has_spaces_before_quotes()

    def has_bad_quotes(self) -> bool:
        try:
            for _ in self.quoted_rows():
                pass
        except BadQuotes:
            return True
        return False

    def _has_spaces_before_quotes(self) -> bool:
        """As in `7, "late, again"`. In any other file, the spaces at the start of a cell belong to the cell."""
        ends = self._cell_ends
        after_cell_start = f'(?<![^ {ends}] ")'
        opens_a_cell = f'(?:"")*+[^"{ends}]|"[{ends}]'  # Within a quoted cell, a quote is doubled or the last.
        return self._holds(f' "{after_cell_start}(?:{opens_a_cell})')

    @property
    def _cell_ends(self) -> str:
        return re.escape(self.separator) + "\r\n"

    def _holds(self, pattern: str) -> bool:
        """The search is quick only if the pattern starts with fixed characters, so ours look behind for the rest."""
        return any('"' in block and re.search(pattern, block) for block in self.file.blocks())

    def _parse(self, strict: bool, skip_spaces: bool) -> Iterator[Row]:
        if len(self.separator) > 1 or self.separator in '"\r\n':  # The csv module takes none of these.
            yield from self.plain_rows()
            return
        csv.field_size_limit(MAX_CHARACTERS + 1)
        reader = csv.reader(self.file.lines(), delimiter=self.separator, skipinitialspace=skip_spaces, strict=strict)
        line = 1
        try:
            for cells in reader:
                last_line = reader.line_num
                if strict and last_line > line and self._joins_rows(cells):
                    raise BadQuotes(
                        f"{self.file.name}, line {line}: a stray quote here and another on line {last_line} join whole "
                        "rows into one cell. Remove both. If that cell really is one text, save the table as .xlsx or "
                        ".jsonl instead."
                    )
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield new_row((f"line {line}", cells, line))
                line = last_line + 1
        except csv.Error as error:
            raise BadQuotes(
                f"{self.file.name}, line {line}: {error}. A quoted text must be closed right before the separator, "
                f"with no space between, have its own quotes doubled, and be at most {MAX_CHARACTERS:,} characters "
                "long."
            ) from error

    def _joins_rows(self, cells: Sequence[str]) -> bool:
        """Whether a record of several lines is really several rows, and not one row with line breaks in a text."""
        record = self.separator.join(cells)
        if len(cells) < 2 or record.count(self.separator) < 2 * (len(cells) - 1):
            return False
        lines = (line.split(self.separator) for line in re.split("[\r\n]", record))
        rows = [row for row in lines if "".join(row).strip()]
        if len(rows) < 2 or any(len(row) != len(cells) for row in rows):
            return False
        labels = {
            index: values | {cells[index].strip()} for index, values in self._labels.items() if index < len(cells)
        }

        def has_label(row: list[str]) -> bool:
            return any(row[index].strip() in values for index, values in labels.items())

        def is_prose(row: list[str]) -> bool:
            return any(cell.startswith(" ") for cell in row) and not has_label(row)

        if labels and len(rows) < MANY_LINES:  # A swallowed row brings its label along.
            likely = [row for row in rows if has_label(row)]
        elif self.separator == ",":  # Two lines prove nothing, as one may hold a number like 1,000.
            likely = [row for row in rows if len(rows) > 2 and not is_prose(row)]
        else:
            likely = rows
        return sum(filled(row) > 1 for row in likely) > len(rows) / 2

    @cached_property
    def _labels(self) -> dict[int, set[str]]:
        """At the top of the file, the values of each column that has only a few."""
        top = [row.cells for row in self.top_rows(SAMPLE)]
        rows = [cells for cells in top if len(cells) == len(top[-1])][1:]
        columns = [{cell.strip() for cell in column} for column in zip(*rows, strict=True)]
        return {index: values for index, values in enumerate(columns) if 1 < len(values) <= len(rows) / 2}
