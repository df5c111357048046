"""The FILE of a command, which may be stdin."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from secondguess.console import note
from secondguess.data.layout import Layout
from secondguess.files.table import InputTable
from secondguess.store.files import checksum, digest

_STDIN = ("-", "/dev/stdin", "/dev/fd/0")
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')


@contextmanager
def input_table(arguments: Any, layout: Layout) -> Iterator[InputTable]:
    """`--encoding` and `--separator` replace the run's."""
    given: Any = {key: value for key in ("encoding", "separator") if (value := getattr(arguments, key, None))}
    inherited = tuple(key for key in layout.dialect.inherited if key not in given)
    layout = replace(layout, dialect=layout.dialect._replace(inherited=inherited, **given))
    if not _is_stream(arguments.file):
        with layout.open(Path(arguments.file).expanduser(), arguments.format) as table:
            yield table
        return
    suffixes = "".join(Path(arguments.file).suffixes)
    if not (arguments.format or suffixes or "separator" in given):
        note("Reading one text a line from stdin. For a table, add --format.")
    with TemporaryDirectory() as scratch:  # The readers look at a file's top before they read it through.
        path = _copied(arguments.file, Path(scratch) / f"stdin{suffixes or '.txt'}")
        with layout.open(path, arguments.format, "stdin" if arguments.file in _STDIN else arguments.file) as table:
            yield table


def as_file(name: str) -> str:
    """The name of a real file. What comes through a pipe is kept in the cache, so that a run can be repeated."""
    from secondguess.store.cache import Cache  # secondguess-lite predicts without it.

    if not _is_stream(name):
        return name
    with TemporaryDirectory() as scratch, (copy := _copied(name, Path(scratch) / "stdin")).open("rb") as file:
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
