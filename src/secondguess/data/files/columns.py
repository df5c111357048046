"""Which column of a user's file holds what."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from secondguess.errors import SecondguessError

_POSITION = re.compile("#([1-9][0-9]{0,8})")


def plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


class ColumnSpec(NamedTuple):
    """A column that is `chosen` by the user through `option`, or else known by an `obvious` name."""

    option: str
    chosen: str | None
    obvious: tuple[str, ...]
    optional: bool = False

    @property
    def required(self) -> bool:
        return bool(self.chosen) or not self.optional

    @property
    def position(self) -> int | None:
        """3, for a column chosen as `#3`."""
        match = _POSITION.fullmatch(self.chosen or "")
        return int(match[1]) if match else None

    def matches(self, header: Sequence[str]) -> list[int]:
        """The first obvious name outranks the others, which rank the same."""
        if self.chosen in header:
            return [index for index, name in enumerate(header) if name == self.chosen]
        if self.position:
            return [self.position - 1] if self.position <= len(header) else []
        for names in [[self.chosen]] if self.chosen else [self.obvious[:1], self.obvious[1:]]:
            accepted = {plain(name) for name in names}
            if indices := [index for index, name in enumerate(header) if name and plain(name) in accepted]:
                return indices
        return []

    def find(self, header: Sequence[str], file: str, among: Sequence["ColumnSpec"] = ()) -> int | None:
        """Its index, or None for an optional column that is not there."""
        return self.index_in(header, file, among) if self.required or self.matches(header) else None

    def index_in(self, header: Sequence[str], file: str, among: Sequence["ColumnSpec"] = ()) -> int:
        """`among` are all the columns that are needed, the text first, for a refusal that helps with each."""
        indices = self.matches(header)
        if len(indices) == 1:
            return indices[0]
        role = repr(self.chosen) if self.chosen else self.obvious[0]
        problem = f"has more than one {role} column" if indices else f"has no {role} column"
        listed = ", ".join(repr(name[:40]) for name in header[:30])
        message = f"{file} {problem}. Its columns are {listed}. Name the right one with {self.option}NAME."
        if indices:
            message += f" Its position does too, such as {self._at(indices[0])}."
        elif not self.position:
            longest = sorted(range(len(header)), key=lambda index: -len(header[index]))
            guess = sorted(zip(longest, among or [self], strict=False), key=lambda pair: pair[0])
            positions = " ".join(column._at(index) for index, column in guess)
            message += f" If the file has no header row, give positions, such as {positions}"
        raise SecondguessError(message)

    def _at(self, index: int) -> str:
        # A shell takes a word that starts with # for a comment.
        return f"{self.option}'#{index + 1}'" if self.option.endswith(" ") else f"{self.option}#{index + 1}"


def distinct_names(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Names under which a file's own columns can stand beside the `taken` columns of a result."""
    used, distinct = set(taken), []
    for number, given in enumerate(names, 1):
        given = given or "unnamed"
        choices = (given, f"input_{given}", f"input_input_{given}")
        name = next((choice for choice in choices if choice not in used), f"{given}_{number}")
        while name in used:
            name = f"input_{name}"
        used.add(name)
        distinct.append(name)
    return distinct


_TEXT = ("texts", "sentence", "utterance", "query", "message", "review", "comment", "content", "body", "question")
TEXT = ("text", *_TEXT, "description", "document", "tweet", "ticket text", "input")
LABEL = ("label", "labels", "category", "class", "intent", "target", "sentiment", "topic", "tag")
SOURCE = ("source", "text", *_TEXT, "src", "input", "disfluent")
TARGET = ("target", "label", "rewrite", "reference", "tgt", "output", "fluent")
ANY_LABEL = ColumnSpec("", None, (*LABEL, *TARGET))  # marks a header even where no label is wanted
