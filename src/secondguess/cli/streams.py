"""The FILE of a command, which may be stdin, and the rows that it writes, which may go to stdout."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from secondguess.console import note, printable, track
from secondguess.data.files.reading import open_table
from secondguess.data.files.table import InputTable
from secondguess.data.files.writing import Chunks, write_csv, write_file, write_json_lines
from secondguess.data.layout import Layout


@contextmanager
def input_table(arguments: Namespace, layout: Layout) -> Iterator[InputTable]:
    if arguments.file != "-":
        with open_table(Path(arguments.file), layout.specs, arguments.format) as table:
            yield table
        return
    if not arguments.format:
        note("Reading one text a line from stdin. For a table, add --format.")
    with TemporaryDirectory() as scratch:  # The readers look at a file's top before they read it through.
        with (path := Path(scratch) / "stdin.txt").open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        with open_table(path, layout.specs, arguments.format, "stdin") as table:
            yield table


def write_rows(arguments: Namespace, types: dict[str, Any], chunks: Chunks) -> None:
    if arguments.output:
        write_file(arguments.output, list(types), track(chunks, "Writing"), list(types.values()))
    elif arguments.json:
        write_json_lines(sys.stdout, list(types), chunks)
    else:
        write_csv(_Screen() if sys.stdout.isatty() else sys.stdout, list(types), chunks)


class _Screen:
    """A terminal would obey the escape codes in a user's text."""

    def write(self, text: str) -> int:
        return sys.stdout.write(printable(text))
