"""JSON and JSON Lines, whose records name their fields."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.streams import BLOCK, TextFile, unpacks_to_more_than
from secondguess.files.table import InputTable, check_width, new_row

MAX_DOCUMENT = 1 << 30  # bytes of a JSON file, which is held in memory
_LIST_OF_RECORDS = re.compile(r"\s*\[\s*\{")


def read_json_lines(file: TextFile, specs: Sequence[ColumnSpec]) -> InputTable:
    """One list of records often goes by this name too."""
    return read_json(file, specs) if _LIST_OF_RECORDS.match(file.read(BLOCK)) else _read_lines(file)


def read_json(file: TextFile, specs: Sequence[ColumnSpec]) -> InputTable:
    """A list of records, alone or within an object; or columns, as pandas writes them."""
    if unpacks_to_more_than(file.path, MAX_DOCUMENT):
        raise SecondguessError(
            f"{file.name} is larger than the limit of 1 GB, unpacked. Save it as .jsonl, with an object a line."
        )
    try:
        data = _parse(file.read().rstrip() or "[]", file.name)
    except SecondguessError as error:
        if "Extra data" in str(error):  # JSON Lines often goes by this name.
            return _read_lines(file)
        raise
    if isinstance(data, dict):
        data = _records_in(data, specs[0])
    if not isinstance(data, list):
        raise SecondguessError(
            f'{file.name} must hold one list of objects, such as [{{"text": "...", "label": "..."}}].'
        )
    records = [_from_spacy_pair(record) for record in data]
    return _table(file.name, "record", lambda: enumerate(records, 1))


def _read_lines(file: TextFile) -> InputTable:
    def records() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(map(str.strip, file.lines()), 1):
            if line:
                yield number, _parse(line, file.name, number)

    return _table(file.name, "line", records)


def _parse(text: str, name: str, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise SecondguessError(f"{name}, line {line or error.lineno}: not valid JSON ({error.msg}).") from error
    except ValueError as error:
        where = f"{name}, line {line}" if line else name
        raise SecondguessError(
            f"{where}: a number has more than the limit of {sys.get_int_max_str_digits():,} digits. Put it in quotes."
        ) from error


def _table(name: str, unit: str, records: Callable[[], Iterable[tuple[int, Any]]]) -> InputTable:
    """`records` gives each with its number. A first pass gathers the keys, since any record may bring a new one."""
    columns: dict[str, str] = {}  # by key, whose letter case does not matter
    previous_keys: list[str] = []
    for number, record in records():
        if not isinstance(record, dict):
            raise SecondguessError(
                f'{name}, {unit} {number}: expected an object, such as {{"text": "...", "label": "..."}}.'
            )
        if list(record) != previous_keys:
            previous_keys = list(record)
            if len(set(map(_folded, record))) < len(record):
                raise SecondguessError(f"{name}, {unit} {number}: two keys differ only in letter case. Rename one.")
            for key in record:
                columns.setdefault(_folded(key), key.strip())
            check_width(name, len(columns))
    if not columns:
        raise SecondguessError(f"{name} is empty.")
    header = list(columns.values())

    def cells(record: dict[str, Any]) -> list[Any]:
        if list(record) == header:
            return list(record.values())
        values = {_folded(key): value for key, value in record.items()}
        return [values.get(key) for key in columns]

    rows = (new_row((f"{unit} {number}", cells(record), number)) for number, record in records() if record)
    return InputTable(name, header, rows)


def _folded(key: str) -> str:
    return key.strip().casefold()


def _from_spacy_pair(record: Any) -> Any:
    """`["a text", {"cats": ...}]` as an object. Any other record stays as it is."""
    match record:
        case [str() as text, dict() as annotations]:
            return {"text": text} | annotations
    return record


def _records_in(data: dict[str, Any], text: ColumnSpec) -> list[Any] | None:
    """The object's list of records, at any depth. Of several lists, it is the one that has the texts."""
    lists = [value for value in data.values() if value and isinstance(value, list) and isinstance(value[0], dict)]
    if lists:
        if len(lists) > 1:
            lists = [records for records in lists if text.is_in(list(records[0]))]
        return lists[0] if len(lists) == 1 else None
    objects = [value for value in data.values() if isinstance(value, dict)]
    if len(objects) == 1 and not text.is_in(list(data)):
        return _records_in(objects[0], text) or _records_from_columns(data)
    return _records_from_columns(data)


def _records_from_columns(data: dict[str, Any]) -> list[Any] | None:
    """Each column is a list, or an object by row. None if they are not, or if their rows differ."""
    if not all(isinstance(value, list | dict) for value in data.values()):
        return None
    columns = {key: value if isinstance(value, dict) else dict(enumerate(value)) for key, value in data.items()}
    rows = next(iter(columns.values()), {})
    if any(column.keys() != rows.keys() for column in columns.values()):
        return None
    return [{key: column[row] for key, column in columns.items()} for row in rows]
