"""JSON and JSON Lines, whose records name their fields."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.streams import lines
from secondguess.data.files.table import InputTable, Row, check_width
from secondguess.errors import SecondguessError


def _parse(text: str, name: str, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise SecondguessError(f"{name}, line {line or error.lineno}: not valid JSON ({error.msg}).") from error
    except ValueError as error:
        raise SecondguessError(
            f"{name}{f', line {line}' if line else ''}: a number has more than the limit of "
            f"{sys.get_int_max_str_digits():,} digits. Put it in quotes."
        ) from error


def _objects(name: str, unit: str, records: Callable[[], Iterator[tuple[int, Any]]]) -> InputTable:
    """A first pass gathers the keys, since any record may bring a new one. Their letter case does not matter."""
    keys: dict[str, str] = {}
    previous: list[str] = []
    for number, record in records():
        if not isinstance(record, dict):
            raise SecondguessError(
                f'{name}, {unit} {number}: expected an object, such as {{"text": "...", "label": "..."}}.'
            )
        if list(record) != previous:
            previous = list(record)
            if len({key.strip().casefold() for key in record}) < len(record):
                raise SecondguessError(f"{name}, {unit} {number}: two keys differ only in letter case. Rename one.")
            for key in record:
                keys.setdefault(key.strip().casefold(), key.strip())
            check_width(name, len(keys))
    if not keys:
        raise SecondguessError(f"{name} is empty.")
    header = list(keys.values())

    def cells(record: dict[str, Any]) -> list[Any]:
        if list(record) == header:
            return list(record.values())
        return list(map({key.strip().casefold(): value for key, value in record.items()}.get, keys))

    return InputTable(name, header, (Row(f"{unit} {n}", cells(record), n) for n, record in records() if record))


def _object_lines(path: Path, name: str) -> InputTable:
    def records() -> Iterator[tuple[int, Any]]:
        return ((n, _parse(line, name, n)) for n, line in enumerate(map(str.strip, lines(path, name)), 1) if line)

    return _objects(name, "line", records)


def read_json_lines(path: Path, name: str, specs: Sequence[ColumnSpec]) -> InputTable:
    """One list of records often goes by this name too."""
    first = "".join(next(filter(str.strip, lines(path, name)), "")[:100].split())
    return read_json(path, name, specs) if first[:2] in ("[", "[{") else _object_lines(path, name)


def read_json(path: Path, name: str, specs: Sequence[ColumnSpec]) -> InputTable:
    """A list of records, alone or as an object's only such list; or columns, as pandas writes them."""
    try:
        data = _parse("".join(lines(path, name)).rstrip() or "[]", name)
    except SecondguessError as error:
        if "Extra data" in str(error):  # JSON Lines often goes by this name.
            return _object_lines(path, name)
        raise
    if isinstance(data, dict):
        lists = [value for value in data.values() if value and isinstance(value, list) and isinstance(value[0], dict)]
        if len(lists) == 1:
            data = lists[0]
        elif not lists and all(isinstance(value, list | dict) for value in data.values()):
            columns = {key: value if isinstance(value, dict) else dict(enumerate(value)) for key, value in data.items()}
            rows = next(iter(columns.values()), {})
            if all(column.keys() == rows.keys() for column in columns.values()):
                data = [{key: column[row] for key, column in columns.items()} for row in rows]
    if not isinstance(data, list):
        raise SecondguessError(f'{name} must hold one list of objects, such as [{{"text": "...", "label": "..."}}].')
    return _objects(name, "record", lambda: enumerate(data, 1))
