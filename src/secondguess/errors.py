"""The one exception that users are meant to read."""

import errno
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from types import ModuleType
from typing import NoReturn


class SecondguessError(Exception):
    """A failure whose message names the cause and the remedy, so that it needs no traceback."""


class Stopped(SecondguessError):
    """The process got SIGTERM, so a sweep must not go on to its next job."""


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


_EXTRAS = {  # the extra that brings each module
    "sentence_transformers": "encoder",
    "transformers": "encoder",
    "gensim": "word2vec",
    "submitit": "cluster",
    "opacus": "bench",
}
_SINGLE = "pyarrow scipy xgboost"  # secondguess-lite can use them as soon as they are there
_FULL = (
    "filelock hydra joblib matplotlib omegaconf onnx platformdirs pooch psutil pytorch_lightning sklearn torch "
    "torchmetrics wandb"
)


@contextmanager
def explaining_imports(extra: str | None = None) -> Iterator[None]:
    """Turn a missing package of ours into the pip command that installs it. It also serves as a decorator."""
    try:
        yield
    except ModuleNotFoundError as error:
        name = str(error.name).partition(".")[0]
        extra = extra or _EXTRAS.get(name)
        if extra:
            remedy = f"from the extra '{extra}'. In a clone of secondguess, run: pip install \".[{extra}]\""
        elif name in _SINGLE.split():
            remedy = f"which secondguess-lite leaves out. Run: pip install {name}"
        elif name in _FULL.split():
            remedy = "which secondguess-lite leaves out. In a clone of secondguess, run: pip install ."
        else:
            raise
        raise SecondguessError(f"This needs the package {name}, {remedy}") from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    with explaining_imports(extra), redirect_stdout(sys.stderr):  # transformers prints on import.
        return importlib.import_module(module)
