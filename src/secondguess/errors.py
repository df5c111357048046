"""The one exception that users are meant to read."""

import importlib
import sys
from contextlib import redirect_stdout
from types import ModuleType


class SecondguessError(Exception):
    """A failure whose message names the cause and the remedy, so that it needs no traceback."""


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
