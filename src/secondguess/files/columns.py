"""Which column of a user's file holds what, and its header, which may stand under titles, come again, or be missing."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.options import parse_list, quoted_names
from secondguess.files.table import InputTable, Row, check_width, literal

_POSITION = re.compile("#([1-9][0-9]{0,8})")
HEADER_WITHIN = 20  # rows that are not blank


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


class Header(NamedTuple):
    place: int  # among the first rows
    names: int  # how many of the required columns it has


def under_header(name: str, rows: Iterator[Row], specs: Sequence[ColumnSpec]) -> InputTable:
    """The table in `rows`, which are those that are not blank."""
    top = list(islice(rows, HEADER_WITHIN))
    if not top:
        raise SecondguessError(f"{name} is empty.")
    check_width(name, max(len(row.cells) for row in top))
    place = find_header(top, specs).place
    header = _names(top[place].cells)
    is_headless = _is_headless(header, specs)
    if is_headless:
        header = [f"#{number}" for number in range(1, len(header) + 1)]
    below = top if is_headless else top[place + 1 :]
    table = InputTable(name, header, _body(name, header, chain(below, rows)), positional=True)
    if is_headless:
        table.note(f"{name}: columns were chosen by position, so {top[0].where} was read as data, not as a header.")
    if place:
        table.note(f"{name}: the header is on {top[place].where}; what stands above it was skipped.")
    return table


def find_header(top: list[Row], specs: Sequence[ColumnSpec]) -> Header:
    """The first row with the most required columns. Among equals, one with several cells beats a title."""
    if any(spec.position for spec in specs):
        top = top[:1]
    candidates = []
    for place, row in enumerate(top):
        found = [spec for spec in specs if spec.required and spec.is_in(_names(row.cells))]
        may_be_data = place > 0 and found and not any(spec.chosen for spec in found)
        if may_be_data and not _is_under_titles(row, top[:place], found):
            found = []
        candidates.append(Header(place, len(found)))
    return max(candidates, key=lambda header: (header.names, filled(top[header.place].cells) > 1), default=Header(0, 0))


def looks_like_data(first: Sequence[Any], below: Sequence[Row]) -> bool:
    """Whether a row is no header: it has a text, and beside it a label that comes again, or another text."""
    names = _names(first)
    words = sorted(map(_word_count, names))
    rows = [_names(row.cells) for row in below if len(row.cells) == len(names)]
    comes_again = any(name and name == cell for row in rows for name, cell in zip(names, row, strict=True))
    if comes_again and words[-1] > 1:
        return True
    return words[-1] > 3 and (len(rows) < HEADER_WITHIN or min(words[-2:]) > 3)


def filled(cells: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)


def _names(cells: Sequence[Any]) -> list[str]:
    return [literal(cell).strip() for cell in cells]


def _word_count(text: str) -> int:
    """Also for scripts without spaces: Chinese and Japanese have about two characters to a word."""
    return max(len(text.split()), len(text) // 12, sum(character > "\u2e7f" for character in text) // 2)


def _is_under_titles(row: Row, above: list[Row], found: list[ColumnSpec]) -> bool:
    """Whether `row` is a header. The obvious names that were `found` in it could be mere words of the data."""
    names = _names(row.cells)
    width = filled(row.cells)
    widths_above = [filled(title.cells) for title in above]
    has_usual_name = any(spec._replace(obvious=spec.obvious[:1]).matches(names) for spec in found)
    known_columns = {index for spec in (*found, ANY_LABEL) for index in spec.matches(names)}
    if len(known_columns) == 1:
        titles_are_narrower = max(widths_above) < max(2, width)
        return titles_are_narrower and (has_usual_name or width > 1)
    is_table_above = len(above) > 1 and min(widths_above) > 1 and widths_above[0] >= width
    return has_usual_name or not is_table_above or above[-1].number + 1 < row.number


def _is_headless(first: list[str], specs: Sequence[ColumnSpec]) -> bool:
    """Positions are for a file without a header, unless its first row plainly is one."""

    def is_named(spec: ColumnSpec) -> bool:
        by_name = spec._replace(chosen=None)
        return spec.chosen in first or any(by_name.matches([first[index]]) for index in spec.matches(first))

    if any(spec.required and spec.is_in(first) for spec in specs if not spec.position):
        return False
    return not all(is_named(spec) for spec in specs if spec.position)


def _body(name: str, header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """The rows, which must be as wide as the header. Joined files repeat their header, which is skipped."""
    width = len(header)
    names = [plain(cell) for cell in header]
    first_cells = {cell.casefold() for cell in header} if width > 1 else set()
    for row in rows:
        cells = row.cells
        if len(cells) != width:
            raise SecondguessError(
                f"{name}, {row.where}: {len(cells)} cells, but the header has {width}. "
                "Put a text that holds the separator in double quotes, and give every row all its cells."
            )
        if str(cells[0] or "").strip().casefold() in first_cells:
            again = [plain(cell) for cell in _names(cells)]
            if again == names:
                continue
            if sorted(again) == sorted(names):
                raise SecondguessError(
                    f"{name}, {row.where}: the header comes again, with its columns in another order. "
                    "Give the files that were joined the same order."
                )
        yield row
