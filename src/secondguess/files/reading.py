"""Open a user's file by its format."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.delimited import read_delimited
from secondguess.files.folders import read_folder
from secondguess.files.parquet import read_parquet
from secondguess.files.plain_text import read_text
from secondguess.files.records import read_json, read_json_lines
from secondguess.files.spreadsheets import read_spreadsheet
from secondguess.files.streams import COMPRESSIONS, Dialect, TextFile
from secondguess.files.table import InputTable

_TEXT_READERS: dict[str, Callable[[TextFile, Sequence[ColumnSpec]], InputTable]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "txt": read_text,
    "jsonl": read_json_lines,
    "ndjson": read_json_lines,
    "json": read_json,
}
_BINARY_READERS = {"parquet": read_parquet, "xlsx": read_spreadsheet}
FORMATS = (*_TEXT_READERS, *_BINARY_READERS)


@contextmanager
def open_table(
    path: Path,
    specs: Sequence[ColumnSpec],
    form: str | None = None,
    name: str | None = None,
    dialect: Dialect | None = None,
) -> Iterator[InputTable]:
    """`specs` has the text first. Errors met while the block reads the rows are explained too."""
    name, dialect = name or str(path), dialect or Dialect()
    unpacked = Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path
    form = form or unpacked.suffix.lower().lstrip(".")
    if dialect.separator and path.is_file() and form not in FORMATS:
        form = "txt"
    if not (path.is_file() or path.is_dir()):
        raise SecondguessError(f"There is no file {name}.")
    if path.is_file() and form not in FORMATS:
        raise SecondguessError(
            f"Cannot tell the format of {name}. Its name must end in .{', .'.join(FORMATS)}; "
            f"a text format may be followed by {', '.join(COMPRESSIONS)}."
        )
    try:
        if path.is_dir():
            yield read_folder(path, name, dialect)
        elif form in _BINARY_READERS:
            yield _BINARY_READERS[form](path, name, specs)
        else:
            yield _TEXT_READERS[form](TextFile(path, name, dialect), specs)
    except RecursionError as error:  # in parsing a value, or in writing it out
        raise SecondguessError(f"{name} has values nested hundreds deep. Flatten them, or leave them out.") from error
