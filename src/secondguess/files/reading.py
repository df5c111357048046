"""Open a user's file by its format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.folders import data_files, read_folder
from secondguess.files.parquet import read_parquet
from secondguess.files.plain_text import read_delimited, read_text
from secondguess.files.records import read_json, read_json_lines
from secondguess.files.spreadsheets import read_spreadsheet
from secondguess.files.streams import COMPRESSIONS, Dialect, TextFile, unpacks_to_more_than
from secondguess.files.table import InputTable

_TEXT_READERS = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "txt": read_text,
    "jsonl": read_json_lines,
    "ndjson": read_json_lines,
    "json": read_json,
}
FORMATS = (*_TEXT_READERS, "parquet", "xlsx")
MAX_BYTES = 1 << 30  # of a table that is held in memory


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
        yield _read(path, specs, form, name, dialect or Dialect())
    except RecursionError as error:  # in parsing a value, or in writing it out
        raise SecondguessError(f"{name} has values nested hundreds deep. Flatten them, or leave them out.") from error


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
    if form in _TEXT_READERS or dialect.separator:
        return _TEXT_READERS.get(form, read_text)(TextFile(path, name, dialect), specs)
    raise SecondguessError(
        f"Cannot tell the format of {name}. Its name must end in .{', .'.join(FORMATS)}; "
        f"a text format may be followed by {', '.join(COMPRESSIONS)}."
    )


def check_size(path: Path) -> None:
    too_large = sum(file.stat().st_size for file in data_files(path)) > MAX_BYTES
    if too_large or (path.is_file() and unpacks_to_more_than(path, MAX_BYTES)):
        raise SecondguessError(f"{path} is larger than the limit of 1 GB, unpacked. Use a sample of it.")
