"""Open a user's file by its format. JSON, whose records name their fields, is read here."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.folders import data_files, is_data, read_folder
from secondguess.files.parquet import read_parquet
from secondguess.files.plain_text import read_delimited, read_text
from secondguess.files.spreadsheets import read_spreadsheet
from secondguess.files.streams import BLOCK, COMPRESSIONS, Dialect, TextFile, unpacks_to_more_than
from secondguess.files.table import InputTable, check_width, new_row, truncate_list, unpacking

FORMATS = ("csv", "tsv", "txt", "jsonl", "ndjson", "json", "parquet", "xlsx")
MAX_BYTES = 1 << 30  # of a table that is held in memory
MAX_DOCUMENT = 1 << 30  # bytes of a JSON file, which is held in memory
_LIST_OF_RECORDS = re.compile(r"\s*\[\s*\{")


@contextmanager
def open_table(
    path: Path,
    specs: Sequence[ColumnSpec],
    form: str | None = None,
    name: str | None = None,
    dialect: Dialect | None = None,
) -> Iterator[InputTable]:
    """`specs` has the text first. Errors met while the block reads the rows are explained too."""
    name = name or str(path)
    try:
        with _unzipped(path, name) if path.suffix.lower() == ".zip" and path.is_file() else nullcontext(path) as file:
            yield _read(file, specs, form, name, dialect or Dialect())
    except RecursionError as error:  # in parsing a value, or in writing it out
        raise SecondguessError(f"{name} has values nested hundreds deep. Flatten them, or leave them out.") from error


@contextmanager
def _unzipped(path: Path, name: str) -> Iterator[Path]:
    """A copy of the archive's one table. A `.txt` file beside another table is taken for a note on it."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with unpacking(name, "zip"), ZipFile(path) as archive:
            files = [Path(member) for member in archive.namelist() if is_data(Path(member))]
            tables = [file for file in files if file.suffix.lower().lstrip(".") in FORMATS]
            tables = [file for file in tables if file.suffix.lower() != ".txt"] or tables
            if len(tables) != 1:
                found = f"several tables: {truncate_list(map(str, tables))}" if tables else "no table"
                raise SecondguessError(f"{name} holds {found}. Unpack it, and name a file or a folder.")
            member = archive.getinfo(next(member for member in archive.namelist() if Path(member) == tables[0]))
            if member.file_size > MAX_BYTES:  # No more than the stated size is ever unpacked.
                raise SecondguessError(f"{name} is larger than the limit of 1 GB, unpacked. Use a sample of it.")
            copy = Path(scratch) / f"table{tables[0].suffix}"
            with archive.open(member) as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
        yield copy


def _read(path: Path, specs: Sequence[ColumnSpec], form: str | None, name: str, dialect: Dialect) -> InputTable:
    if path.is_dir():
        return read_folder(path, name, dialect)
    if not path.is_file():
        raise SecondguessError(f"There is no file {name}.")
    unpacked = Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path
    form = form or unpacked.suffix.lower().lstrip(".")
    if form == "parquet":
        return read_parquet(path, name)
    if form == "xlsx":
        return read_spreadsheet(path, name, specs)
    file = TextFile(path, name, dialect)
    if form in ("csv", "tsv"):
        return read_delimited(file, specs)
    if form in ("json", "jsonl", "ndjson"):  # One list of records often goes by any of these names.
        is_whole = form == "json" or _LIST_OF_RECORDS.match(file.read(BLOCK))
        return _read_json(file, specs) if is_whole else _read_lines(file)
    if form == "txt" or dialect.separator:
        return read_text(file, specs)
    raise SecondguessError(
        f"Cannot tell the format of {name}. Its name must end in .{', .'.join(FORMATS)} or .zip; "
        f"a text format may be followed by {', '.join(COMPRESSIONS)}."
    )


def check_size(path: Path) -> None:
    too_large = sum(file.stat().st_size for file in data_files(path)) > MAX_BYTES
    if too_large or (path.is_file() and unpacks_to_more_than(path, MAX_BYTES)):
        raise SecondguessError(f"{path} is larger than the limit of 1 GB, unpacked. Use a sample of it.")


def _read_json(file: TextFile, specs: Sequence[ColumnSpec]) -> InputTable:
    """A list of records, alone or within an object; records by their id; or columns, as pandas writes them."""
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
    if text.is_in(list(data)):
        return _records_from_columns(data)
    if len(objects) == 1 and (inner := _records_in(objects[0], text)):
        return inner
    if objects and len(objects) == len(data) and (text.is_in(list(objects[0])) or len(objects) > len(objects[0])):
        name = "key" if any("id" in map(_folded, record) for record in objects) else "id"
        return [{name: key} | record for key, record in data.items()]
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
