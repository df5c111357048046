"""Which column of a user's file holds what."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.options import parse_list, quoted_names

_POSITION = re.compile("#([1-9][0-9]{0,8})")


def plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


class ColumnSpec(NamedTuple):
    """A column that is `chosen` by the user through `option`, or else `remembered`, or known by an `obvious` name."""

    option: str
    chosen: str | None
    obvious: tuple[str, ...]
    optional: bool = False
    remembered: str | None = None  # its name in the file that a run was made from
    several: bool = False  # whether `[a,b]` chooses two columns

    @property
    def required(self) -> bool:
        return bool(self.chosen) or not self.optional

    @property
    def position(self) -> int | None:
        """3, for a column chosen as `#3`."""
        match = _POSITION.fullmatch(self.chosen or "")
        return int(match[1]) if match else None

    def parts(self, header: Sequence[str] = ()) -> list["ColumnSpec"]:
        """One for each column of a list. A real column of that name wins."""
        if not (self.several and self.chosen) or self.matches(header):
            return [self]
        return [self._replace(chosen=name) for name in parse_list(self.chosen)] or [self]

    def matches(self, header: Sequence[str]) -> list[int]:
        """The remembered name outranks the first obvious one, and that the others, which rank the same."""
        if self.chosen in header and (self.chosen or self.obvious):
            return [index for index, name in enumerate(header) if name == self.chosen]
        if self.position:
            return [self.position - 1] if self.position <= len(header) else []
        ranks = [[self.chosen]] if self.chosen else [[self.remembered or ""], self.obvious[:1], self.obvious[1:]]
        for names in ranks:
            accepted = {plain(name) for name in names if name}
            if indices := [index for index, name in enumerate(header) if name and plain(name) in accepted]:
                return indices
        return []

    def path_in(self, header: Sequence[str]) -> tuple[int, str] | None:
        """For a dotted path: the column that it starts in, and the whole path. A real column of that name wins."""
        path = self.chosen or self.remembered or ""
        if "." not in path or self._replace(chosen=path).matches(header):
            return None
        index = column_of_path(path, header)
        return None if index is None else (index, path)

    def is_in(self, header: Sequence[str]) -> bool:
        return bool(self.matches(header) or self.path_in(header))

    def find(self, header: Sequence[str], file: str) -> int | None:
        """Its index, or None for an optional column that is not there."""
        return self.index_in(header, file) if self.required or self.matches(header) else None

    def index_in(self, header: Sequence[str], file: str) -> int:
        if len(indices := self.matches(header)) != 1:
            raise SecondguessError(
                f"{file} {self.problem(header)}. Its columns are {quoted_names(header, 30)}. "
                f"Name the right one with {self.option}NAME."
            )
        return indices[0]

    def problem(self, header: Sequence[str]) -> str:
        name = self.chosen or self.remembered
        role = repr(name) if name and name not in self.obvious[:1] else self.obvious[0]
        return f"has {'more than one' if self.matches(header) else 'no'} {role} column"

    def choosing(self, name: str) -> str:
        """The option that chooses `name`, ready for a shell, which takes a word that starts with # for a comment."""
        safe = _POSITION.fullmatch(name) and self.option.endswith("=")
        return self.option + (name if safe else shlex.quote(name))


def column_name(header: Sequence[str], index: int) -> str:
    """How to choose that column: by its name, or by its position if the name is empty or comes twice."""
    name = header[index]
    return name if name and header.count(name) == 1 else f"#{index + 1}"


def columns_named(name: str | None, header: Sequence[str]) -> list[int]:
    """The columns that a `column_name`, or a list of them, stands for."""
    parts = ColumnSpec("", name, (), several=True).parts(header)
    return [index for part in parts for index in part.matches(header)]


def column_of_path(path: str, header: Sequence[str]) -> int | None:
    starts = [index for index, name in enumerate(header) if path.casefold().startswith(f"{name.casefold()}.")]
    return max(starts, key=lambda index: len(header[index]), default=None)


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
LABEL: tuple[str, ...] = ("label", "labels", "category", "class", "intent", "target", "sentiment", "topic", "tag")
SOURCE = ("source", "text", *_TEXT, "src", "input", "disfluent")
TARGET: tuple[str, ...] = ("target", "label", "rewrite", "reference", "tgt", "output", "fluent")
TRUTH = ("true label", "gold", "gold label", "truth", "ground truth", "y true", "actual", "expected", "true intent")
PREDICTION = (
    *("prediction", "predicted", "pred", "y pred", "answer", "model answer", "model output"),
    *(f"{who} {what}" for who in ("predicted", "pred", "model") for what in ("label", "class", "intent", "category")),
)
CONFIDENCE = ("confidence", "score", "probability", "prob", "proba", "conf", "certainty", "logprob", "logit")
ANY_LABEL = ColumnSpec("", None, (*LABEL, *TARGET))  # marks a header even where no label is wanted
