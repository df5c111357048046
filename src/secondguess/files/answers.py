"""Another model's answers, as the columns of a file hold them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.files.columns import columns_named
from secondguess.files.labels import label_key, unwrapped
from secondguess.files.naming import Naming
from secondguess.files.nested import labels_in
from secondguess.files.options import is_list, option, parse_list, quoted_names
from secondguess.files.scales import OPTIONS, Scale, confidence_words, find_scale, in_order, number_in, word_shares
from secondguess.files.schema import ModelColumns
from secondguess.files.selecting import named_scores, score_columns
from secondguess.files.table import InputTable, Row, literal, truncate_list

NEEDS_ANSWERS = (
    "This run judges another model, so it needs that model's answers: give them beside the texts, in the columns that "
    "the audited file had. In Python, load(run, classifier=model) can ask the model instead."
)


@dataclass(frozen=True)
class Answers:
    """As they were given, but for `dataset.rename`. NaN is a number that a row lacks."""

    answers: list[str]
    confidence: np.ndarray | None = None  # [N]
    classes: list[str] = field(default_factory=list)  # the model's own names
    scores: np.ndarray | None = None  # [N, K]
    scales: dict[str, Scale] = field(default_factory=dict)  # of `numbers`, which are otherwise shares

    @property
    def numbers(self) -> dict[str, np.ndarray]:
        both = {"confidence": self.confidence, "scores": self.scores}
        return {name: values for name, values in both.items() if values is not None}

    def with_numbers(self, numbers: dict[str, np.ndarray]) -> "Answers":
        return replace(self, confidence=numbers.get("confidence"), scores=numbers.get("scores"))

    def shares(self, said: Sequence[str]) -> dict[str, np.ndarray]:
        """`numbers` between 0 and 1, with the confidence in the class that was `said`."""
        shares = {}
        for name, values in self.numbers.items():
            scale = self.scales.get(name, Scale("shares"))
            shares[name] = scale.shares(values)
            if scale.positive is not None:
                positive = np.array([label_key(unwrapped(answer)) == scale.positive for answer in said], bool)
                shares[name] = np.where(positive, shares[name], 1 - shares[name])
        return shares

    def thresholded(self, model: ModelColumns) -> "Answers":
        """For a model that gives nothing but the probability of its positive class, the answers that follow."""
        if model.prediction or model.scores or not (model.positive and model.negative) or self.confidence is None:
            return self
        shares = self.scales["confidence"].shares(self.confidence)
        answers = np.select([shares >= 0.5, shares < 0.5], [model.positive, model.negative], "")
        return replace(self, answers=answers.tolist())

    def renamed(self, naming: Naming) -> "Answers":
        return replace(self, answers=[*map(naming.renamed, self.answers)], classes=[*map(naming.renamed, self.classes)])

    def take(self, indices: np.ndarray) -> "Answers":
        taken = replace(self, answers=[self.answers[index] for index in indices.tolist()])
        return taken.with_numbers({name: values[indices] for name, values in self.numbers.items()})

    @staticmethod
    def join(parts: Sequence["Answers"]) -> "Answers | None":
        """None unless they all have the same columns."""
        if len({(part.confidence is None, *part.classes) for part in parts}) > 1:
            return None
        numbers = {name: np.concatenate([part.numbers[name] for part in parts]) for name in parts[0].numbers}
        return replace(parts[0], answers=[answer for part in parts for answer in part.answers]).with_numbers(numbers)


def check_classes(audited: list[str], given: list[str]) -> None:
    named = set(map(label_key, given))
    lost = [name for name in audited if label_key(name) not in named]
    if named and lost:
        raise SecondguessError(
            f"The audit had the model's scores for {truncate_list(lost, 10)}; these are for "
            f"{truncate_list(given, 10)}. Give the same classes, under the same names."
        )


class AnswerReader:
    """One model's columns in one table. `taken` are those of the text and the label."""

    def __init__(self, table: InputTable, model: ModelColumns, naming: Naming, taken: Sequence[int]) -> None:
        self._table, self._model, self._naming = table, model, naming
        self._answer = columns_named(model.prediction, table.header)  # one column, or none
        self._confidence = columns_named(model.confidence, table.header)
        self._scored = score_columns(table.header, model.scores, [*taken, *self._answer, *self._confidence])
        names = next(iter(table.class_names.values()), [])  # Hugging Face names the numbers of the labels only.
        self._named = {str(number): name for number, name in enumerate(names) if str(number) not in names}
        self._classes = [self._renamed(name) for name in self._scored.values()]
        self._rated: Counter[str] = Counter()
        self._strays: Counter[str] = Counter()
        check_classes(model.classes, self._classes)

    def read(self, rows: list[Row], judged: np.ndarray) -> Answers:
        """What cannot be read in a row that is not `judged` [N] is missing, and no reason to refuse the file."""
        scores = self._numbers(rows, list(self._scored), judged) if self._scored else None
        if self._answer:
            given = self._table.labels(rows, self._answer[0], self._label)
        elif scores is None:
            given = [""] * len(rows)  # until they are `thresholded`
        else:
            best = np.where(np.isnan(scores).all(1), -1, np.nan_to_num(scores, nan=-np.inf).argmax(1))
            given = [self._classes[index] if index >= 0 else "" for index in best.tolist()]
        confidence = self._numbers(rows, self._confidence, judged)[:, 0] if self._confidence else None
        answers = Answers(given, confidence, self._classes, scores, scales=self._model.scales)
        if answers.scales:
            self.check(answers, judged, np.array([row.number for row in rows]))
        return answers.thresholded(self._model)

    def check(self, answers: Answers, judged: np.ndarray, lines: np.ndarray) -> None:
        """A value that is not on the scale counts as missing. If most are not, the file is on another scale."""
        for name, scale in answers.scales.items():
            values = answers.numbers[name]
            stray = scale.strays(values) & judged
            self._rated[name] += int((~np.isnan(values).reshape(len(values), -1).all(1) & judged).sum())
            self._strays[name] += int(stray.sum())
            if not stray.any():
                continue
            subject = f"{self._table.name}, line {lines[stray.argmax()]}: the model's {name}"
            if 2 * self._strays[name] > self._rated[name]:
                found = find_scale(values[judged], answers.take(np.flatnonzero(judged)).answers).name
                problem = f"{subject} should be given as {scale.name}, but most rows here look like {found}."
                raise SecondguessError(f"{problem} {_scale_remedy(self._model, found)}")
            if self._strays[name] == stray.sum():
                self._table.notes.append(
                    f"{subject} is not given as {scale.name}, like the others. It counts as missing, here and in any "
                    "other such row."
                )

    def _renamed(self, name: str) -> str:
        return self._naming.renamed(self._named.get(name, name))

    def _label(self, row: Row, column: int) -> str:
        """Several labels, or an object, stay as they are: an error, unless dataset.extract finds a class in them."""
        found = labels_in(row.cells[column])
        if found is None or len(found) > 1:
            return literal(row.cells[column]).strip()
        return self._renamed(self._table.label(row, column))

    def _numbers(self, rows: list[Row], columns: list[int], judged: np.ndarray) -> np.ndarray:
        """[N, K]"""
        cells = [[row.cells[column] for row in rows] for column in columns]
        words = word_shares(self._model.scale) if columns == self._confidence else {}
        try:
            numbers = None if words else np.array(cells, dtype=float).reshape(len(columns), len(rows)).T
        except (ValueError, TypeError, OverflowError):
            numbers = None
        if numbers is None:
            texts = [[literal(cell).strip() for cell in column] for column in cells]
            known = {text: number_in(text, words) for text in set().union(*texts)}
            numbers = np.array([[known[text] for text in column] for column in texts]).T
        unread = (numbers == np.inf) & judged[:, None]
        if unread.any():
            row, column = np.argwhere(unread)[0]
            name, cell = self._table.header[columns[column]], cells[column][row]
            kind = "not in dataset.scale" if words else "no number"
            problem = f"{self._table.name}, {rows[row].where}: '{name}' holds {literal(cell)[:40]!r}, which is {kind}."
            raise SecondguessError(f"{problem} {_number_remedy(self._model, name, cell, cells[column])}")
        return np.where(numbers == np.inf, np.nan, numbers)


def _number_remedy(model: ModelColumns, name: str, cell: Any, cells: list[Any]) -> str:
    """For a `cell` that is no number, among the `cells` of the column `name`."""
    if model.scales or name != model.confidence:
        return "Write it as the audited rows do, or leave the cell empty."
    scores = named_scores(cell)
    if len(scores) > 1 and all(isinstance(score, int | float) for score in scores.values()):
        return f"If these are scores for each class, add:\n  {option('scores', f'{name}.')}"
    words = confidence_words([*(parse_list(model.scale or "") if is_list(model.scale) else ()), *cells])
    if ordered := in_order(words):
        return f"To read these words from low to high, add:\n  {option('scale', ordered)}"
    if words:
        example = "dataset.scale=[LOWEST,...,HIGHEST]"
        return f"Its words are {quoted_names(words, 12)}. List them from low to high, as in {example}"
    return "Give a number, or leave the cell empty. To ignore the column, add:\n  dataset.confidence=''"


def _scale_remedy(model: ModelColumns, found: str) -> str:
    """For numbers that are mostly on the scale `found`, and not on the model's."""
    if model.scales:
        return "Write them as the audited file did."
    fitting = [f", or use:\n  {option('scale', key)}" for key, scale in OPTIONS.items() if scale == found]
    return "Leave that option out" + "".join(fitting)
