"""Another model's answers, as the columns of a file hold them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from secondguess.data.naming import Naming
from secondguess.data.scales import OPTIONS, Scale, chosen_scale, find_scale, in_order
from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec, column_of_path, plain
from secondguess.files.labels import label_key, unwrapped
from secondguess.files.nested import labels_in, parsed, value_at
from secondguess.files.options import is_list, option, parse_list, quoted_names
from secondguess.files.table import FORMULA_ERRORS, InputTable, Row, literal

PREDICTION: tuple[str, ...] = ("prediction", "predicted", "pred", "y pred", "answer", "model answer", "model output")
PREDICTION += tuple(
    f"{a} {b}" for a in ("predicted", "pred", "model") for b in ("label", "class", "intent", "category")
)
CONFIDENCE = ("confidence", "score", "probability", "prob", "proba", "conf", "certainty", "logprob", "logit")
TRUTH = ("true label", "gold", "gold label", "truth", "ground truth", "y true", "actual", "expected", "true intent")
NEEDS_ANSWERS = (
    "This run judges another model, so it needs that model's answers: give them beside the texts, in the columns that "
    "the audited file had. In Python, load(run, classifier=model) can ask the model instead."
)
CLASSES_WITHIN = 20_000  # rows, whose objects of scores name the classes
_NO_NUMBER = {"", "na", "n/a", "nan", "none", "null", "-"} | {error.casefold() for error in FORMULA_ERRORS}


@dataclass(frozen=True)
class Answers:
    """As they were given, but for `dataset.rename`. NaN is a number that a row lacks."""

    answers: list[str]
    confidence: np.ndarray | None  # [N]
    classes: list[str]  # the model's own names
    scores: np.ndarray | None  # [N, K]
    scales: dict[str, Scale] = field(default_factory=dict)  # of `numbers`, once the whole file has been read

    @property
    def numbers(self) -> dict[str, np.ndarray]:
        return {name: values for name in ("confidence", "scores") if (values := getattr(self, name)) is not None}

    def find_scales(self, chosen: str | None, answers: list[str]) -> dict[str, Scale]:
        """`chosen` is dataset.scale, which is for the confidence if there is one. `answers` are ours, as labels."""
        filled = [(name, values) for name, values in self.numbers.items() if not np.isnan(values).all()]
        return {
            name: find_scale(values, answers, None if index else chosen_scale(chosen))
            for index, (name, values) in enumerate(filled)
        }

    def renamed(self, naming: Naming) -> "Answers":
        return replace(self, answers=[*map(naming.renamed, self.answers)], classes=[*map(naming.renamed, self.classes)])

    def take(self, indices: np.ndarray) -> "Answers":
        numbers: Any = {name: values[indices] for name, values in self.numbers.items()}
        return replace(self, answers=[self.answers[index] for index in indices.tolist()], **numbers)

    @staticmethod
    def join(parts: Sequence["Answers"]) -> "Answers | None":
        """None unless they all have the same columns."""
        if len({(part.confidence is None, *part.classes) for part in parts}) > 1:
            return None
        numbers: Any = {name: np.concatenate([part.numbers[name] for part in parts]) for name in parts[0].numbers}
        return replace(parts[0], answers=[one for part in parts for one in part.answers], **numbers)


class AnswerColumns(NamedTuple):
    """The `dataset` keys of an audit. None looks for an obvious name, and an empty `confidence` for none."""

    prediction: str | None
    confidence: str | None
    scores: str | None  # the prefix before each class's name
    scale: str | None = None
    audited: Answers | None = None  # for a later file: the classes and scales that it must have too

    def column_specs(self) -> list[ColumnSpec]:
        return [
            ColumnSpec("dataset.prediction=", self.prediction, PREDICTION, optional=True),
            ColumnSpec(
                "dataset.confidence=", self.confidence, () if self.confidence == "" else CONFIDENCE, optional=True
            ),
        ]

    def found_in(self, table: InputTable) -> bool:
        in_object = column_of_path(self.scores or "", table.header) is not None
        return self.column_specs()[0].is_in(table.header) or in_object or bool(self.score_columns(table, ()))

    def score_columns(self, table: InputTable, taken: Sequence[int | None]) -> dict[int, str]:
        if (prefix := self.scores) is None:
            return {}
        return {
            index: name[len(prefix) :]
            for index, name in enumerate(table.header)
            if index not in taken and name.casefold().startswith(prefix.casefold()) and name[len(prefix) :].strip()
        }

    def holds_the_scores(self, table: InputTable, index: int | None) -> bool:
        """Whether a column with an obvious name, such as `prediction`, is only the object that `scores` reads."""
        if index is None or not (self.scores or "").startswith(f"{table.header[index].removeprefix('input_')}."):
            return False
        return any(isinstance(parsed(row.cells[index]), list | dict) for row in table.peek(100))

    def spread_scores(self, table: InputTable, naming: Naming) -> None:
        """Add a column for each class in an object of scores, unless there are real columns with that prefix."""
        prefix = self.scores or ""
        if (index := column_of_path(prefix, table.header)) is None or self.score_columns(table, ()):
            return
        *steps, start = prefix[len(table.header[index]) + 1 :].split(".")

        def scores(row: Row) -> dict[str, Any]:
            found = named_scores(value_at(row.cells[index], steps))
            return {name.removeprefix(start): value for name, value in found.items() if name.startswith(start)}

        names = dict.fromkeys(name for row in table.peek(CLASSES_WITHIN) for name in scores(row))
        if self.audited:  # An object may hold only the likeliest classes, and a short file then lacks some.
            seen = {label_key(naming.renamed(name)) for name in names}
            names |= dict.fromkeys(name for name in self.audited.classes if label_key(name) not in seen)

        def cells(row: Row) -> list[Any]:
            if (found := scores(row)).keys() - names:
                table.note_first(row, f"scores for classes that the first {CLASSES_WITHIN:,} rows lack are ignored.")
            return [found.get(name) for name in names]

        table.add_columns([prefix + name for name in names], cells)


def named_scores(cell: Any) -> dict[str, Any]:
    """`{"billing": 0.9, ...}`, a ranking such as `[{"label": "billing", "score": 0.9}, ...]`, or `[0.9, ...]`."""
    if isinstance(value := parsed(cell), dict):
        return value
    if isinstance(value, list) and all(isinstance(one, int | float) for one in value):
        return {str(number): one for number, one in enumerate(value)}
    found: dict[str, Any] = {}
    for item in (item for item in value if isinstance(item, dict)) if isinstance(value, list) else ():
        names = [one for key, one in item.items() if isinstance(one, str) or key == "label"]
        numbers = [one for key, one in item.items() if plain(key) in CONFIDENCE]
        found |= {literal(name): number for name, number in zip(names[:1], numbers, strict=False)}
    return found


class AnswerReader:
    """`AnswerColumns`, applied to one table. `taken` are the columns of the text and the label."""

    def __init__(self, table: InputTable, columns: AnswerColumns, naming: Naming, taken: Sequence[int]) -> None:
        self.table, self.columns, self.naming = table, columns, naming
        if columns.audited and columns.confidence and not columns.column_specs()[1].matches(table.header):
            raise SecondguessError(
                f"The audited file had the model's confidence in '{columns.confidence}', so this one needs that too."
            )
        found = (spec.find(table.header, table.name) for spec in columns.column_specs())
        self.answer, rating = (None if columns.holds_the_scores(table, index) else index for index in found)
        self.rating = None if rating in (*taken, self.answer) else rating  # A `score` may be the label, as stars are.
        self.scored = columns.score_columns(table, [*taken, self.answer, self.rating])
        if self.answer in taken:
            raise SecondguessError(f"{table.name}: the answers must be in a column of their own. Check dataset.label.")
        names = next(iter(table.class_names.values()), [])  # Hugging Face names the numbers of the labels only.
        self._named = {str(number): name for number, name in enumerate(names) if str(number) not in names}
        self.classes = [self._renamed(name) for name in self.scored.values()]
        words = parse_list(columns.scale or "") if is_list(columns.scale) else []
        self._words = {_word_key(word): (rank + 0.5) / len(words) for rank, word in enumerate(words)}
        self._rated, self._strays = Counter[str](), Counter[str]()

    def account(self) -> str:
        header = self.table.header
        parts = [f"the answers are in '{header[self.answer]}'"] if self.answer is not None else []
        if self.rating is not None:
            parts.append(f"the model's confidence is in '{header[self.rating]}'")
        if self.scored:
            parts.append(f"{len(self.scored):,} columns that start with '{self.columns.scores}' hold its scores")
        return f"{self.table.name}: {', and '.join(parts)}."

    def read(self, rows: list[Row], judged: np.ndarray) -> Answers:
        """What cannot be read in a row that is not `judged` [N] is missing, and no reason to refuse the file."""
        scores = self._numbers(rows, list(self.scored), judged) if self.scored else None
        if self.answer is not None:
            given = self.table.labels(rows, self.answer, self._answer)
        else:
            assert scores is not None
            best = np.where(np.isnan(scores).all(1), -1, np.nan_to_num(scores, nan=-np.inf).argmax(1))
            given = [self.classes[index] if index >= 0 else "" for index in best.tolist()]
        confidence = None if self.rating is None else self._numbers(rows, [self.rating], judged)[:, 0]
        answers = Answers(given, confidence, self.classes, scores)
        if audited := self.columns.audited:
            self.check(answers, audited.scales, judged, [row.number for row in rows])
        return answers

    def check(self, answers: Answers, scales: dict[str, Scale], judged: np.ndarray, lines: Any) -> None:
        """A value that is not on the scale counts as missing. If most are not, the file is on another scale."""
        for name, values in answers.numbers.items():
            if name not in scales:
                continue
            stray = scales[name].strays(values) & judged
            self._rated[name] += int((~np.isnan(values).reshape(len(values), -1).all(1) & judged).sum())
            self._strays[name] += int(stray.sum())
            if not stray.any():
                continue
            where = f"{self.table.name}, line {lines[int(stray.argmax())]}"
            if 2 * self._strays[name] > self._rated[name]:
                found = find_scale(values[judged], np.array(answers.answers, object)[judged].tolist()).name
                fitting = [option("scale", key) for key, scale in OPTIONS.items() if scale == found]
                remedy = "Write them as the audited file did." if self.columns.audited else "Leave that option out"
                remedy += "".join(f", or use:\n  {one}" for one in fitting if not self.columns.audited)
                raise SecondguessError(
                    f"{where}: the model's {name} should be given as {scales[name].name}, but most rows here look "
                    f"like {found}. {remedy}"
                )
            if self._strays[name] == stray.sum():
                self.table.notes.append(
                    f"{where}: the model's {name} is not given as {scales[name].name}, like the others. It counts as "
                    "missing, here and in any other such row."
                )

    def _renamed(self, name: str) -> str:
        return self.naming.renamed(self._named.get(name, name))

    def _answer(self, row: Row, column: int) -> str:
        """Several labels, or an object, stay as they are: an error, unless dataset.extract finds a class in them."""
        found = labels_in(row.cells[column])
        if found is None or len(found) > 1:
            return literal(row.cells[column]).strip()
        return self._renamed(self.table.label(row, column))

    def _numbers(self, rows: list[Row], columns: list[int], judged: np.ndarray) -> np.ndarray:
        """[N, K]"""
        cells = [[row.cells[column] for row in rows] for column in columns]
        words = self._words if columns == [self.rating] else {}
        try:
            numbers = None if words else np.array(cells, dtype=float).reshape(len(columns), len(rows)).T
        except (ValueError, TypeError, OverflowError):
            numbers = None
        if numbers is None:
            texts = [[literal(cell).strip() for cell in column] for column in cells]
            known = {text: number_in(text, words) for text in set().union(*texts)}
            numbers = np.array([[known[text] for text in column] for column in texts]).T
        if (unread := (numbers == np.inf) & judged[:, None]).any():
            first, column = np.argwhere(unread)[0]
            raise SecondguessError(self._refusal(rows[first], columns[column], cells[column]))
        return np.where(numbers == np.inf, np.nan, numbers)

    def _refusal(self, row: Row, column: int, cells: list[Any]) -> str:
        value, kind = literal(row.cells[column])[:40], "not in dataset.scale" if self._words else "no number"
        problem = f"{self.table.name}, {row.where}: '{self.table.header[column]}' holds {value!r}, which is {kind}."
        if self.columns.audited or column != self.rating:
            return f"{problem} Write it as the audited rows do, or leave the cell empty."
        if len(scores := named_scores(row.cells[column])) > 1 and all(
            isinstance(one, int | float) for one in scores.values()
        ):
            prefix = option("scores", f"{self.table.header[column]}.")
            return f"{problem} If these are scores for each class, add:\n  {prefix}"
        words = confidence_words([*(parse_list(self.columns.scale or "") if self._words else ()), *cells])
        if ordered := in_order(words):
            return f"{problem} To read these words from low to high, add:\n  {option('scale', ordered)}"
        if words:
            return (
                f"{problem} Its words are {quoted_names(words, 12)}. List them from low to high, as in "
                "dataset.scale=[LOWEST,...,HIGHEST]"
            )
        return f"{problem} Give a number, or leave the cell empty. To ignore the column, add:\n  dataset.confidence=''"


def confidence_words(cells: Sequence[Any]) -> list[str]:
    """The few distinct words of a column that mostly holds words."""
    texts = [text for cell in cells if (text := literal(cell).strip()).casefold() not in _NO_NUMBER]
    words = [unwrapped(text) for text in texts if number_in(text) == math.inf]
    distinct = list({_word_key(word): word for word in reversed(words)}.values())
    return distinct if 2 * len(words) > len(texts) and len(distinct) <= 12 else []


def _word_key(word: str) -> str:
    return label_key(unwrapped(word).replace("_", " "))


def number_in(text: str, words: dict[str, float] | None = None) -> float:
    """As a spreadsheet may write it, 0,85 or 85%; or a word of the scale. Infinity for anything else."""
    if words and _word_key(text) in words:
        return words[_word_key(text)]
    if text.casefold() in _NO_NUMBER:
        return math.nan
    try:
        number = float(text.strip("[]").removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.inf
    return math.inf if words else number / (100 if text.endswith("%") else 1)
