"""The lines of a text file, which may be compressed."""

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.options import option
from secondguess.files.table import unpacking

COMPRESSIONS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
BLOCK = 1 << 16  # characters that are read at a time
MAX_LINE = 50_000_000  # characters
_MARK_AT_LINE_START = re.compile("(?<![^\r\n])\ufeff")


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
    """Every method reads from the start, so a reader can look at the top before it reads the file through."""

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
        given = self.dialect.encoding
        if not given:
            return "utf-8"
        try:
            "".encode(given)
        except (LookupError, ValueError):
            raise SecondguessError(
                f"There is no encoding {given!r}. Use one of Python's, such as cp1252, latin-1, utf-16 or shift_jis."
            ) from None
        return "utf-8" if "encoding" in self.dialect.inherited and self._is_utf8() else given

    def lines(self) -> Iterator[str]:
        """Each with its line end."""
        return chain.from_iterable(io.StringIO(block, newline="") for block in self.blocks())

    def top_lines(self, count: int) -> list[str]:
        """The first lines that are not blank, without their line ends."""
        return [line.rstrip("\r\n") for line in islice(filter(str.strip, self.lines()), count)]

    def blocks(self) -> Iterator[str]:
        """Runs of whole lines. Joined files have a byte-order mark wherever one of them starts."""
        with self._opened() as file:
            while block := file.read(BLOCK):
                rest = file.readline(MAX_LINE)
                if len(rest) == MAX_LINE:
                    raise SecondguessError(
                        f"{self.name} has a line longer than the limit of {MAX_LINE:,} characters. "
                        "Give each row a line of its own."
                    )
                block += rest
                yield _MARK_AT_LINE_START.sub("", block) if "\ufeff" in block else block

    def read(self, size: int = -1) -> str:
        """The whole text, or its first `size` characters, however long its lines are."""
        with self._opened() as file:
            return file.read(size).removeprefix("\ufeff")

    @contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        with _open(self.path, self.name, "rt", encoding=self.encoding, newline="") as file:
            try:
                yield file
            except UnicodeError as error:
                problem = f"line {self._undecodable_line()}: this is not {self.dialect.encoding or 'UTF-8'} text"
                raise SecondguessError(f"{self.name}, {problem}. {self._advice_on_encoding()}") from error

    def _is_utf8(self) -> bool:
        """UTF-16 and ISO 2022 can pass for it, but for their control characters."""
        with _open(self.path, self.name, "rt", encoding="utf-8") as file:
            try:
                return not any("\0" in block or "\x1b$" in block for block in iter(lambda: file.read(BLOCK), ""))
            except UnicodeError:
                return False

    def _undecodable_line(self) -> int:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        line = 1
        with _open(self.path, self.name, "rb") as file, suppress(UnicodeError):
            while chunk := file.readline(BLOCK):
                line += decoder.decode(chunk).count("\n")
        return line

    def _advice_on_encoding(self) -> str:
        form = self.dialect.form
        with _open(self.path, self.name, "rb") as file:
            start = file.read(4)
        marks = {
            "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
            "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
        }
        marked = next((name for name, mark in marks.items() if start.startswith(mark)), self.encoding)
        if marked != self.encoding:
            return f"It is marked as {marked}. Add:\n  {option('encoding', marked, form)}"
        if self.dialect.encoding:
            return f"Give its encoding with {form.format('encoding')}NAME, or save it as UTF-8."
        in_excel = " (in Excel, 'CSV UTF-8')" if self.path.suffix.lower() == ".csv" else ""
        return (
            f"Save it as UTF-8{in_excel}, or name its encoding. For Western European text from Windows, "
            f"add:\n  {option('encoding', 'cp1252', form)}"
        )


@contextmanager
def _open(path: Path, name: str, mode: str, **options: str) -> Iterator[IO[Any]]:
    opener = COMPRESSIONS.get(path.suffix.lower(), open)
    with unpacking(name, path.suffix.lstrip(".")), opener(path, mode, **options) as file:
        yield file


def unpacks_to_more_than(path: Path, size: int) -> bool:
    with _open(path, str(path), "rb") as file:
        file.seek(size)
        return bool(file.read(1))
