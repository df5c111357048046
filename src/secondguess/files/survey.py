"""What each column of a table seems to hold, nested ones too. Messages rest on this, and the search for ids."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from secondguess.files.columns import column_of_path, plain
from secondguess.files.labels import ACCEPTED, REJECTED, label_key, majority, unwrapped
from secondguess.files.nested import labels_in, leaves, parsed, unbatched, value_at
from secondguess.files.options import holds_votes
from secondguess.files.scales import number_in
from secondguess.files.table import InputTable, Row, literal

MOST_CLASSES, MOST_PATHS = 1000, 2000
SURVEYED, CELLS = 20_000, 2_000_000  # the most rows and cells that a message rests on
_NESTING = ("{", "[", "`", "tensor(", "array(", "np.")
_QUESTION = re.compile("from_name|question.*")
_TRUTH = re.compile(
    r"\b(gold|true|truth|actual|expected|human|manual|correct \w+|reference|accept|majority|consensus)\b|^y$"
)
_MODEL = re.compile(
    r"\b(pred\w*|y?hat|model|(chat)?gpt\w*|llm|claude|llama|gemini|mistral|bert|ai|answer|output|response|completion"
    r"|guess\w*|auto|machine|suggest\w*|reason\w*|explanation|rationale)\b"
)
_LABEL = re.compile(r"\b(labels?|class|category|intent|choices|cats|target|sentiment|topic|tag|stance|annotation$)\b")
_CIRCUMSTANCE = re.compile(r"\b(lang|language|locale|channel|source|country|region|platform|split|batch|round)$")
_BOOKKEEPING = re.compile(
    r"^(total|num)\b|\b((?<!label )(?<!class )id|hash|by|at|time|date|annotator|count|tokens|version|status|origin)$"
)


def first_rows(table: InputTable) -> list[Row]:
    return table.peek(min(SURVEYED, CELLS // len(table.header)))


def words_of(name: str) -> str:
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", " ", name))


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # or a dotted path, or the prefix of some columns of scores
    root: int  # the index of the table's column that holds it
    values: list[str]  # "" where a row has none
    nested: bool = False
    of_scores: bool = False  # whether `values` are the classes with the top score
    made_by: str = ""  # for labels that several values make up, the option that reads them: `label` or `one_hot`

    @cached_property
    def filled(self) -> list[str]:
        return [value for value in self.values if value]

    @cached_property
    def keys(self) -> list[str]:
        return [label_key(unwrapped(value) or value) for value in self.values]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(filter(None, self.keys))

    @cached_property
    def words(self) -> float:
        """In a usual value. Chinese and Japanese put no spaces between theirs."""
        counts = [len(text.split()) + sum(c > "\u2e7f" for c in text[:50]) / 2 for text in self.filled[:1000]]
        return float(np.mean(counts)) if counts else 0.0

    @cached_property
    def varied(self) -> bool:
        return len(set(self.filled)) > min(len(self.filled) / 2, MOST_CLASSES)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """If nearly all of it is numbers. NaN is anything else."""
        if not self.filled or np.isfinite([number_in(value) for value in self.filled[:200]]).mean() < 0.9:
            return None
        return np.nan_to_num([number_in(value) for value in self.values], nan=np.nan, posinf=np.nan)

    @property
    def has_fractions(self) -> bool:
        return any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*(e-\d+)?", value) for value in self.filled[:200])

    @property
    def has_shares(self) -> bool:
        return self.has_fractions and self.numbers is not None and not ((self.numbers < 0) | (self.numbers > 1)).any()

    @property
    def has_classes(self) -> bool:
        return not self.varied and not self.has_fractions and len(self.counts) > 1

    @property
    def is_verdict(self) -> bool:
        """Whether it says which suggestions a person accepted."""
        verdicts = set() if self.varied else self.counts.keys() - {"pending"}
        return bool(verdicts) and verdicts <= ACCEPTED | REJECTED

    @property
    def is_bookkeeping(self) -> bool:
        flag = self.nested and self.counts.keys() <= {"true", "false"}
        return flag or self.is_verdict or (self.label_rank < 2 and bool(_BOOKKEEPING.search(words_of(self.name))))

    @property
    def is_circumstance(self) -> bool:
        """Whether its name says where a text came from, and not what it is about."""
        return bool(_CIRCUMSTANCE.search(words_of(self.name)))

    def repeats(self, other: "Column") -> bool:
        """Whether it sorts the rows as `other` does, under whatever names."""
        pairs = {pair for pair in zip(self.keys, other.keys, strict=True) if all(pair)}
        return len(pairs) == len(self.counts) == len(other.counts)

    @cached_property
    def label_rank(self) -> int:
        """By its name: 2 for true labels, 1 for labels, -1 for what a model wrote, and 0 for anything else."""
        words = words_of(self.name)
        if self.of_scores:
            return -1
        if self.made_by:
            return 1
        ranks = ((_TRUTH, 2), (_MODEL, -1), (_LABEL, 1))
        return next((rank for pattern, rank in ranks if pattern.search(words)), 0)


def survey(header: Sequence[str], rows: Sequence[Row], skipped: Container[int] = ()) -> list[Column]:
    """A column that holds objects is followed by the paths into them."""
    columns: list[Column] = []
    for index, name in enumerate(header):
        if index in skipped:
            continue
        cells = [row.cells[index] for row in rows]
        if holds_votes(name):
            columns.append(Column(name, index, [majority(_listed(cell)) for cell in cells]))
            continue
        paths: dict[str, list[Any]] = {name: cells}
        for number, cell in enumerate(cells):
            for path, value in leaves(cell, name) if _may_nest(cell) else ():
                if path not in paths and path not in header and len(paths) < MOST_PATHS:
                    paths[path] = [None] * len(cells)
                if path in paths and path != name:
                    paths[path][number] = value
        votes = [column for path, values in paths.items() if (column := _votes(path, index, values))]
        paths |= {} if votes else _by_index(name, cells)
        columns += [Column(path, index, [*map(_value, values)], nested=path != name) for path, values in paths.items()]
        columns += votes
    return [column for column in columns if column.name and column.filled]


def _votes(name: str, root: int, cells: list[Any]) -> Column | None:
    """Lists in which a label comes again hold raters' votes, unless they are scores or one-hot."""
    if not any(isinstance(parsed(cell), list) for cell in cells[:20]):
        return None
    lists = [_listed(cell) for cell in cells]
    repeating = [votes for votes in lists if len(set(votes)) < len(votes)]
    is_one_hot = all(set(votes) == {"0", "1"} and votes.count("1") == 1 for votes in repeating)
    column = Column(f"{name}.*", root, list(map(majority, lists)), nested=True, made_by="label")
    return column if 4 * len(repeating) > len(lists) and column.has_classes and not is_one_hot else None


def _listed(cell: Any) -> list[str]:
    return list(filter(None, map(literal, labels_in(cell) or ())))


def _by_index(name: str, cells: list[Any]) -> dict[str, list[str]]:
    """Lists that all have one length, such as scores or a ranking of the classes, are read by index."""
    if not cells or not _may_nest(cells[0]):
        return {}
    lists = [unbatched(cell) for cell in cells]
    lengths = {len(items) if isinstance(items, list) and not any(map(_may_nest, items[:1])) else 0 for items in lists}
    if len(lengths) > 1 or not 1 < max(lengths) <= MOST_CLASSES:
        return {}
    return {f"{name}.{index}": [literal(items[index]) for items in lists] for index in range(max(lengths))}


def _may_nest(cell: Any) -> bool:
    return isinstance(cell, list | dict) or (isinstance(cell, str) and cell.startswith(_NESTING))


def _value(cell: Any) -> str:
    value = parsed(cell) if _may_nest(cell) else cell
    if not isinstance(value, list | dict):
        return literal(value).strip()
    if isinstance(value, dict) and any(isinstance(inner, str | dict) for inner in value.values()):
        return ""  # Its paths say more.
    found = labels_in(cell) or []
    return literal(found[0]).strip() if len(found) == 1 else ""


def _indexed(path: str, header: Sequence[str], rows: Sequence[Row]) -> Iterator[tuple[str, int, list[str], list[list]]]:
    """For each index in a path: the path before it, the index, the steps after it, and the lists that it picks from."""
    root = column_of_path(path, header)
    steps = [] if root is None else path[len(header[root]) + 1 :].split(".")
    for place, step in enumerate(steps):
        if root is not None and re.fullmatch(r"-?[0-9]{1,9}", step):
            found = [parsed(value_at(row.cells[root], steps[:place])) for row in rows[:: len(rows) // 2000 + 1]]
            if "*" in steps[:place]:
                found = [inner for several in found for inner in several or ()]
            lists = [items for items in found if isinstance(items, list)]
            yield ".".join([header[root], *steps[:place]]), int(step), steps[place + 1 :], lists


def by_question(path: str, header: Sequence[str], rows: Sequence[Row]) -> tuple[str, list[str]]:
    """If an index in the path picks now one question and now another: a path that names one, and their names."""
    for before, index, after, lists in _indexed(path, header, rows):
        items = [item for items in lists for item in items if isinstance(item, dict)]
        for key in filter(_QUESTION.fullmatch, items[0] if items else ()):
            picked = {literal(value_at(items, [str(index), key])) for items in lists} - {""}
            answers = {(literal(item.get(key)), literal(value_at(item, after))) for item in items}
            sizes = Counter(question for question, answer in sorted(answers) if answer)
            if len(picked) > 1 and sizes:
                best = max(sizes, key=lambda name: (bool(_LABEL.search(words_of(name))), sizes[name]))
                return ".".join([before, f"{key}:{best}", *after]), sorted(picked)
    return path, []


def by_all_raters(path: str, header: Sequence[str], rows: Sequence[Row]) -> str:
    """With `*` for an index that picks one of several raters' answers to a question."""
    for before, _, after, lists in _indexed(path, header, rows) if "*" not in path else ():
        are_questions = any(_QUESTION.fullmatch(key) for items in lists for key in _keys(items))
        if not are_questions and any(len(value_at(items, ["*", *after]) or ()) > 1 for items in lists):
            return ".".join([before, "*", *after])
    return path


def _keys(items: list[Any]) -> list[str]:
    return [key for item in items if isinstance(item, dict) for key in item]
