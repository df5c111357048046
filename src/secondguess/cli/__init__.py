"""The command line. It imports nothing heavy, so that help comes at once."""

import atexit
import gc
import importlib
import io
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from secondguess.cli.flags import parser, with_flags_repeated
from secondguess.errors import EXPECTED, exit_with, explaining_imports
from secondguess.messages import SecondguessWarning
from secondguess.store.plugins import import_plugins


@contextmanager
def _messages_on_stderr() -> Iterator[None]:
    """What the Python interface raises as warnings."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if category is SecondguessWarning:
            print(message, file=sys.stderr)
        else:
            usual(message, category, *where)

    with warnings.catch_warnings(action="always", category=SecondguessWarning):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def main(argv: Sequence[str] | None = None) -> None:
    if argv is None:  # The process is ours. Sweeping the libraries' objects would take a fifth of its start and end.
        gc.set_threshold(200_000, 20, 20)
        atexit.register(gc.freeze)
    root = parser()
    arguments, rest = root.parse_known_args(with_flags_repeated(sys.argv[1:] if argv is None else argv))
    if "overrides" in arguments and not any(word.startswith("-") for word in rest):
        arguments.overrides += rest  # argparse stops gathering them at a flag.
    elif getattr(arguments, "words", "") is None and len(rest) == 1 and not re.fullmatch(r"-\S+", rest[0]):
        arguments.words = rest[0]  # It also passes over an optional TEXT that comes after a flag.
    elif rest:
        root.error(f"unrecognized arguments: {' '.join(rest)}")
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8 like the input, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    try:
        with explaining_imports(), _messages_on_stderr():
            arguments.modules = import_plugins(arguments.plugin)
            importlib.import_module(f"secondguess.cli.{arguments.command.replace('-', '_')}").main(arguments)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:  # `| head` has seen enough; keep Python from complaining as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except EXPECTED as error:
        exit_with(error)
