"""JSON and JSON Lines, whose records name their fields."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.streams import TextFile
from secondguess.files.table import InputTable, Row, check_width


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


def _object_lines(file: TextFile) -> InputTable:
    name = file.name

    def records() -> Iterator[tuple[int, Any]]:
        return ((n, _parse(line, name, n)) for n, line in enumerate(map(str.strip, file.lines()), 1) if line)

    return _objects(name, "line", records)


def read_json_lines(file: TextFile, specs: Sequence[ColumnSpec]) -> InputTable:
    """One list of records often goes by this name too."""
    first = "".join(next(filter(str.strip, file.lines()), "")[:100].split())
    return read_json(file, specs) if first[:2] in ("[", "[{") else _object_lines(file)


def read_json(file: TextFile, specs: Sequence[ColumnSpec]) -> InputTable:
    """A list of records, alone or within an object; or columns, as pandas writes them."""
    name = file.name
    try:
        data = _parse("".join(file.lines()).rstrip() or "[]", name)
    except SecondguessError as error:
        if "Extra data" in str(error):  # JSON Lines often goes by this name.
            return _object_lines(file)
        raise
    if isinstance(data, dict):
        data = _records_in(data, specs[0])
    if not isinstance(data, list):
        raise SecondguessError(f'{name} must hold one list of objects, such as [{{"text": "...", "label": "..."}}].')
    records = [{"text": one[0]} | one[1] if _is_annotated_text(one) else one for one in data]
    return _objects(name, "record", lambda: enumerate(records, 1))


def _is_annotated_text(record: Any) -> bool:
    return isinstance(record, list) and [*map(type, record)] == [str, dict]


def _records_in(data: dict[str, Any], text: ColumnSpec) -> list[Any] | None:
    """Of several lists, the one that has the texts."""
    lists = [value for value in data.values() if value and isinstance(value, list) and isinstance(value[0], dict)]
    if len(lists) > 1:
        lists = [one for one in lists if text.is_in(list(one[0]))]
        return lists[0] if len(lists) == 1 else None
    if lists:
        return lists[0]
    objects = [value for value in data.values() if isinstance(value, dict)]
    if len(objects) == 1 and not text.is_in(list(data)) and (inner := _records_in(objects[0], text)):
        return inner
    if not all(isinstance(value, list | dict) for value in data.values()):
        return None
    columns = {key: value if isinstance(value, dict) else dict(enumerate(value)) for key, value in data.items()}
    rows = next(iter(columns.values()), {})
    if any(column.keys() != rows.keys() for column in columns.values()):
        return None
    return [{key: column[row] for key, column in columns.items()} for row in rows]
