"""A user's own parts: importing them, here and in worker processes, and noticing when they are edited."""

import importlib
import os
import sys
import uuid
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.store.files import checksums, digest, flatten


def import_plugins(names: Iterable[str]) -> list[str]:
    """Each is a module that is installed or lies in the current folder, or a .py file. Returns the modules' names."""
    modules = []
    for name in names:
        if name.endswith(".py"):
            folder, module = Path(name).parent, Path(name).stem
        else:
            folder, module = Path(), name
        top = folder / module.partition(".")[0]
        if top.is_dir() or top.with_suffix(".py").is_file():
            _add_to_path(str(folder.absolute()))
        try:
            importlib.import_module(module)
        except (ImportError, ValueError, TypeError) as error:
            raise SecondguessError(f"--plugin {name}: cannot import it ({error}).") from error
        modules.append(module)
    return modules


def _add_to_path(folder: str) -> None:
    """Of this process, and of the workers that it starts."""
    if folder not in sys.path:
        sys.path.append(folder)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), folder]))


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == "secondguess"


def sources(config: dict[str, Any]) -> dict[str, str]:
    """The `source` of each class of the user's that a config names, if it has been imported."""
    found = {}
    for key, target in flatten(config).items():
        if key.endswith("_target_"):
            module, _, name = str(target).rpartition(".")
            part = getattr(sys.modules.get(module), name, None)
            if isinstance(part, type) and (checksum := source(part)):
                found[target] = checksum
    return found


@cache
def source(part: type) -> str | None:
    """A checksum of a user's class: of its package, or of the modules beside it, which it may import."""
    if is_ours(part.__module__):
        return None
    top = sys.modules.get(part.__module__.partition(".")[0])
    file = getattr(top, "__file__", None) or getattr(sys.modules.get(part.__module__), "__file__", None)
    if file is None:  # A notebook's class has no file, so nothing is reused once it is defined anew.
        return uuid.uuid4().hex
    folder = Path(file).parent
    return digest(checksums(folder, folder.glob("**/*.py" if hasattr(top, "__path__") else "*.py")))
