"""What each column of a table seems to hold, nested ones too. Only messages rest on this: reading never guesses."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from secondguess.files.columns import plain
from secondguess.files.labels import label_key, unwrapped
from secondguess.files.naming import Naming
from secondguess.files.nested import labels_in, leaves, parsed
from secondguess.files.scales import number_in
from secondguess.files.table import InputTable, Row, literal

MOST_CLASSES, MOST_PATHS = 1000, 2000
SURVEYED, CELLS = 20_000, 2_000_000  # the most rows and cells that a message rests on
ACCEPTED = {"accept", "accepted", "approve", "approved"}
_VERDICTS = ACCEPTED | {"reject", "rejected", "ignore", "ignored", "skip", "skipped", "pending"}
_TRUTH = re.compile(r"\b(gold|true|truth|actual|expected|human|manual|correct \w+|reference|accept)\b|^y$")
_MODEL = re.compile(
    r"\b(pred\w*|y?hat|model|(chat)?gpt\w*|llm|claude|llama|gemini|mistral|bert|ai|answer|output|response|completion"
    r"|guess\w*|auto|machine|suggest\w*|reason\w*|explanation|rationale)\b"
)
_LABEL = re.compile(r"\b(labels?|class|category|intent|choices|cats|target|sentiment|topic|tag|stance|annotation$)\b")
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
        values = set(self.counts)
        return not self.varied and len(values) > 1 and values <= _VERDICTS and bool(ACCEPTED & values)

    @property
    def is_bookkeeping(self) -> bool:
        flag = self.nested and self.counts.keys() <= {"true", "false"}
        return flag or self.is_verdict or (self.label_rank < 2 and bool(_BOOKKEEPING.search(words_of(self.name))))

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
        ranks = ((_TRUTH, 2), (_MODEL, -1), (_LABEL, 1))
        return next((rank for pattern, rank in ranks if pattern.search(words)), 0)


def survey(header: Sequence[str], rows: Sequence[Row], skipped: Container[int] = ()) -> list[Column]:
    """A column that holds objects is followed by the paths into them."""
    columns: list[Column] = []
    for index, name in enumerate(header):
        if index in skipped:
            continue
        cells = [row.cells[index] for row in rows]
        paths: dict[str, list[str]] = {}
        columns.append(Column(name, index, [_value(cell) for cell in cells]))
        for number, cell in enumerate(cells):
            for path, value in leaves(cell, name) if _may_nest(cell) else ():
                if path not in paths and path not in header and len(paths) < MOST_PATHS:
                    paths[path] = [""] * len(cells)
                if path in paths:
                    paths[path][number] = _value(value)
        paths |= _by_index(name, cells)
        columns += [Column(path, index, values, nested=True) for path, values in paths.items()]
    return [column for column in columns if column.name and column.filled]


def _by_index(name: str, cells: list[Any]) -> dict[str, list[str]]:
    """Lists that all have one length, such as scores or a ranking of the classes, are read by index."""
    if not cells or not _may_nest(cells[0]):
        return {}
    lists = [parsed(cell) for cell in cells]
    lengths = {len(items) if isinstance(items, list) and not any(map(_may_nest, items[:1])) else 0 for items in lists}
    if len(lengths) > 1 or not 1 < max(lengths) <= MOST_CLASSES:
        return {}
    return {f"{name}.{index}": [literal(items[index]) for items in lists] for index in range(max(lengths))}


def _may_nest(cell: Any) -> bool:
    return isinstance(cell, list | dict) or (isinstance(cell, str) and cell.startswith(("{", "[", "`")))


def _value(cell: Any) -> str:
    value = parsed(cell) if _may_nest(cell) else cell
    if not isinstance(value, list | dict):
        return literal(cell).strip()
    if isinstance(value, dict) and any(isinstance(inner, str | dict) for inner in value.values()):
        return ""  # Its paths say more.
    found = labels_in(cell) or []
    return literal(found[0]).strip() if len(found) == 1 else ""


def score_groups(columns: list[Column]) -> list[Column]:
    """For each prefix that only columns of numbers share, the name after it of each row's highest."""
    numeric = [column for column in columns if column.has_fractions and column.numbers is not None]
    ends = re.compile(r"[_ .:-](?=.)|[a-z](?=\d+$)")
    prefixes = Counter(
        column.name[: end.end()]
        for column in numeric
        for end in ends.finditer(column.name, column.name.rfind(".") if column.nested else 0)
    )
    groups = []
    for prefix in (prefix for prefix, count in prefixes.most_common(20) if count > 1):
        group = [column for column in columns if column.name.startswith(prefix) and column.name != prefix]
        if all(column.numbers is not None for column in group):
            best = np.nan_to_num(np.array([column.numbers for column in group]), nan=-np.inf).argmax(0)
            names = [column.name.removeprefix(prefix) for column in group]
            groups.append(Column(prefix, group[0].root, [names[index] for index in best], of_scores=True))
    return groups


class Match(NamedTuple):
    """How one column can be a model's answers for the labels in another."""

    label: Column
    answer: Column
    kappa: float  # Cohen's: 0 for chance, and 1 if they always agree
    naming: Naming  # under which the answers are labels


def match(label: Column, answer: Column, naming: Naming) -> Match | None:
    pairs = [pair for pair in zip(label.values, answer.values, strict=True) if all(pair)]
    if len(pairs) < 5:
        return None
    labels, given = ([naming.renamed(name) for name in side] for side in zip(*pairs, strict=True))
    keys = [label_key(name) for name in labels]
    for tried in (naming, Naming(naming.renames, extract=True)):
        read = [label_key(name) for name in tried.as_labels(given, set(labels))]
        if 2 * sum(map(set(keys).__contains__, read)) > len(read):
            return Match(label, answer, _kappa(keys, read), tried)
    named = answer.label_rank < 0 or label.label_rank > 1  # Any two columns may go together.
    renames = likely_renames(labels, given) if named and not answer.varied else {}
    if not renames:
        return None
    after = Naming({label_key(old): new for old, new in renames.items()})
    kappa = _kappa(*([label_key(after.renamed(name)) for name in side] for side in (labels, given)))
    return Match(label, answer, kappa, Naming(naming.renames | renames, naming.extract)) if kappa > 0.3 else None


def likely_renames(labels: Sequence[str], answers: Sequence[str]) -> dict[str, str]:
    """Pairs of a label and an answer that mostly come together, where neither side knows the other's name.

    The wordier name is kept, so `0` and `LABEL_0` give way.
    """
    spelling = {label_key(name): name for name in {*answers} | {*labels}}
    rows = zip(labels, answers, strict=True)
    counts = Counter((label_key(label), label_key(answer)) for label, answer in rows if answer)
    theirs: Counter[str] = Counter()
    usual_answer: dict[str, str] = {}
    usual_label: dict[str, str] = {}
    for (label, answer), count in counts.most_common():
        theirs[answer] += count
        usual_answer.setdefault(label, answer)
        usual_label.setdefault(answer, label)
    pairs = [
        (spelling[label], spelling[answer])
        for (label, answer), count in counts.items()
        if label not in usual_label and answer not in usual_answer
        if usual_answer[label] == answer and usual_label[answer] == label and count > 1 and 2 * count > theirs[answer]
    ]
    numbered = [all(pair[side][-1:].isdigit() for pair in pairs) for side in (0, 1)]
    return dict(sorted(pairs if numbered == [True, False] else (pair[::-1] for pair in pairs)))


def _kappa(labels: list[str], answers: list[str]) -> float:
    counts, rows = Counter(labels), len(labels)
    chance = sum(counts[answer] for answer in answers) / rows**2
    agreement = sum(label == answer for label, answer in zip(labels, answers, strict=True)) / rows
    return (agreement - chance) / (1 - chance) if chance < 1 else 0.0
