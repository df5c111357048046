"""Find the header of a grid of cells, which may stand under titles, come again, or be missing."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.columns import ANY_LABEL, ColumnSpec, plain
from secondguess.files.table import InputTable, Row, check_width, literal

HEADER_WITHIN = 20  # rows that are not blank


class Header(NamedTuple):
    place: int  # among the first rows
    names: int  # how many of the required columns it has


def under_header(name: str, rows: Iterator[Row], specs: Sequence[ColumnSpec]) -> InputTable:
    """The table in `rows`, which are those that are not blank."""
    top = list(islice(rows, HEADER_WITHIN))
    if not top:
        raise SecondguessError(f"{name} is empty.")
    check_width(name, max(len(row.cells) for row in top))
    place = find_header(top, specs).place
    header = _names(top[place].cells)
    is_headless = _is_headless(header, specs)
    if is_headless:
        header = [f"#{number}" for number in range(1, len(header) + 1)]
    below = top if is_headless else top[place + 1 :]
    table = InputTable(name, header, _body(name, header, chain(below, rows)), positional=True)
    if is_headless:
        table.note(f"{name}: columns were chosen by position, so {top[0].where} was read as data, not as a header.")
    if place:
        table.note(f"{name}: the header is on {top[place].where}; what stands above it was skipped.")
    return table


def find_header(top: list[Row], specs: Sequence[ColumnSpec]) -> Header:
    """The first row with the most required columns. Among equals, one with several cells beats a title."""
    if any(spec.position for spec in specs):
        top = top[:1]
    candidates = []
    for place, row in enumerate(top):
        found = [spec for spec in specs if spec.required and spec.is_in(_names(row.cells))]
        may_be_data = place > 0 and found and not any(spec.chosen for spec in found)
        if may_be_data and not _is_under_titles(row, top[:place], found):
            found = []
        candidates.append(Header(place, len(found)))
    return max(candidates, key=lambda header: (header.names, filled(top[header.place].cells) > 1), default=Header(0, 0))


def looks_like_data(first: Sequence[Any], below: Sequence[Row]) -> bool:
    """Whether a row is no header: it has a text, and beside it a label that comes again, or another text."""
    names = _names(first)
    words = sorted(map(_word_count, names))
    rows = [_names(row.cells) for row in below if len(row.cells) == len(names)]
    comes_again = any(name and name == cell for row in rows for name, cell in zip(names, row, strict=True))
    if comes_again and words[-1] > 1:
        return True
    return words[-1] > 3 and (len(rows) < HEADER_WITHIN or min(words[-2:]) > 3)


def filled(cells: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)


def _names(cells: Sequence[Any]) -> list[str]:
    return [literal(cell).strip() for cell in cells]


def _word_count(text: str) -> int:
    """Also for scripts without spaces: Chinese and Japanese have about two characters to a word."""
    return max(len(text.split()), len(text) // 12, sum(character > "\u2e7f" for character in text) // 2)


def _is_under_titles(row: Row, above: list[Row], found: list[ColumnSpec]) -> bool:
    """Whether `row` is a header. The obvious names that were `found` in it could be mere words of the data."""
    names = _names(row.cells)
    width = filled(row.cells)
    widths_above = [filled(title.cells) for title in above]
    has_usual_name = any(spec._replace(obvious=spec.obvious[:1]).matches(names) for spec in found)
    known_columns = {index for spec in (*found, ANY_LABEL) for index in spec.matches(names)}
    if len(known_columns) == 1:
        titles_are_narrower = max(widths_above) < max(2, width)
        return titles_are_narrower and (has_usual_name or width > 1)
    is_table_above = len(above) > 1 and min(widths_above) > 1 and widths_above[0] >= width
    return has_usual_name or not is_table_above or above[-1].number + 1 < row.number


def _is_headless(first: list[str], specs: Sequence[ColumnSpec]) -> bool:
    """Positions are for a file without a header, unless its first row plainly is one."""

    def is_named(spec: ColumnSpec) -> bool:
        by_name = spec._replace(chosen=None)
        return spec.chosen in first or any(by_name.matches([first[index]]) for index in spec.matches(first))

    if any(spec.required and spec.is_in(first) for spec in specs if not spec.position):
        return False
    return not all(is_named(spec) for spec in specs if spec.position)


def _body(name: str, header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """The rows, which must be as wide as the header. Joined files repeat their header, which is skipped."""
    width = len(header)
    names = [plain(cell) for cell in header]
    first_cells = {cell.casefold() for cell in header} if width > 1 else set()
    for row in rows:
        cells = row.cells
        if len(cells) != width:
            raise SecondguessError(
                f"{name}, {row.where}: {len(cells)} cells, but the header has {width}. "
                "Put a text that holds the separator in double quotes, and give every row all its cells."
            )
        if str(cells[0] or "").strip().casefold() in first_cells:
            again = [plain(cell) for cell in _names(cells)]
            if again == names:
                continue
            if sorted(again) == sorted(names):
                raise SecondguessError(
                    f"{name}, {row.where}: the header comes again, with its columns in another order. "
                    "Give the files that were joined the same order."
                )
        yield row
