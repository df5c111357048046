"""Another model's answers: as the columns of a file hold them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.table import FORMULA_ERRORS, InputTable, Row, literal
from secondguess.errors import SecondguessError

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
_NO_NUMBER = {"", "na", "n/a", "nan", "none", "null", "-"} | {error.casefold() for error in FORMULA_ERRORS}


@dataclass(frozen=True)
class Answers:
    """As they were given. NaN is a number that a row lacks."""

    answers: list[str]
    confidence: np.ndarray | None  # [N]
    classes: list[str]  # the model's own names
    scores: np.ndarray | None  # [N, K]
    locations: Sequence[str] = ()  # where each row stands in its file, for messages; none for a live model

    @classmethod
    def of_scores(cls, classes: list[str], scores: np.ndarray) -> Self:
        return cls([classes[index] for index in scores.argmax(1)], None, classes, scores)

    def take(self, indices: np.ndarray) -> "Answers":
        answers, locations = (one and [one[index] for index in indices] for one in (self.answers, [*self.locations]))
        confidence, scores = (None if one is None else one[indices] for one in (self.confidence, self.scores))
        return Answers(answers, confidence, self.classes, scores, locations)

    @staticmethod
    def join(parts: Sequence["Answers"]) -> "Answers | None":
        """None unless they all have the same columns."""
        if len({(part.confidence is None, *part.classes) for part in parts}) > 1:
            return None
        columns: Any = zip(*((part.confidence, part.scores) for part in parts), strict=True)
        confidence, scores = (None if column[0] is None else np.concatenate(column) for column in columns)
        answers, locations = (
            [one for part in parts for one in getattr(part, name)] for name in ("answers", "locations")
        )
        return Answers(answers, confidence, parts[0].classes, scores, locations)


class AnswerColumns(NamedTuple):
    """The `dataset` keys of an audit. None looks for an obvious name, and an empty `confidence` for none."""

    prediction: str | None
    confidence: str | None
    scores: str | None  # the prefix before each class's name

    def column_specs(self) -> list[ColumnSpec]:
        return [
            ColumnSpec("dataset.prediction=", self.prediction, PREDICTION, optional=True),
            ColumnSpec(
                "dataset.confidence=", self.confidence, () if self.confidence == "" else CONFIDENCE, optional=True
            ),
        ]

    def found_in(self, table: InputTable) -> bool:
        return bool(self.column_specs()[0].matches(table.header) or self.score_columns(table, ()))

    def reader(self, table: InputTable, taken: Sequence[int] = ()) -> Callable[[list[Row]], Answers]:
        """`taken` are the columns of the text and the label."""
        answer, rating, scored = self._indices(table, taken)
        if (answer is None and self.scores is None) or (self.scores is not None and len(scored) < 2):
            raise SecondguessError(self._refusal(table))
        if answer in taken:
            raise SecondguessError(f"{table.name}: the answers must be in a column of their own. Check dataset.label.")
        names = next(iter(table.class_names.values()), [])  # Hugging Face names the numbers of the labels only.
        named = {str(number): name for number, name in enumerate(names) if str(number) not in names}
        classes = [named.get(name, name) for name in scored.values()]

        def read(rows: list[Row]) -> Answers:
            scores = _numbers(table, rows, list(scored)) if scored else None
            if answer is not None:
                given = [named.get(one := table.label(row, answer), one) for row in rows]
            else:
                assert scores is not None
                given = ["" if np.isnan(row).all() else classes[np.nanargmax(row)] for row in scores]
            confidence = None if rating is None else _numbers(table, rows, [rating])[:, 0]
            return Answers(given, confidence, classes, scores, [f"{table.name}, {row.where}" for row in rows])

        return read

    def account(self, table: InputTable, taken: Sequence[int]) -> str:
        answer, rating, scored = self._indices(table, taken)
        parts = [f"the answers are in '{table.header[answer]}'"] if answer is not None else []
        if rating is not None:
            parts.append(f"the model's confidence is in '{table.header[rating]}' (dataset.confidence='' ignores it)")
        if scored:
            parts.append(f"{len(scored):,} columns that start with '{self.scores}' hold the model's scores")
        return f"{table.name}: {', and '.join(parts)}."

    def _indices(self, table: InputTable, taken: Sequence[int]) -> tuple[int | None, int | None, dict[int, str]]:
        """The columns of the answer, of the confidence, and of each class's score."""
        answer, rating = (column.find(table.header, table.name) for column in self.column_specs())
        rating = None if rating in (*taken, answer) else rating  # A `score` may be the label, as with star ratings.
        return answer, rating, self.score_columns(table, [*taken, answer, rating])

    def score_columns(self, table: InputTable, taken: Sequence[int | None]) -> dict[int, str]:
        if (prefix := self.scores) is None:
            return {}
        return {
            index: name[len(prefix) :]
            for index, name in enumerate(table.header)
            if index not in taken and name.casefold().startswith(prefix.casefold()) and name[len(prefix) :].strip()
        }

    def _refusal(self, table: InputTable) -> str:
        listed = ", ".join(repr(name[:40]) for name in table.header[:12]) + ", …" * (len(table.header) > 12)
        problem = (
            "no prediction column" if self.scores is None else f"no columns of scores that start with {self.scores!r}"
        )
        starts = Counter(start[0] for name in table.header if (start := re.match(r".+?[_ .:-](?=.)", name)))
        example = next((start for start, count in starts.most_common(1) if count > 1), "PREFIX")
        return (
            f"{table.name} has {problem}. Its columns are {listed}. An audit reads the model's answers from the column "
            f"that dataset.prediction=NAME names, or from a column for each class, with dataset.scores={example}"
        )


def _numbers(table: InputTable, rows: list[Row], columns: list[int]) -> np.ndarray:
    """[N, K]"""
    try:
        cells = [[row.cells[column] for column in columns] for row in rows]
        numbers = np.array(cells, dtype=float).reshape(len(rows), len(columns))
    except (ValueError, TypeError, OverflowError):
        numbers = np.array([[_number(table, row, column) for column in columns] for row in rows])
    if (infinite := (numbers == np.inf).any(1)).any():
        where = rows[infinite.argmax()].where
        raise SecondguessError(f"{table.name}, {where}: a score is infinite. Give a number, or leave it empty.")
    return numbers


def _number(table: InputTable, row: Row, column: int) -> float:
    """As a spreadsheet may write it: 0,85 or 85%."""
    text = literal(row.cells[column]).strip()
    if text.casefold() in _NO_NUMBER:
        return math.nan
    try:
        return float(text.removesuffix("%").replace(",", ".").replace("−", "-")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise SecondguessError(
            f"{table.name}, {row.where}: '{table.header[column]}' holds {text[:40]!r}, which is no number. "
            "Give a number, or leave the cell empty. dataset.confidence='' audits without a confidence."
        ) from None
