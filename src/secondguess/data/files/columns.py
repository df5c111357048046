"""Which column of a user's file holds what."""

from collections.abc import Sequence
from typing import NamedTuple

from secondguess.errors import SecondguessError


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


class Wanted(NamedTuple):
    """A column that is needed: `chosen` by the user through `option`, or else known by an `obvious` name."""

    option: str
    chosen: str | None
    obvious: tuple[str, ...]

    def matches(self, header: Sequence[str]) -> list[int]:
        """The first obvious name outranks the others, which rank the same."""
        if self.chosen in header:
            return [place for place, name in enumerate(header) if name == self.chosen]
        for names in [[self.chosen]] if self.chosen else [self.obvious[:1], self.obvious[1:]]:
            accepted = {_plain(name) for name in names}
            if places := [place for place, name in enumerate(header) if _plain(name) in accepted]:
                return places
        return []

    def place(self, header: Sequence[str], file: str) -> int:
        places = self.matches(header)
        if len(places) == 1:
            return places[0]
        role = repr(self.chosen) if self.chosen else self.obvious[0]
        problem = f"has more than one {role} column" if places else f"has no {role} column"
        listed = ", ".join(repr(name[:40]) for name in header[:30])
        raise SecondguessError(
            f"{file} {problem}. Its columns are {listed}. Name the right one with {self.option}NAME, "
            "or give the file a header row with distinct names."
        )


_TEXT = ("texts", "sentence", "utterance", "query", "message", "review", "comment", "content", "body", "question")
TEXT = ("text", *_TEXT, "description", "document", "tweet", "ticket text", "input")
LABEL = ("label", "labels", "category", "class", "intent", "target", "sentiment", "topic", "tag")
SOURCE = ("source", "text", *_TEXT, "src", "input", "disfluent")
TARGET = ("target", "label", "rewrite", "reference", "tgt", "output", "fluent")
