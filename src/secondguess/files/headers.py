"""Find the header of a grid of cells, which may stand under titles, come again, or be missing."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.files.columns import ANY_LABEL, ColumnSpec, plain
from secondguess.files.table import InputTable, Row, check_width, literal

HEADER_WITHIN = 20  # rows that are not blank


def filled(cells: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)


def _names(row: Row) -> list[str]:
    return [literal(cell).strip() for cell in row.cells]


def find_header(top: list[Row], specs: Sequence[ColumnSpec]) -> tuple[int, int]:
    """The header's index among the first rows, and how many of the required columns it has."""
    if any(column.position for column in specs):
        top = top[:1]
    widths, ranked = [filled(row.cells) for row in top], []
    for index, row in enumerate(top):
        found = [column for column in specs if column.required and column.is_in(_names(row))]
        guessed = index and found and not any(column.chosen for column in found)
        if guessed and not _is_under_titles(top[: index + 1], widths[: index + 1], found):
            found = []
        ranked.append((len(found), min(widths[index], 2), -index))
    names, _, index = max(ranked, default=(0, 0, 0))
    return -index, names


def _is_under_titles(rows: list[Row], widths: list[int], found: list[ColumnSpec]) -> bool:
    """Whether the last row is a header. The obvious names that were `found` in it could be mere words of the data."""
    header, (*above, width) = _names(rows[-1]), widths
    most_obvious = any(column._replace(obvious=column.obvious[:1]).matches(header) for column in found)
    if len({index for column in (*found, ANY_LABEL) for index in column.matches(header)}) == 1:
        return max(above) < max(2, width) and (most_obvious or width > 1)
    table_above = len(above) > 1 and min(above) > 1 and above[0] >= width and rows[-2].number + 1 == rows[-1].number
    return most_obvious or not table_above


def _is_headless(first: list[str], specs: Sequence[ColumnSpec]) -> bool:
    """Positions are for a file without a header, unless its first row plainly is one."""
    placed = [column for column in specs if column.position]
    if not placed or any(column.required and column.is_in(first) for column in specs if not column.position):
        return False
    return not all(
        column.chosen in first
        or any(column._replace(chosen=None).matches([first[index]]) for index in column.matches(first))
        for column in placed
    )


def looks_like_data(first: Sequence[Any], below: Sequence[Row]) -> bool:
    """Whether a row is no header: it has a text, and beside it a label that comes again, or another text."""
    names = [literal(cell).strip() for cell in first]
    words = sorted(max(len(name.split()), len(name) // 12, sum(c > "\u2e7f" for c in name) // 2) for name in names)
    rows = [row.cells for row in below if len(row.cells) == len(names)]
    again = any(name and name == literal(cell).strip() for row in rows for name, cell in zip(names, row, strict=True))
    return (again and words[-1] > 1) or (words[-1] > 3 and (len(rows) < HEADER_WITHIN or min(words[-2:]) > 3))


def under_header(name: str, rows: Iterator[Row], specs: Sequence[ColumnSpec]) -> InputTable:
    """`rows` are those that are not blank."""
    top = list(islice(rows, HEADER_WITHIN))
    if not top:
        raise SecondguessError(f"{name} is empty.")
    check_width(name, max(len(row.cells) for row in top))
    index = find_header(top, specs)[0]
    header, notes = _names(top[index]), []
    if index:
        notes.append(f"{name}: the header is on {top[index].where}; what stands above it was skipped.")
    if _is_headless(header, specs):
        header, index = [f"#{number}" for number in range(1, len(header) + 1)], -1
        notes.append(f"{name}: columns were chosen by position, so {top[0].where} was read as data, not as a header.")
    return InputTable(name, header, _body(name, header, chain(top[index + 1 :], rows)), notes, positional=True)


def _body(name: str, header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """Joined files repeat their header."""
    width, names = len(header), [plain(cell) for cell in header]
    starts = {cell.casefold() for cell in header} if width > 1 else set()
    for row in rows:
        cells = row.cells
        if len(cells) != width:
            raise SecondguessError(
                f"{name}, {row.where}: {len(cells)} cells, but the header has {width}. "
                "Put a text that holds the separator in double quotes, and give every row all its cells."
            )
        if str(cells[0] or "").strip().casefold() in starts:
            again = [plain(cell) for cell in _names(row)]
            if again == names:
                continue
            if sorted(again) == sorted(names):
                raise SecondguessError(
                    f"{name}, {row.where}: the header comes again, with its columns in another order. "
                    "Give the files that were joined the same order."
                )
        yield row
