"""The file that is being labelled: its rows, its own columns, and what the overrides say of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from secondguess.classifiers.external import External
from secondguess.classifiers.outputs import Outputs
from secondguess.data.copies import duplicate_key
from secondguess.data.logs import Log
from secondguess.data.reader import RowReader
from secondguess.data.rows import Rows
from secondguess.data.user import MAX_ROWS
from secondguess.errors import SecondguessError
from secondguess.experiment.compose import composed, our_hydra
from secondguess.experiment.instantiate import instantiate, validated
from secondguess.experiment.overrides import to_overrides
from secondguess.files.advice import Adviser, columns_taken
from secondguess.files.answers import Answers
from secondguess.files.columns import CONFIDENCE, plain
from secondguess.files.guessing import adapt, guess, has_answers, with_scales
from secondguess.files.naming import Naming
from secondguess.files.options import refuse_unused
from secondguess.files.schema import ModelColumns, Schema, Specs
from secondguess.files.selecting import join
from secondguess.files.table import InputTable, Row, literal, truncate_list
from secondguess.labelling.learner import MOST_TRAINED
from secondguess.labelling.views import HasVectors, cached_views
from secondguess.messages import Message
from secondguess.serving.frames import opened
from secondguess.store.component import Natural, Settings, Share
from secondguess.store.files import digest

OWN_SETTINGS = ("review", "trust_labels")
SETTINGS = (
    r"dataset\.(text|label|where|rename|encoding|separator|prediction|confidence|scores|scale|extract)"
    r"|dataset\.(train|join|join_on|one_hot|combine_labels)|seed|guarantee\.confidence|experiment|features|opinions(\..+)?"
    r"|tokens\.(keep|fold_apostrophes)"
)


class Options(Settings):
    seed: Natural
    confidence: Share  # the assurance, unless one is given
    review: Literal["csv", "xlsx"] = "csv"
    trust_labels: Literal["true", "false"] = "false"


@dataclass(frozen=True)
class WholeTable:
    """All of a user's table, with the rows that `dataset.where` leaves out."""

    opened: InputTable  # It may have gained columns.
    header: list[str]
    records: list[Row]

    def read(self, schema: Schema) -> tuple[Rows, RowReader]:
        """The labels that `label` gave as the model's count as none, and so do those that a person rejected."""
        reader, surveyed = (
            RowReader(replace(self.opened, rows=iter(self.records), notes=[*self.opened.notes]), schema)
            for _ in range(2)
        )
        rows = Rows.join([batch for batch, _ in reader.batches()])
        if rows.labelled.any():
            surveyed.survey(ids=False)
        standing = {record.number for record in surveyed.table.rows if self.sources.get(record.number) != "model"}
        if not any(rows.texts):
            raise SecondguessError(f"{self.opened.name} has no row with a text.")
        pairs = zip(rows.labels, rows.columns["line"].tolist(), strict=True)
        return replace(rows, labels=[label if line in standing else "" for label, line in pairs]), reader

    @cached_property
    def sources(self) -> dict[int, str]:
        """By line, if this is a file that `label` finished."""
        if "source" not in self.header:
            return {}
        column = self.header.index("source")
        sources = {record.number: literal(record.cells[column]) for record in self.records}
        return sources if "model" in sources.values() and {*sources.values()} <= {"model", "reviewed", ""} else {}


@dataclass(frozen=True)
class LabelSource:
    name: str
    paths: list[Path]  # of the files that were read
    table: WholeTable
    rows: Rows  # those that are to be labelled
    train: Rows  # more to learn from, outside the promise
    label_column: int | None
    schema: Schema
    options: Options
    opinions: list[HasVectors]
    notes: list[Message]  # on how it was read

    @classmethod
    def read(cls, data: Any, overrides: Sequence[str]) -> Self:
        """`data` is a file's path or a data frame."""
        log, options, opinions = _settings(overrides)
        asked = log.asked("classification")
        specs = asked.specs()
        specs = {"text": specs["text"], "label": specs["label"]._replace(optional=True)}
        with opened(data, None, asked, specs, asked.dialect) as found:
            header = list(found.header)
            schema = _guess(found, asked, specs)
            table = WholeTable(found, header, _records(found))
        rows, reader = table.read(schema)
        reader.scaled(rows)  # It refuses numbers on another scale than dataset.scale, and notes stray ones.
        train = _train(log.train, schema, asked) if log.train else Rows.unlabelled()
        notes = [*_account(table, schema, rows, train), *reader.table.notes]
        return cls(
            name=found.name,
            paths=[
                Path(path).expanduser().resolve()
                for path in (data, log.train, log.join)
                if isinstance(path, str | PathLike)
            ],
            table=table,
            rows=rows,
            train=train.take(train.sample(MOST_TRAINED)),
            label_column=reader.label,
            schema=schema,
            options=options,
            opinions=opinions,
            notes=[*columns_taken(found, schema), *map(Message, notes)],
        )

    @cached_property
    def naming(self) -> Naming:
        return self.schema.naming

    @cached_property
    def lines(self) -> list[int]:
        return self.rows.columns["line"].tolist()

    @cached_property
    def fingerprints(self) -> list[dict[str, str]]:
        """First that of the file's own names, so that classes may be renamed at any time. Then that of the new ones.

        A label that is renamed to nothing is none in both, since the check depends on which rows are open.
        """
        if not self.schema.rename:
            return [_fingerprint(self.rows)]
        own, _ = self.table.read(self.schema.but(rename=None))
        labels = [label if renamed else "" for label, renamed in zip(own.labels, self.rows.labels, strict=True)]
        return [_fingerprint(replace(own, labels=labels)), _fingerprint(self.rows)]

    @cached_property
    def text_index(self) -> np.ndarray:
        """[N + T], the same for the copies of a text. The T rows to learn from come last."""
        seen: dict[str, int] = {}
        texts = (*self.rows.texts, *self.train.texts)
        return np.array([seen.setdefault(duplicate_key(text), len(seen)) for text in texts])

    @cached_property
    def views(self) -> list[np.ndarray]:
        texts = (*self.rows.texts, *self.train.texts)
        firsts = np.unique(self.text_index, return_index=True)[1]
        return cached_views(self.opinions, [texts[row] for row in firsts])

    def scored_by(self) -> str | None:
        """The column of a confidence that the labels have and no other row has, if there are no answers for it."""
        if self.schema.models or not self.rows.labelled.any():
            return None
        cells = {record.number: record.cells for record in self.table.records}
        for column, name in enumerate(self.table.header):
            if plain(name) in CONFIDENCE and column != self.label_column:
                filled = [literal(cells[line][column]).strip() != "" for line in self.lines]
                if filled == self.rows.labelled.tolist():
                    return name
        return None

    def listed_lines(self, rows: Iterable[int]) -> str:
        return truncate_list(str(self.lines[row]) for row in rows)

    def renamed(self, label: str) -> str:
        """A reviewer may use the old names of `dataset.rename`, or the new ones."""
        return label if label in self.naming.renames.values() else self.naming.renamed(label)

    def logged(self, classes: list[str], name: str | None = None, with_train: bool = False) -> Outputs:
        """A model's answers, spelt as `classes` are. Without a `name`, it is the first model."""
        name = name or next(iter(self.rows.answers))
        given = self.rows.answers[name]
        if with_train and len(self.train):
            given = Answers.join([given, _like(given, self.train.answers.get(name), len(self.train))]) or given
        given = with_scales(self.schema, name, given, classes, np.ones(len(given.answers), bool))
        rows = replace(Rows.unlabelled(given.answers), answers={name: given})
        model = External.model_validate(self.schema.model_dump(include={"rename", "extract"})).for_labels(classes)
        model.fit_rows(rows)
        return model.classify_rows(rows)


def _settings(overrides: Sequence[str]) -> tuple[Log, Options, list[HasVectors]]:
    """The `dataset` keys say how to read the file. Most others choose the second opinions, which need a config."""
    own = {key: value.lower() for key, _, value in (word.partition("=") for word in overrides) if key in OWN_SETTINGS}
    overrides = [word for word in overrides if word.partition("=")[0] not in own]
    refuse_unused(overrides, SETTINGS, "label")
    reading = [word.lstrip("+") for word in overrides if word.lstrip("+~").startswith("dataset.")]
    with our_hydra():  # It explains an override that cannot be read.
        parsed = OverridesParser.create().parse_overrides(to_overrides(reading))
        values = OmegaConf.create({item.key_or_group.removeprefix("dataset."): item.value() for item in parsed})
        keys: Any = OmegaConf.to_container(values, resolve=True)
    config = composed(*(word for word in overrides if word.lstrip("+") not in reading), "model=external")
    opinions = list(instantiate(config["opinions"], "opinions.").values())
    if not (opinions and all(isinstance(opinion, HasVectors) for opinion in opinions)):
        raise SecondguessError(
            "Labelling learns from the lexical model, and with experiment=quick from an encoder too. Leave out "
            "the overrides that choose other features."
        )
    options = validated(Options, {"seed": config["seed"], "confidence": config["guarantee"]["confidence"], **own}, "")
    log = validated(Log, {"name": "file", "path": "", **keys}, "dataset.")  # It checks the values as an audit's are.
    return log, options, opinions


def _guess(table: InputTable, asked: Schema, specs: Specs) -> Schema:
    """Without the labels or the answers where the table has none. A column that the user named must be there."""
    asked = join(table, asked)
    model = asked.audited
    assert model
    others = [specs["text"], *(each.specs["prediction"] for each in asked.models.values())]
    taken = {column for spec in others for column in spec.matches(table.header)}
    if asked.label == "" or (not asked.label and {*specs["label"].matches(table.header)} <= taken):
        specs = {"text": specs["text"]}
    answered = model.prediction or model.scores or model.confidence or has_answers(table, model)
    ignored = model.prediction == "" and not model.scores
    found = guess(table, asked if answered and not ignored else asked.but(models={}), specs)
    if found.audited and not model.prediction:  # A column called `answer` may say whether a person accepted the label.
        alone = found.but(models={})
        if found.audited.prediction in Adviser(table, alone, alone).verdict_columns:
            return alone
    return found


def _records(table: InputTable) -> list[Row]:
    records = list(islice(table.rows, MAX_ROWS + 1))
    if len(records) > MAX_ROWS:
        raise SecondguessError(f"{table.name} has more than the limit of {MAX_ROWS:,} rows. Split it.")
    return records


def _train(path: str, schema: Schema, asked: Schema) -> Rows:
    """The labelled rows of another file, with the answers of those models that it has too."""
    specs = schema.specs(asked.but(label=None))
    specs = {"text": specs["text"], "label": specs["label"]}
    with opened(path, None, schema, specs, schema.dialect.for_other_files()) as found:
        table = WholeTable(found, list(found.header), _records(found))
        found.rows = iter(table.records)
        if table.sources:  # A finished file has all its labels in that column.
            specs["label"] = specs["label"]._replace(chosen="label")
        models = {name: model for name, model in schema.models.items() if _has_columns(found, model)}
        schema = adapt(found, schema.but(models=models, where=None, join=None), specs)
        rows, _ = replace(table, records=_records(found)).read(schema)
    if not rows.labelled.any():
        raise SecondguessError(f"{path} has no label to learn from. Check dataset.train.")
    return rows.take(rows.labelled)


def _has_columns(table: InputTable, model: ModelColumns) -> bool:
    has_scores = not model.scores or has_answers(table, ModelColumns(prediction="", scores=model.scores))
    return has_scores and all(spec.is_in(table.header) for spec in model.specs.values() if spec.chosen)


def _like(given: Answers, other: Answers | None, rows: int) -> Answers:
    """`other`, with the columns of numbers that `given` has. What it lacks is blank."""
    blank = {kind: np.full((rows, *values.shape[1:]), np.nan) for kind, values in given.numbers.items()}
    shared = other.numbers if other and other.classes == given.classes else {}
    answers = replace(given, answers=other.answers if other else [""] * rows)
    return answers.with_numbers({kind: shared.get(kind, values) for kind, values in blank.items()})


def _fingerprint(rows: Rows) -> dict[str, str]:
    """Of all that the rounds depend on, by its name in a message. The file's other columns may change."""
    logged = rows.logged
    numbers = [values.round(6).tolist() for values in logged.numbers.values()] if logged else []
    parts = {"texts": rows.texts, "line numbers": rows.columns["line"].tolist(), "labels": rows.labels}
    parts |= {"answers": logged.answers if logged else [], "confidences": numbers}
    return {name: digest(values) for name, values in parts.items()}


def _account(table: WholeTable, schema: Schema, rows: Rows, train: Rows) -> Iterator[str]:
    if table.sources:
        yield "This is a file that `label` finished. The labels whose source is 'model' were not read."
    if count := rows.labelled.sum():
        yield (
            f"The {count:,} labels in '{schema.label}' count as reviewed. If they are a model's answers, "
            "name that column with dataset.prediction=. If they are something else, add dataset.label=''."
        )
    if not schema.models:
        yield "It has no column of a model's answers. If there is one, dataset.prediction=NAME saves reviews."
    if len(train):
        yield f"dataset.train has {len(train):,} reviewed rows to learn from. The promise is not about them."
