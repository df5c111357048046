"""Delimited text and spreadsheets, where the header has to be found."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from secondguess.data.files.columns import Wanted
from secondguess.data.files.table import MAX_CHARACTERS, Row, Table, literal
from secondguess.errors import SecondguessError

HEADER_WITHIN = 20  # rows that are not blank
SEPARATORS = ",;\t|"


def _filled(cells: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)


def _find_header(top: list[Row], wanted: Sequence[Wanted]) -> tuple[int, int]:
    """The header's place among the first rows, and how many of the wanted columns it names.

    One obvious name could be a mere word of the data. So it counts only under rows that look like titles,
    and alone in its row only if it is the most obvious one.
    """
    ranked = []
    for place, (_, cells) in enumerate(top):
        header, filled = [literal(cell).strip() for cell in cells], _filled(cells)
        found = [column for column in wanted if column.matches(header)]
        if place and len(found) == 1 and not found[0].chosen:
            titled = all(_filled(above) < max(2, filled) for _, above in top[:place])
            if not (titled and (filled > 1 or found[0]._replace(obvious=found[0].obvious[:1]).matches(header))):
                found = []
        ranked.append((len(found), min(filled, 2), -place))
    names, _, place = max(ranked, default=(0, 0, 0))
    return -place, names


def _under_header(name: str, rows: Iterable[Row], wanted: Sequence[Wanted]) -> Table:
    filled = (row for row in rows if _filled(row[1]))
    top = list(islice(filled, HEADER_WITHIN))
    if not top:
        raise SecondguessError(f"{name} is empty.")
    place = _find_header(top, wanted)[0]
    header = [literal(cell).strip() for cell in top[place][1]]

    def body() -> Iterator[Row]:
        for part in (top[place + 1 :], filled):
            for where, cells in part:
                if len(cells) != len(header):
                    raise SecondguessError(
                        f"{name}, {where}: {len(cells)} cells, but the header has {len(header)}. "
                        "Put a text that holds the separator in double quotes, and give every row all its cells."
                    )
                if len(header) == 1 or cells != top[place][1]:  # Joined files repeat their header.
                    yield where, cells

    notes = [f"{name}: the header is on {top[place][0]}; what stands above it was skipped."] if place else []
    return Table(name, header, body(), notes)


def _records(path: Path, name: str, separator: str, quoting: Any, strict: bool = True) -> Iterator[Row]:
    csv.field_size_limit(MAX_CHARACTERS + 1)
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for cells in reader:
                yield f"line {line}", cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise SecondguessError(
                f"{name}, line {line}: {error}. A quoted text must be closed right before the separator, with no space "
                f"between, have its own quotes doubled, and be at most {MAX_CHARACTERS:,} characters long."
            ) from error


def read_delimited(path: Path, name: str, wanted: Sequence[Wanted]) -> Table:
    def fit(separator: str) -> tuple[int, bool, int]:
        """The names that its header has, whether that has several columns, and the rows that agree with it."""
        rows = (row for row in _records(path, name, separator, csv.QUOTE_MINIMAL, strict=False) if _filled(row[1]))
        top: list[Row] = []
        with suppress(SecondguessError):  # The wrong separator can leave a quote open.
            top.extend(islice(rows, HEADER_WITHIN))
        place, names = _find_header(top, wanted)
        widths = [len(cells) for _, cells in top[place:]] or [0]
        return names, widths[0] > 1, widths.count(widths[0])

    separator = max(SEPARATORS, key=fit)
    bare = separator == "\t" and _has_bare_quotes(path, name)
    return _under_header(name, _records(path, name, separator, csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL), wanted)


def _has_bare_quotes(path: Path, name: str) -> bool:
    """Spreadsheets quote the cells of tab-separated files, but most programs write quotes as they come.

    Read as quoting, those either fail or swallow whole rows into one cell.
    """
    try:
        rows = _records(path, name, "\t", csv.QUOTE_MINIMAL)
        return any("\t" in cell and "\n" in cell for _, cells in rows for cell in cells)
    except SecondguessError:
        return True


def read_lines(path: Path, name: str, wanted: Sequence[Wanted]) -> Table:
    """One text a line, blank ones too, so that output lines match input lines. Labelled data needs columns."""
    if len(wanted) > 1:
        return read_delimited(path, name, wanted)

    def rows() -> Iterator[Row]:
        with path.open(encoding="utf-8-sig") as file:
            yield from ((f"line {number}", [line]) for number, line in enumerate(file, 1))

    return Table(name, [wanted[0].chosen or wanted[0].obvious[0]], rows())


def read_spreadsheet(path: Path, name: str, wanted: Sequence[Wanted]) -> Table:
    """The first sheet that has the wanted columns."""
    from openpyxl import load_workbook  # slow to import

    try:
        book = load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except KeyError as error:
        raise BadZipFile(error) from error

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # Some programs write them wrong.
        width = max(map(len, islice(sheet.iter_rows(values_only=True), 1000)), default=0)
        cells = sheet.iter_rows(max_col=width or 1, values_only=True)
        return ((f"row {number}", row) for number, row in enumerate(cells, 1))

    def names(sheet: Any) -> int:
        return _find_header(list(islice((row for row in rows(sheet) if _filled(row[1])), HEADER_WITHIN)), wanted)[1]

    sheet = max(book.worksheets, key=names)
    table = _under_header(name, rows(sheet), wanted)
    if len(book.worksheets) > 1:
        table.notes.append(f"{name}: only the sheet '{sheet.title}' was read.")
    return table
