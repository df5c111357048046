"""The lines of a text file, which may be compressed."""

import bz2
import codecs
import gzip
import lzma
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.options import option
from secondguess.files.table import unpacking

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class Dialect(NamedTuple):
    """How a text file is written, as far as the user has said."""

    encoding: str | None = None
    separator: str | None = None
    inherited: tuple[str, ...] = ()  # those of the two that were given for another file, and may not fit this one
    form: str = "dataset.{}="  # how a message spells their options

    def for_other_files(self) -> "Dialect":
        return self._replace(inherited=("encoding", "separator"))


@dataclass(frozen=True)
class TextFile:
    path: Path
    name: str  # for messages
    dialect: Dialect

    @property
    def separator(self) -> str | None:
        """A tab is hard to type, so it may be spelt."""
        given = self.dialect.separator or None
        return "\t" if given in ("\\t", "tab") else given

    @cached_property
    def encoding(self) -> str:
        """An inherited one is only for files that are not UTF-8, since `predict` itself writes UTF-8."""
        if not (given := self.dialect.encoding):
            return "utf-8"
        try:
            "".encode(given)
        except (LookupError, ValueError):
            raise SecondguessError(
                f"There is no encoding {given!r}. Use one of Python's, such as cp1252, latin-1, utf-16 or shift_jis."
            ) from None
        return "utf-8" if "encoding" in self.dialect.inherited and self._is_utf8() else given

    def lines(self) -> Iterator[str]:
        """Each with its line end. Joined files have a byte-order mark wherever one of them starts."""
        with self._unpacking(), _open(self.path, "rt", encoding=self.encoding, newline="") as file:
            try:
                for line in file:
                    yield line.removeprefix("\ufeff")
            except UnicodeError as error:
                raise SecondguessError(self._undecodable()) from error

    def _unpacking(self) -> Any:
        return unpacking(self.name, self.path.suffix.lstrip("."))

    def _is_utf8(self) -> bool:
        """UTF-16 and ISO 2022 can pass for it, but for their control characters."""
        with self._unpacking(), _open(self.path, "rt", encoding="utf-8") as file:
            try:
                return not any("\0" in line or "\x1b$" in line for line in file)
            except UnicodeError:
                return False

    def _undecodable(self) -> str:
        with _open(self.path, "rb") as file:
            start, line = file.read(4), 1
            file.seek(0)
            decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                for chunk in file:
                    line += decoder.decode(chunk).count("\n")
            except UnicodeError:
                pass
        problem = f"{self.name}, line {line}: this is not {self.dialect.encoding or 'UTF-8'} text."
        marks = {"utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-16": (b"\xff\xfe", b"\xfe\xff")}
        marked = next((name for name, mark in marks.items() if start.startswith(mark)), self.encoding)
        if marked != self.encoding:
            return f"{problem} It is marked as {marked}. Add:\n  {option('encoding', marked, self.dialect.form)}"
        if self.dialect.encoding:
            return f"{problem} Give its encoding with {self.dialect.form.format('encoding')}NAME, or save it as UTF-8."
        excel = " (in Excel, 'CSV UTF-8')" * (self.path.suffix.lower() == ".csv")
        return (
            f"{problem} Save it as UTF-8{excel}, or name its encoding. For Western European text from Windows, "
            f"add:\n  {option('encoding', 'cp1252', self.dialect.form)}"
        )


def _open(path: Path, mode: str, **options: str) -> IO[Any]:
    return COMPRESSIONS.get(path.suffix.lower(), open)(path, mode, **options)


def unpacks_to_more_than(path: Path, size: int) -> bool:
    with unpacking(str(path), path.suffix.lstrip(".")), _open(path, "rb") as file:
        file.seek(size)
        return bool(file.read(1))
