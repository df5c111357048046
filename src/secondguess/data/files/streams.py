"""The lines of a text file, which may be compressed."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from secondguess.data.files.table import unpacking
from secondguess.errors import SecondguessError

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def _open(path: Path, mode: str, **options: str) -> IO[Any]:
    return COMPRESSIONS.get(path.suffix.lower(), open)(path, mode, **options)


def lines(path: Path, name: str) -> Iterator[str]:
    """Each with its line end. Joined files have a byte-order mark wherever one of them starts."""
    with unpacking(name, path.suffix.lstrip(".")), _open(path, "rt", encoding="utf-8", newline="") as file:
        try:
            for line in file:
                yield line.removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            raise SecondguessError(
                f"{name}, line {_undecodable_line(path)}: this is not UTF-8 text. "
                "Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
            ) from error


def _undecodable_line(path: Path) -> int:
    escaped = re.compile("[\udc80-\udcff]")
    with _open(path, "rt", encoding="utf-8", errors="surrogateescape") as file:
        return next(number for number, line in enumerate(file, 1) if escaped.search(line))


def unpacks_to_more_than(path: Path, size: int) -> bool:
    with unpacking(str(path), path.suffix.lstrip(".")), _open(path, "rb") as file:
        file.seek(size)
        return bool(file.read(1))
