"""JSON, checksums and writes that either happen whole or not at all."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from secondguess.errors import SecondguessError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    if path.is_dir():
        raise SecondguessError(f"{path} is a folder. Name a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name[-100:]}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def digest(*values: Any) -> str:
    """A key for plain values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path, paths: Iterable[Path]) -> dict[str, str]:
    """The checksum of each file among `paths`, by its name within `folder`."""
    return {path.relative_to(folder).as_posix(): checksum(path) for path in sorted(paths) if path.is_file()}


def damaged_files(folder: Path, expected: dict[str, str]) -> list[str]:
    return [name for name, sha in expected.items() if not (folder / name).is_file() or checksum(folder / name) != sha]


def flatten(values: dict[str, Any], separator: str = ".") -> dict[str, Any]:
    """Nested dictionaries as one, for comparing and logging."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= {f"{key}{separator}{name}": inner for name, inner in flatten(value, separator).items()}
        else:
            flat[key] = value
    return flat
