"""The rows that a command writes, to a file or to stdout."""

import io
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from secondguess.console import note, printable, track
from secondguess.files.writing import Chunks, write_csv, write_file, write_json_lines


def write_rows(arguments: Namespace, types: dict[str, Any], chunks: Chunks) -> None:
    if arguments.output:
        with _unwinding_when_terminated():
            write_file(arguments.output, list(types), track(chunks, "Writing"), list(types.values()))
    elif arguments.json:
        write_json_lines(sys.stdout, list(types), chunks)
    else:
        for message in write_csv(_Screen() if sys.stdout.isatty() else sys.stdout, list(types), chunks):
            note(message)


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """So that a plain `kill` leaves no partial file."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class _Screen(io.StringIO):
    """A terminal would obey the escape codes in a user's text."""

    def write(self, text: str) -> int:
        return sys.stdout.write(printable(text))
