"""Text with a separator between its cells."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.headers import HEADER_WITHIN, filled, find_header, looks_like_data, under_header
from secondguess.files.options import option
from secondguess.files.pairs import USUAL, label_side, split_rows, top_lines, unusual_separator
from secondguess.files.streams import TextFile
from secondguess.files.table import MAX_CHARACTERS, MAX_COLUMNS, InputTable, Row

SAMPLE = 1000  # rows that are held to judge a file's quotes


class Fit(NamedTuple):
    """How well a separator explains the top of a file."""

    names: int  # required columns in the header
    several: bool  # whether the header has several columns
    agreeing: int  # rows as wide as the header, itself included
    regular: bool  # whether those are all the rows


def best_separator(file: TextFile, specs: Sequence[ColumnSpec]) -> tuple[str, Fit]:
    """The one that was given. An inherited one competes with the usual ones."""

    def fit(separator: str) -> Fit:
        top: list[Row] = []
        with suppress(SecondguessError):  # The wrong separator can leave a quote open.
            for row in islice(_records(file, separator, strict=False), HEADER_WITHIN):
                top.append(row._replace(cells=row.cells[:MAX_COLUMNS]))
        index, names = find_header(top, specs)
        widths = [len(row.cells) for row in top[index:]] or [0]
        return Fit(names, widths[0] > 1, widths.count(widths[0]), len(set(widths)) == 1)

    given = [file.separator] if file.separator else []
    order = given if given and "separator" not in file.dialect.inherited else [*USUAL, *given]
    fits = {separator: fit(separator) for separator in order}
    # Between two that give columns equally well, take the one that texts are less likely to hold.
    best = max(fits, key=lambda one: (*fits[one][:3], fits[one].several * order.index(one)))
    if given and not fits[best].names and label_side(top_lines(file), given[0]) is not None:
        best = given[0]
    return best, fits[best]


def read_delimited(file: TextFile, specs: Sequence[ColumnSpec]) -> InputTable:
    (separator, fit), name = best_separator(file, specs), file.name
    lacking = not fit.names or (not fit.several and sum(spec.required for spec in specs) > 1)
    if lacking and (mark := unusual_separator(file, fit.several and fit.regular)) not in (None, separator):
        raise SecondguessError(
            f"{name} seems to have {mark!r} between its cells. Add:\n  {option('separator', mark, file.dialect.form)}"
        )
    side = label_side(top_lines(file), separator) if separator == file.separator else None
    suspects: list[Row] = []
    bare = separator not in (",", ";", "|") and _has_bare_quotes(file, separator)
    if separator not in USUAL and (bare or not _has_quoted_cells(file, separator)):
        rows = split_rows(file, separator, side)
    else:
        rows = _records(file, separator, csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL, suspects=suspects)
    table = under_header(name, rows, specs) if side is None or fit.names else _pairs(name, rows, side, specs)
    if bare:
        table.notes.append(f"{name}: quotes were read as part of the text, and each line as a row.")

    def warning() -> Iterator[Row]:
        if joined := suspects and _swallowing(file, separator, suspects):
            table.notes.append(
                f"{name}, {joined[0].where}: the lines of a quoted cell look like whole rows, and were read as one "
                "text. If a stray quote joined them, remove it."
            )
        yield from ()

    table.rows = chain(table.rows, warning())
    return table


def _pairs(name: str, rows: Iterator[Row], side: int, specs: Sequence[ColumnSpec]) -> InputTable:
    """Two columns that have no header are the text and the label."""
    top = list(islice(rows, SAMPLE))
    if not top or len(top[0].cells) != 2 or not looks_like_data(top[0].cells, top[1:]):
        return under_header(name, chain(top, rows), specs)
    names = [specs[0].obvious[0], "label"][:: 1 if side else -1]
    table = under_header(name, chain([Row("", names, 0)], top, rows), specs)
    table.notes.append(f"{name} has no header, so each line was read as a {names[0]} and then a {names[1]}.")
    return table


def _records(
    file: TextFile,
    separator: str,
    quoting: Any = csv.QUOTE_MINIMAL,
    strict: bool = True,
    suspects: list[Row] | None = None,
) -> Iterator[Row]:
    """The rows that are not blank. Those that may have swallowed others are added to `suspects`."""
    if len(separator) > 1 or separator in '"\r\n':  # The csv module takes none of these.
        yield from split_rows(file, separator, None)
        return
    csv.field_size_limit(MAX_CHARACTERS + 1)
    reader = csv.reader(file.lines(), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)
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
            f"{file.name}, line {line}: {error}. A quoted text must be closed right before the separator, with no "
            f"space between, have its own quotes doubled, and be at most {MAX_CHARACTERS:,} characters long."
        ) from error


def _spans_rows(cells: Sequence[str], separator: str) -> bool:
    """Whether a record's lines, without its quotes, would be rows of one width.

    Prose ends a line with a comma often enough, so there most of the rows must have several cells filled.
    """
    pieces = (line.split(separator) for line in separator.join(cells).replace("\r", "\n").split("\n"))
    rows = [row for row in pieces if filled(row)]
    alike = len(rows) > 1 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return alike and 2 * sum(filled(row) >= (1 if separator == "\t" else 2) for row in rows) > len(rows)


def _swallowing(file: TextFile, separator: str, suspects: list[Row]) -> list[Row]:
    """The suspects that hold other rows.

    A swallowed row brings its label along, which other rows have too. A cell's own separators and lines bring none.
    """
    top = [row.cells for row in islice(_records(file, separator), SAMPLE)]
    columns = zip(*(cells for cells in top if len(cells) == len(top[-1])), strict=True)
    repeating = [index for index, one in enumerate(columns) if 1 < len(set(one[1:]) - {""}) <= len(one) / 2]
    if not repeating:
        return suspects
    rows = (row.cells for row in _records(file, separator) if len(row.cells) == len(top[-1]))
    labels = {cells[index].strip() for cells in rows for index in repeating} - {""}

    def pieces(row: Row) -> Iterator[str]:
        for cell in (cell for cell in row.cells if separator in cell):
            yield from map(str.strip, re.split(f"[{re.escape(separator)}\r\n]", cell))

    return [row for row in suspects if not labels.isdisjoint(pieces(row))]


def _has_quoted_cells(file: TextFile, separator: str) -> bool:
    return any(line.startswith('"') or f'{separator}"' in line for line in file.lines())


def _has_bare_quotes(file: TextFile, separator: str) -> bool:
    """Spreadsheets quote the cells of tab-separated files, but most programs write quotes as they come.

    Read as quoting, those either fail or swallow whole rows into one cell.
    """
    if not any('"' in line for line in file.lines()):
        return False
    suspects: list[Row] = []
    try:
        deque(_records(file, separator, suspects=suspects), maxlen=0)
    except SecondguessError:
        return True
    return bool(suspects and _swallowing(file, separator, suspects))
