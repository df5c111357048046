"""The FILE of a command, which may be stdin."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from secondguess.console import note
from secondguess.files.schema import Schema, Specs
from secondguess.files.streams import Dialect
from secondguess.files.table import InputTable
from secondguess.store.files import checksum, digest

_STDIN = ("-", "/dev/stdin", "/dev/fd/0")
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')


@contextmanager
def input_table(name: str, schema: Schema, specs: Specs, dialect: Dialect, form: str | None) -> Iterator[InputTable]:
    if not _is_stream(name):
        with schema.open(Path(name).expanduser(), specs, dialect, form) as table:
            yield table
        return
    suffixes = "".join(Path(name).suffixes)
    if not (form or suffixes) and "separator" in dialect.inherited:
        note("Reading one text a line from stdin. For a table, add --format.")
    with TemporaryDirectory() as scratch:  # The readers look at a file's top before they read it through.
        path = _copied(name, Path(scratch) / f"stdin{suffixes or '.txt'}")
        with schema.open(path, specs, dialect, form, "stdin" if name in _STDIN else name) as table:
            yield table


def as_file(name: str) -> str:
    """The name of a real file. What comes through a pipe is kept in the cache, so that a run can be repeated."""
    from secondguess.store.cache import Cache  # secondguess-lite predicts without it.

    if not _is_stream(name):
        return name
    with TemporaryDirectory() as scratch:
        copy = _copied(name, Path(scratch) / "stdin")
        with copy.open("rb") as file:
            ending = "".join(Path(name).suffixes) or (".json" if _JSON.match(file.read(1000)) else ".txt")
        entry = Cache.default().entry("frames", digest(ending, checksum(copy)))
        return str(entry.ensure(lambda workspace: shutil.copy(copy, workspace / f"stdin{ending}")) / f"stdin{ending}")


def with_real_file(overrides: list[str]) -> list[str]:
    """For the words of `run` and `audit`, which start with FILE."""
    return [as_file(word) if index == 0 and "=" not in word else word for index, word in enumerate(overrides)]


def _is_stream(name: str) -> bool:
    return name in _STDIN or (len(name) < 255 and Path(name).is_fifo())


def _copied(name: str, path: Path) -> Path:
    with nullcontext(sys.stdin.buffer) if name in _STDIN else Path(name).open("rb") as source, path.open("wb") as file:
        shutil.copyfileobj(source, file)
    return path
