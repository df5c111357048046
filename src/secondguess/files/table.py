"""A user's table, as a header and a stream of rows."""

import json
import math
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.nested import labels_in

MAX_CHARACTERS = 1_000_000  # in one text
MAX_ROWS = 1_000_000  # that are held in memory
MAX_COLUMNS = 16_384  # as in Excel

# What a spreadsheet shows, and exports, where a formula failed.
FORMULA_ERRORS = frozenset(["#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"])
ONE_LABEL = (
    "A text takes one label, so keep the main one or leave the row out. To read each combination as a class of its "
    "own, add:\n  dataset.combine_labels=true"
)


class Row(NamedTuple):
    where: str  # for messages, such as "line 5"
    cells: Sequence[Any]
    number: int  # of the line, row or record, from 1


new_row = partial(tuple.__new__, Row)  # from a tuple. On a large CSV file, this is a tenth quicker than `Row`.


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
    joined: bool = False  # whether it has a second file's columns
    _noted: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        check_width(self.name, len(self.header))

    def peek(self, count: int) -> list[Row]:
        """The next rows, which stay to be read."""
        top = list(islice(self.rows, count))
        self.rows = chain(top, self.rows)
        return top

    def add_columns(self, names: list[str], cells: Callable[[Row], list[Any]]) -> None:
        """Columns of text, whose `cells` follow from each row's others."""
        self.header = [*self.header, *names]
        if self.types:
            self.types = [*self.types, *(str for _ in names)]
        self.rows = (Row(row.where, [*row.cells, *cells(row)], row.number) for row in self.rows)
        check_width(self.name, len(self.header))

    def text(self, row: Row, column: int) -> str:
        """A cell as the literal string that a user would have typed."""
        value = row.cells[column]
        if type(value) is str and value.isascii() and len(value) <= MAX_CHARACTERS:  # the usual case, quickly
            return value.strip()
        return self._string(row, column, value)

    def labels(self, rows: Sequence[Row], column: int, read: Callable[[Row, int], str]) -> list[str]:
        """`read` for each row, and only once for each distinct string."""
        known: dict[str, str] = {}
        found = []
        for row in rows:
            cell = row.cells[column]
            if type(cell) is not str:
                found.append(read(row, column))
            elif cell in known:
                found.append(known[cell])
            else:
                found.append(known.setdefault(cell, read(row, column)))
        return found

    def label(self, row: Row, column: int) -> str:
        """A cell as one label, which is empty if the row has none."""
        return self.label_in(row, column, row.cells[column])

    def label_in(self, row: Row, column: int, value: Any, combine: bool = False) -> str:
        """Of a cell, or of one vote in it. With `combine`, several labels are one class."""
        labels = labels_in(value) if isinstance(value, (str, list, dict)) else None
        if labels is None or _is_one_class(value, labels):
            labels = [value]
        if len(labels) > 1 and not combine:
            name = self.header[column]
            problem = f"{self.name}, {row.where}: '{name}' holds {len(labels)} labels"
            votes = "dataset.label=" + shlex.quote(f"{name}.*")
            if len(set(labels)) < len(labels):
                raise SecondguessError(f"{problem}. If they are raters' votes, add:\n  {votes}")
            may_be_votes = "" if name.startswith("[") or "*" in name else f" If they are raters' votes, add {votes}."
            raise SecondguessError(f"{problem}.{may_be_votes} {ONE_LABEL}")
        label = "+".join(sorted(self._string(row, column, label) for label in labels))
        if label in FORMULA_ERRORS:
            self.note_first(row, f"a formula error such as #N/A in '{self.header[column]}' counts as no label.")
            return ""
        return label

    def note(self, text: str) -> None:
        self.notes.append(text)

    def note_first(self, row: Row, message: str) -> None:
        """Note something at the first row that shows it."""
        if message not in self._noted:
            self._noted.add(message)
            self.note(f"{self.name}, {row.where}: {message}")

    def _string(self, row: Row, column: int, value: Any) -> str:
        if isinstance(value, (list, dict)):
            raise SecondguessError(
                f"{self.name}, {row.where}: '{self.header[column]}' must hold one value, not a list or an object."
            )
        text = literal(value).strip()
        if len(text) > MAX_CHARACTERS:
            raise SecondguessError(f"{self.name}, {row.where}: a text may have at most {MAX_CHARACTERS:,} characters.")
        return text


def _is_one_class(cell: Any, labels: list[Any]) -> bool:
    """A bin such as `[0, 18]`, or a one-hot vector such as `[0, 1, 0]`."""
    if not isinstance(cell, str) or len(labels) < 2 or not all(isinstance(label, int | float) for label in labels):
        return False
    return (len(labels) == 2 and labels[0] < labels[1]) or (set(labels) == {0, 1} and sum(labels) == 1)


def literal(value: Any) -> str:
    """Any cell as text. A missing value is empty, and a list or an object is JSON."""
    if type(value) is str and value.isascii():
        return value
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if value is None:
        return ""
    if isinstance(value, (bool, list, dict)):
        value = json.dumps(finite(value), ensure_ascii=False, default=str)
    elif isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return str(value).encode(errors="replace").decode()  # JSON can spell half of a surrogate pair.


def finite(value: Any) -> Any:
    """With None for each NaN and infinity, which JSON cannot spell."""
    if isinstance(value, dict):
        return {key: finite(inner) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return [finite(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise SecondguessError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Delete the needless ones.")


def truncate_list(items: Iterable[str], shown: int = 5) -> str:
    """The first few of a list, for a message."""
    items = list(items)
    first = ", ".join(items[:shown])
    return f"{first} and {len(items) - shown:,} more" if len(items) > shown else first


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
