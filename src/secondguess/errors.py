"""The one exception that users are meant to read."""

import errno
import importlib
import sys
from contextlib import redirect_stdout
from types import ModuleType
from typing import NoReturn


class SecondguessError(Exception):
    """A failure whose message names the cause and the remedy, so that it needs no traceback."""


EXPECTED = (SecondguessError, OSError, UnicodeDecodeError)  # Anything else is a bug, and keeps its traceback.


def exit_with(error: Exception) -> NoReturn:
    from secondguess.console import note  # rich would slow down --help

    message = str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        message = (
            f"The disk is full ({error}). Free some space, for example with `secondguess cache --clear`, or move "
            "SECONDGUESS_CACHE or the output folder. The same command then resumes."
        )
    elif isinstance(error, UnicodeDecodeError):
        message = "The input is not UTF-8 text. Save it as UTF-8."
    note(f"secondguess: {message}")
    sys.exit(2)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        with redirect_stdout(sys.stderr):  # transformers prints on import, and stdout is for results.
            return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise SecondguessError(
            f"This needs the package {error.name}, from the extra '{extra}'. "
            f'In a clone of secondguess, run: pip install ".[{extra}]"'
        ) from error
