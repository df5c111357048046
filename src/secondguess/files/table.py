"""A user's table, as a header and a stream of rows."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.nested import labels_in

MAX_CHARACTERS = 1_000_000  # in one text
MAX_COLUMNS = 16_384  # as in Excel

# What a spreadsheet shows, and exports, where a formula failed.
FORMULA_ERRORS = frozenset(["#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"])


class Row(NamedTuple):
    where: str  # for messages, such as "line 5"
    cells: Sequence[Any]
    number: int  # of the line, row or record, from 1


class ZeroPadded(int):
    """A number that a spreadsheet shows with leading zeros."""


@dataclass
class InputTable:
    """Reading the rows can add to the notes, so show those afterwards."""

    name: str
    header: list[str]
    rows: Iterator[Row]
    notes: list[str] = field(default_factory=list)
    types: list[Any] | None = None  # Arrow's, where the format declares them
    class_names: dict[int, list[str]] = field(default_factory=dict)  # of the columns that stored numbers for them
    positional: bool = False  # whether its first row was taken for the header, and might be data
    _noted: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        check_width(self.name, len(self.header))

    def peek(self, count: int) -> list[Row]:
        """The next rows, which stay to be read."""
        top = list(islice(self.rows, count))
        self.rows = chain(top, self.rows)
        return top

    def add_columns(self, names: list[str], cells: Callable[[Row], list[Any]]) -> None:
        self.header, self.types = [*self.header, *names], self.types and [*self.types, *[str] * len(names)]
        self.rows = (Row(row.where, [*row.cells, *cells(row)], row.number) for row in self.rows)
        check_width(self.name, len(self.header))

    def text(self, row: Row, column: int) -> str:
        """A cell as the literal string that a user would have typed."""
        value = row.cells[column]
        if type(value) is str and value.isascii() and len(value) <= MAX_CHARACTERS:
            return value.strip()
        return self._string(row, column, value)

    def labels(self, rows: Sequence[Row], column: int, read: Callable[[Row, int], str]) -> list[str]:
        """`read` for each row, and only once for each distinct string."""
        known: dict[str, str] = {}
        found = []
        for row in rows:
            if type(cell := row.cells[column]) is not str:
                found.append(read(row, column))
            elif cell in known:
                found.append(known[cell])
            else:
                found.append(known.setdefault(cell, read(row, column)))
        return found

    def label(self, row: Row, column: int) -> str:
        """A cell as one label, which is empty if the row has none."""
        value = row.cells[column]
        if isinstance(value, (str, list, dict)) and (found := labels_in(value)) is not None:
            if isinstance(value, str) and len(found) > 1 and all(isinstance(one, int | float) for one in found):
                found = [value]  # a bin, such as [0, 18]
            if len(found) > 1:
                raise SecondguessError(
                    f"{self.name}, {row.where}: '{self.header[column]}' holds {len(found)} labels, but a text takes "
                    "one label. Keep the main one, or leave the row out."
                )
            value = found[0] if found else None
        elif isinstance(value, ZeroPadded):
            self.note_first(
                row,
                f"'{self.header[column]}' shows leading zeros that the sheet does not store. Its labels are read "
                "without them, 007 as 7. To keep them, format the column as text and enter them again.",
            )
        label = self._string(row, column, value)
        if label in FORMULA_ERRORS:
            self.note_first(row, f"a formula error such as #N/A in '{self.header[column]}' counts as no label.")
            return ""
        return label

    def note_first(self, row: Row, message: str) -> None:
        """Note something at the first row that shows it."""
        if message not in self._noted:
            self._noted.add(message)
            self.notes.append(f"{self.name}, {row.where}: {message}")

    def _string(self, row: Row, column: int, value: Any) -> str:
        if isinstance(value, (list, dict)):
            raise SecondguessError(
                f"{self.name}, {row.where}: '{self.header[column]}' must hold one value, not a list or an object."
            )
        text = literal(value).strip()
        if len(text) > MAX_CHARACTERS:
            raise SecondguessError(f"{self.name}, {row.where}: a text may have at most {MAX_CHARACTERS:,} characters.")
        return text


def literal(value: Any) -> str:
    if type(value) is str and value.isascii():
        return value
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if value is None:
        return ""
    if isinstance(value, (bool, list, dict)):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return str(value).encode(errors="replace").decode()  # JSON can spell half of a surrogate pair.


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise SecondguessError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Delete the needless ones.")


def truncate_list(items: Iterable[str], shown: int = 5) -> str:
    """The first few of a list, for a message."""
    items = list(items)
    return ", ".join(items[:shown]) + (f" and {len(items) - shown:,} more" if len(items) > shown else "")


@contextmanager
def unpacking(name: str, form: str) -> Iterator[None]:
    """Around a library that decodes a binary format. On a damaged file those raise errors of every type."""
    try:
        yield
    except (SecondguessError, PermissionError):
        raise
    except Exception as error:
        raise SecondguessError(
            f"{name} is not a readable {form} file ({str(error)[:200].strip()}). Save or download it again."
        ) from error
