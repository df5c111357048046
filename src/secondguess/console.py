"""Progress and notes, on stderr."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from operator import length_hint
from typing import TypeVar

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from secondguess.messages import Message

T = TypeVar("T")

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """Replace the characters that a terminal would obey instead of showing. The length stays the same."""
    return _CONTROLS.sub("\ufffd", text.replace("\r", " "))


def note(message: Message | str) -> None:
    stderr.print(printable(str(message)))


class _Line(Progress):
    """Of all the work under way, it shows the outermost that can be counted."""

    def get_renderables(self) -> Iterator[RenderableType]:
        tasks = self.tasks
        counted = [task for task in tasks if task.total and task.total > 1]
        yield self.make_tasks_table((counted or tasks)[:1])


_line = _Line(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeElapsedColumn(),
    console=stderr,
    transient=True,
    redirect_stdout=False,
)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show work on a terminal for as long as it lasts. It yields a function that takes `advance` or `completed`."""
    task = _line.add_task(printable(description), total=total)
    if stderr.is_terminal:
        _line.start()
    try:
        yield partial(_line.update, task)
    finally:
        _line.remove_task(task)
        if _line.live.is_started and not _line.tasks:
            _line.stop()


def step(description: str, total: int | None = None) -> AbstractContextManager[Callable[..., None]]:
    """`progress`, which a log gets one line for, unless it is a part of other work."""
    if not (stderr.is_terminal or _line.tasks):
        note(description)
    return progress(description, total)


def track(items: Iterable[T], description: str) -> Iterator[T]:
    with progress(description, length_hint(items) or None) as update:
        for item in items:
            yield item
            update(advance=1)
