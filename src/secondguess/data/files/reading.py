"""Open a user's file by its format."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import pyarrow as pa

from secondguess.data.files.columns import Wanted
from secondguess.data.files.grids import read_delimited, read_lines, read_spreadsheet
from secondguess.data.files.records import read_json, read_json_lines, read_parquet
from secondguess.data.files.table import Table
from secondguess.errors import SecondguessError

READERS: dict[str, Callable[[Path, str, Sequence[Wanted]], Table]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "txt": read_lines,
    "jsonl": read_json_lines,
    "ndjson": read_json_lines,
    "json": read_json,
    "parquet": read_parquet,
    "xlsx": read_spreadsheet,
}


@contextmanager
def open_table(
    path: Path, wanted: Sequence[Wanted], form: str | None = None, name: str | None = None
) -> Iterator[Table]:
    """Errors met while the block reads the rows are explained too."""
    form, name = form or path.suffix.lower().lstrip("."), name or str(path)
    if not path.is_file():
        raise SecondguessError(f"There is no file {name}.")
    if form not in READERS:
        raise SecondguessError(f"Cannot tell the format of {name}. Its name must end in .{', .'.join(READERS)}.")
    try:
        yield READERS[form](path, name, wanted)
    except UnicodeDecodeError as error:
        raise SecondguessError(f"{name} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from error
    except (BadZipFile, pa.ArrowInvalid) as error:
        raise SecondguessError(f"{name} is not a readable {form} file: {error}") from error
