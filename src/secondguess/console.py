"""Progress and notes, on stderr."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from secondguess.messages import Message

T = TypeVar("T")

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """Replace the characters that a terminal would obey instead of showing. The length stays the same."""
    return _CONTROLS.sub("\ufffd", text.replace("\r", " "))


def note(message: Message | str) -> None:
    stderr.print(printable(str(message)))


def progress_display() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    )


def track(items: Iterable[T], description: str) -> Iterator[T]:
    with progress_display() as display:
        yield from display.track(items, description=description)
