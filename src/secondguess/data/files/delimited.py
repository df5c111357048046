"""Text with a separator between its cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.headers import HEADER_WITHIN, filled, find_header, under_header
from secondguess.data.files.streams import lines
from secondguess.data.files.table import MAX_CHARACTERS, MAX_COLUMNS, InputTable, Row
from secondguess.errors import SecondguessError

SAMPLE = 1000  # rows that are held to judge a file's quotes


class Fit(NamedTuple):
    """How well a separator explains the top of a file."""

    names: int  # required columns in the header
    several: bool  # whether the header has several columns
    agreeing: int  # rows as wide as the header, itself included
    regular: bool  # whether those are all the rows


def best_separator(path: Path, name: str, specs: Sequence[ColumnSpec]) -> tuple[str, Fit]:
    def fit(separator: str) -> Fit:
        top: list[Row] = []
        with suppress(SecondguessError):  # The wrong separator can leave a quote open.
            for row in islice(_records(path, name, separator, strict=False), HEADER_WITHIN):
                top.append(row._replace(cells=row.cells[:MAX_COLUMNS]))
        index, names = find_header(top, specs)
        widths = [len(row.cells) for row in top[index:]] or [0]
        return Fit(names, widths[0] > 1, widths.count(widths[0]), len(set(widths)) == 1)

    fits = {separator: fit(separator) for separator in ",;\t|"}
    # Between two that give columns equally well, take the one that texts are less likely to hold.
    best = max(fits, key=lambda one: (*fits[one][:3], fits[one].several * ",;|\t".index(one)))
    return best, fits[best]


def read_delimited(path: Path, name: str, specs: Sequence[ColumnSpec]) -> InputTable:
    separator = best_separator(path, name, specs)[0]
    if separator == "\t" and _has_bare_quotes(path, name):
        table = under_header(name, _records(path, name, separator, csv.QUOTE_NONE), specs)
        table.notes.append(f"{name}: quotes were read as part of the text, and each line as a row.")
        return table
    suspects: list[Row] = []
    table = under_header(name, _records(path, name, separator, suspects=suspects), specs)

    def warning(rows: Iterator[Row]) -> Iterator[Row]:
        yield from rows
        if suspects:
            table.notes.append(
                f"{name}, {suspects[0].where}: the lines of a quoted cell look like whole rows, and were read as one "
                "text. If a stray quote joined them, remove it."
            )

    table.rows = warning(table.rows)
    return table


def _records(
    path: Path,
    name: str,
    separator: str,
    quoting: Any = csv.QUOTE_MINIMAL,
    strict: bool = True,
    suspects: list[Row] | None = None,
) -> Iterator[Row]:
    """The rows that are not blank. Those that may have swallowed others are added to `suspects`."""
    csv.field_size_limit(MAX_CHARACTERS + 1)
    reader = csv.reader(lines(path, name), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                row = Row(f"line {line}", cells, line)
                if (
                    reader.line_num > line
                    and suspects is not None
                    and len(suspects) < SAMPLE
                    and _spans_rows(cells, separator)
                ):
                    suspects.append(row)
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise SecondguessError(
            f"{name}, line {line}: {error}. A quoted text must be closed right before the separator, with no space "
            f"between, have its own quotes doubled, and be at most {MAX_CHARACTERS:,} characters long."
        ) from error


def _spans_rows(cells: Sequence[str], separator: str) -> bool:
    """Whether a record's lines, without its quotes, would be rows of one width.

    Prose ends a line with a comma often enough, so there most of the rows must have several cells filled.
    """
    pieces = (line.split(separator) for line in separator.join(cells).replace("\r", "\n").split("\n"))
    rows = [row for row in pieces if filled(row)]
    alike = len(rows) > 1 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return alike and 2 * sum(filled(row) >= (1 if separator == "\t" else 2) for row in rows) > len(rows)


def _has_bare_quotes(path: Path, name: str) -> bool:
    """Spreadsheets quote the cells of tab-separated files, but most programs write quotes as they come.

    Read as quoting, those either fail or swallow whole rows into one cell.
    """
    if not any('"' in line for line in lines(path, name)):
        return False
    suspects: list[Row] = []
    try:
        top = [row.cells for n, row in enumerate(_records(path, name, "\t", suspects=suspects)) if n < SAMPLE]
    except SecondguessError:
        return True
    if not suspects:
        return False
    # A swallowed row brings its label along, which other rows have too. A cell's own tabs and lines bring none.
    inside = {
        piece.strip() for row in suspects for cell in row.cells if "\t" in cell for piece in re.split("[\t\r\n]", cell)
    }
    columns = zip(*(cells for cells in top if len(cells) == len(top[-1])), strict=True)
    repeats = any(1 < len(set(column[1:]) - {""}) <= len(column) / 2 for column in columns)
    cells = (cell.strip() for row in _records(path, name, "\t") for cell in row.cells)
    return not repeats or not inside.isdisjoint(filter(None, cells))
