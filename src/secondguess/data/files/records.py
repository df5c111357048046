"""JSON, JSON Lines and Parquet, whose records name their fields."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from secondguess.data.files.columns import Wanted
from secondguess.data.files.table import Table
from secondguess.errors import SecondguessError


def _parse(text: str, name: str, line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise SecondguessError(f"{name}, line {line + error.lineno - 1}: not valid JSON ({error.msg}).") from error


def _objects(name: str, records: Callable[[], Iterator[tuple[str, Any]]]) -> Table:
    """A first pass gathers the keys, since any record may bring a new one. Their letter case does not matter."""
    keys: dict[str, str] = {}
    for where, record in records():
        if not isinstance(record, dict):
            raise SecondguessError(f'{name}, {where}: expected an object, such as {{"text": "...", "label": "..."}}.')
        if len({key.strip().casefold() for key in record}) < len(record):
            raise SecondguessError(f"{name}, {where}: two keys differ only in letter case. Rename one.")
        for key in record:
            keys.setdefault(key.strip().casefold(), key.strip())
    if not keys:
        raise SecondguessError(f"{name} is empty.")
    folded = ((where, {key.strip().casefold(): value for key, value in record.items()}) for where, record in records())
    return Table(name, list(keys.values()), ((where, [*map(record.get, keys)]) for where, record in folded if record))


def read_json_lines(path: Path, name: str, wanted: Sequence[Wanted]) -> Table:
    def records() -> Iterator[tuple[str, Any]]:
        with path.open(encoding="utf-8-sig") as file:
            yield from ((f"line {n}", _parse(line.strip(), name, n)) for n, line in enumerate(file, 1) if line.strip())

    return _objects(name, records)


def read_json(path: Path, name: str, wanted: Sequence[Wanted]) -> Table:
    """A list of records, alone or as an object's only such list; or columns, as pandas writes them."""
    try:
        data = _parse(path.read_text(encoding="utf-8-sig"), name)
    except SecondguessError as error:
        if "Extra data" in str(error):  # JSON Lines often goes by this name.
            return read_json_lines(path, name, wanted)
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
    return _objects(name, lambda: ((f"record {number}", record) for number, record in enumerate(data, 1)))


def read_parquet(path: Path, name: str, wanted: Sequence[Wanted]) -> Table:
    file = pq.ParquetFile(path)
    batches = ([column.to_pylist() for column in batch.columns] for batch in file.iter_batches(4096))
    cells = (row for columns in batches for row in zip(*columns, strict=True))
    rows = ((f"row {number}", row) for number, row in enumerate(cells, 1))
    return Table(name, file.schema_arrow.names, rows, types=file.schema_arrow.types)
