"""JSON, checksums and writes that either happen whole or not at all."""

import errno
import hashlib
import json
import os
import platform
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from secondguess.errors import SecondguessError

_SCRATCH = f".secondguess-{zlib.crc32(platform.node().encode()):08x}-"  # then the process's number, and the name


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    if path.is_dir():
        raise SecondguessError(f"{path} is a folder. Name a file to write.")
    scratch = path.with_name(f"{_SCRATCH}{os.getpid()}.{path.name[-50:]}")
    with explaining_refusal(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
    try:
        yield scratch
        _replace(path, scratch)
    finally:
        scratch.unlink(missing_ok=True)


def _replace(path: Path, scratch: Path) -> None:
    """The scratch file could be written beside it, so a refusal is about the file and not its folder."""
    try:
        scratch.replace(path)
    except PermissionError as error:
        raise SecondguessError(
            f"Cannot replace {path}: it is open in another program, such as Excel, or it is protected. "
            "Close it, or choose another name."
        ) from error


@contextmanager
def explaining_refusal(path: Path) -> Iterator[None]:
    """Around the first write to `path`: say why the system refuses it, without naming a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            cause = "its folder is read-only, or permission is denied"
        elif error.errno in (errno.ENOTDIR, errno.EEXIST):
            cause = "a part of that path is a file, not a folder"
        else:
            raise
        raise SecondguessError(f"Cannot write {path}: {cause}. Choose another folder.") from error


def remove_abandoned(folder: Path) -> None:
    """The scratch files that killed processes of this machine have left."""
    if os.name != "posix":  # On Windows, any signal would kill.
        return
    for path in folder.glob(f"{_SCRATCH}*"):
        with suppress(OSError, ValueError, OverflowError):
            try:
                os.kill(int(path.name.removeprefix(_SCRATCH).partition(".")[0]), 0)
            except ProcessLookupError:
                path.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")  # It may quote a file name that is not UTF-8.


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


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


def with_strings_edited(values: dict[str, Any], edit: Callable[[str, str], str], prefix: str = "") -> dict[str, Any]:
    """A copy of nested dictionaries. `edit` gets each string's dotted key, and the string."""
    edited = dict(values)
    for key, value in values.items():
        if isinstance(value, dict):
            edited[key] = with_strings_edited(value, edit, f"{prefix}{key}.")
        elif isinstance(value, str):
            edited[key] = edit(f"{prefix}{key}", value)
    return edited
