"""How a table is read. A schema starts as the user's options, `guessing` fills in the rest, and a run saves it."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from secondguess.errors import SecondguessError
from secondguess.files import columns
from secondguess.files.columns import ColumnSpec, plain
from secondguess.files.naming import Naming
from secondguess.files.options import Typed, is_list, parse_list, parse_mapping
from secondguess.files.reading import open_table
from secondguess.files.scales import Scale, chosen_scale
from secondguess.files.streams import Dialect
from secondguess.files.table import InputTable
from secondguess.store.component import Settings

Task = Literal["classification", "rewriting"]
Specs = dict[str, ColumnSpec]  # what to look for in a header, by role

FILE = "schema.json"
SIMILAR = "similar"  # as a group: the near copies of a text, unless a column has that name
AUDITED = "model"  # the name of a lone model's answers. Each of several goes by its column.


class ModelColumns(Settings):
    """Where one model's answers are. None asks for a column with an obvious name, and "" for no column."""

    prediction: str | None = None
    confidence: str | None = None
    scores: str | None = None  # the prefix before each class's name
    scale: Typed = None  # as the user gave it
    positive: str | None = None  # the one of two classes whose probability the confidence is
    negative: str | None = None  # the other one, once a whole file was read
    scales: dict[str, Scale] = Field(default_factory=dict)  # of "confidence" and "scores", once a whole file was read
    classes: list[str] = Field(default_factory=list)  # those that it scores, by its own names

    @property
    def specs(self) -> Specs:
        answers = () if self.prediction == "" and (self.scores or self.positive) else columns.PREDICTION
        confidences = () if self.confidence == "" else columns.CONFIDENCE
        return {
            "prediction": ColumnSpec("dataset.prediction=", self.prediction, answers, optional=True),
            "confidence": ColumnSpec("dataset.confidence=", self.confidence, confidences, optional=not self.positive),
        }


class Schema(Settings):
    """Each value is written as after `dataset.KEY=`: a column is a name, a dotted path, `#3`, or a list of those."""

    task: Task = "classification"
    text: Typed = None
    label: Typed = None  # several columns, or a path with `*`, hold raters' votes
    one_hot: Typed = None  # a column for each class; `label` is then the same list
    combine_labels: bool = False  # whether several labels for a text are one class
    rater_error: float | None = None  # the share of the votes that differ from the majority of the row's other votes
    group: str | None = None
    time: str | None = None
    by_time: bool = False  # whether the latest rows are held out, or their times only show a change
    models: dict[str, ModelColumns] = Field(default_factory=dict)  # the audited one first
    join: str | None = Field(default=None, exclude=True)  # a file with more columns; a later table brings its own
    join_on: Typed = None
    where: Typed = None
    rename: Typed = None
    extract: bool = False
    encoding: str | None = None
    separator: str | None = None
    fold_digits: bool = True  # whether texts that differ only in their numbers are copies

    @classmethod
    def asked(cls, options: Mapping[str, Any], task: Task = "classification", answers: bool = False) -> Self:
        """From the `dataset` keys that are about reading."""
        given = {key: value for key, value in options.items() if value is not None}
        chosen_scale(given.get("scale"))  # An unknown scale is refused before any row is read.
        own = {key: given[key] for key in cls.model_fields if key in given}
        one_hot = own.get("one_hot")
        if one_hot and (len(parse_list(one_hot)) < 2 or own.setdefault("label", one_hot) != one_hot):
            raise SecondguessError("dataset.one_hot takes a list of columns, [a,b,c], in place of dataset.label.")
        return cls(**own, task=task, by_time=bool(given.get("time")), models=_models(given) if answers else {})

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def classifying(self) -> bool:
        """Or else a label is a rewritten text."""
        return self.task == "classification"

    @property
    def audited(self) -> ModelColumns | None:
        return next(iter(self.models.values()), None)

    @property
    def naming(self) -> Naming:
        return Naming.of(self.rename, self.extract)

    @property
    def conditions(self) -> dict[str, str]:
        """For each column of `where`, its value or a list of them."""
        return parse_mapping(self.where, "where")

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.encoding, self.separator)

    def specs(self, chosen: "Schema | None" = None, form: str = "dataset.{}=") -> Specs:
        """A table must have the columns that are `chosen`. For the others, ours come before the obvious names."""
        chosen = self if chosen is None else chosen
        texts, labels = (columns.TEXT, columns.LABEL) if self.classifying else (columns.SOURCE, columns.TARGET)
        if self.classifying and (self.models or chosen is not self):
            answers = [plain(model.prediction or "") for model in self.models.values()]
            labels = tuple(name for name in (*labels, *columns.TRUTH) if name not in answers)
        specs = {}
        for role, obvious in {"text": texts, "label": labels, "group": (), "time": ()}.items():
            name, ours = getattr(chosen, role), getattr(self, role)
            if role == "text" and is_list(ours):
                name = name or ours
            if role == "group" and name == SIMILAR:
                name = None
            if ColumnSpec("", ours, ()).position:  # Another file may well have a header.
                ours = None
            specs[role] = ColumnSpec(
                form.format(role), name, obvious, optional=not obvious, remembered=ours, several=bool(obvious)
            )
        return specs

    def header_specs(self, specs: Specs) -> list[ColumnSpec]:
        """All the columns that mark the header, the text first."""
        answers = [spec for model in self.models.values() for spec in model.specs.values()]
        return [part for spec in (*specs.values(), *answers) for part in spec.parts()]

    def open(
        self, path: Path, specs: Specs, dialect: Dialect | None = None, form: str | None = None, name: str | None = None
    ) -> AbstractContextManager[InputTable]:
        return open_table(path, self.header_specs(specs), form, name, dialect or self.dialect)


def _models(given: Mapping[str, Any]) -> dict[str, ModelColumns]:
    """With several, a lone confidence or prefix is the first model's, and in a list `null` stands for none."""
    lone = ModelColumns(**{key: given[key] for key in ModelColumns.model_fields if key in given})
    if not is_list(lone.prediction):
        return {AUDITED: lone}
    names = parse_list(lone.prediction or "")
    if len(set(map(plain, names))) < len(names):
        raise SecondguessError(f"dataset.prediction={lone.prediction} names a column twice. Name each model once.")

    def for_each(key: str) -> list[str]:
        value = given.get(key, "")
        values = parse_list(value) if is_list(value) else [value] + [""] * (len(names) - 1)
        if len(values) != len(names):
            raise SecondguessError(
                f"dataset.{key} needs an entry for each of the {len(names)} models in dataset.prediction, in the same "
                "order. Write null for a model that has none."
            )
        return ["" if value == "null" else value for value in values]

    return {
        name if len(names) > 1 else AUDITED: lone.model_copy(
            update={"prediction": name, "confidence": confidence, "scores": scores or None}
        )
        for name, confidence, scores in zip(names, for_each("confidence"), for_each("scores"), strict=True)
    }
