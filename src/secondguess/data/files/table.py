"""A user's table, as a header and a stream of rows."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from secondguess.errors import SecondguessError

MAX_CHARACTERS = 1_000_000  # in one text

Row = tuple[str, Sequence[Any]]  # where it stands, and its cells


@dataclass
class Table:
    name: str
    header: list[str]
    rows: Iterator[Row]
    notes: list[str] = field(default_factory=list)
    types: list[pa.DataType] | None = None  # where the format declares them

    def text(self, row: Row, column: int) -> str:
        """A cell as the literal string that a user would have typed."""
        where, value = row[0], row[1][column]
        if isinstance(value, list | dict):
            raise SecondguessError(f"{self.name}, {where}: '{self.header[column]}' must hold one value, not several.")
        text = literal(value).strip()
        if len(text) > MAX_CHARACTERS:
            raise SecondguessError(f"{self.name}, {where}: a text may have at most {MAX_CHARACTERS:,} characters.")
        return text


def literal(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return str(value).encode(errors="replace").decode()  # JSON can spell half of a surrogate pair.
