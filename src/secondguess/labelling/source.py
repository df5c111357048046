"""The file that is being labelled: its rows, its own columns, and the classifiers that the config names for it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from secondguess.classifiers.external import External
from secondguess.classifiers.outputs import Outputs
from secondguess.data.copies import duplicate_key
from secondguess.data.logs import Log
from secondguess.data.reader import RowReader
from secondguess.data.rows import Rows
from secondguess.data.user import MAX_CLASSES, MAX_ROWS
from secondguess.errors import SecondguessError
from secondguess.experiment.compose import composed, our_hydra
from secondguess.experiment.instantiate import instantiate, validated
from secondguess.experiment.overrides import to_overrides
from secondguess.files.advice import columns_taken
from secondguess.files.guessing import guess, has_answers, with_scales
from secondguess.files.labels import label_key
from secondguess.files.naming import Naming
from secondguess.files.options import refuse_unused
from secondguess.files.schema import AUDITED, Schema, Specs
from secondguess.files.table import InputTable
from secondguess.guarantee.checks import errors_stop_dead
from secondguess.labelling.views import HasVectors, cached_views
from secondguess.messages import Message
from secondguess.serving.frames import opened
from secondguess.store.component import Natural, Settings, Share
from secondguess.store.files import digest

SETTINGS = (
    r"dataset\.(text|label|where|rename|encoding|separator|prediction|confidence|scores|scale|extract)"
    r"|seed|guarantee\.confidence|experiment|features|opinions(\..+)?|tokens\.(keep|fold_apostrophes)"
)
UNSURE = "?"  # the label of a row that cannot be labelled
FEWEST_ANSWERS, LONGEST_NAME = 3, 80  # for an answer to count as a class before a reviewer has used it


class Options(Settings):
    seed: Natural
    confidence: Share  # the assurance, unless one is given


@dataclass(frozen=True)
class Source:
    name: str
    rows: Rows
    header: list[str]
    cells: list[Sequence[Any]]  # [N], under `header`
    label_column: int | None
    schema: Schema
    options: Options
    opinions: list[HasVectors]
    notes: list[Message]  # on how it was read

    @classmethod
    def read(cls, data: Any, overrides: Sequence[str]) -> Self:
        """`data` is a file's path or a data frame."""
        asked, options, opinions = _settings(overrides)
        specs = asked.specs()
        specs = {"text": specs["text"], "label": specs["label"]._replace(optional=True)}
        with opened(data, None, asked, specs, asked.dialect) as table:
            header = list(table.header)
            reader = RowReader(table, _guess(table, asked, specs))
            batches: list[Rows] = []
            cells: list[Sequence[Any]] = []
            for batch, records in reader.batches():
                batches.append(batch)
                cells += [record.cells[: len(header)] for record in records]
                if len(cells) > MAX_ROWS:
                    raise SecondguessError(f"{table.name} has more than the limit of {MAX_ROWS:,} rows. Split it.")
        rows = Rows.join(batches)
        if not any(rows.texts):
            raise SecondguessError(f"{table.name} has no row with a text.")
        schema = reader.schema
        reader.scaled(rows)  # It refuses numbers on another scale than dataset.scale, and notes stray ones.
        notes = [*columns_taken(table, schema), *map(Message, (*_account(schema, rows), *table.notes))]
        sources = [row[header.index("source")] for row in cells] if "source" in header else []
        if "model" in sources and all(source in ("model", "reviewed") for source in sources):
            finished = "This is a file that `label` finished. Only the labels whose source is 'reviewed' were read."
            notes.append(Message(finished))
            pairs = zip(rows.labels, sources, strict=True)
            rows = replace(rows, labels=[label if source == "reviewed" else "" for label, source in pairs])
        return cls(
            name=table.name,
            rows=rows,
            header=header,
            cells=cells,
            label_column=reader.label,
            schema=schema,
            options=options,
            opinions=opinions,
            notes=notes,
        )

    @cached_property
    def naming(self) -> Naming:
        return self.schema.naming

    @cached_property
    def lines(self) -> list[int]:
        return self.rows.columns["line"].tolist()

    @property
    def fingerprint(self) -> dict[str, str]:
        """Of all that the rounds depend on, by its name in a message. The file's other columns may change."""
        logged = self.rows.logged
        numbers = [values.round(6).tolist() for values in logged.numbers.values()] if logged else []
        parts = {"texts": self.rows.texts, "line numbers": self.lines, "labels": self.rows.labels}
        parts |= {"answers": logged.answers if logged else [], "confidences": numbers}
        return {name: digest(values) for name, values in parts.items()}

    @cached_property
    def text_index(self) -> np.ndarray:
        """[N], the same for the copies of a text."""
        seen: dict[str, int] = {}
        return np.array([seen.setdefault(duplicate_key(text), len(seen)) for text in self.rows.texts])

    @cached_property
    def views(self) -> list[np.ndarray]:
        firsts = np.unique(self.text_index, return_index=True)[1]
        return cached_views(self.opinions, [self.rows.texts[row] for row in firsts])

    def renamed(self, label: str) -> str:
        """A reviewer may use the old names of `dataset.rename`, or the new ones."""
        return label if label in self.naming.renames.values() else self.naming.renamed(label)

    def classes(self, labels: Sequence[str]) -> list[str]:
        """Those among `labels`, and the answers that are frequent enough to be classes too."""
        names = [name for name, _ in Counter(labels).most_common() if name not in ("", UNSURE)]
        known = {label_key(name): name for name in names}
        if self.rows.logged:
            answers = self.logged(names[:MAX_CLASSES]).answers
            for answer, count in Counter(answers).most_common():
                if count >= FEWEST_ANSWERS and answer not in ("", UNSURE) and len(answer) <= LONGEST_NAME:
                    known.setdefault(label_key(answer), answer)
        return sorted(list(known.values())[:MAX_CLASSES])

    def logged(self, classes: list[str]) -> Outputs:
        """The file's answers, spelt as `classes` are."""
        given = with_scales(self.schema, AUDITED, self.rows.answers[AUDITED], classes, np.ones(len(self.rows), bool))
        rows = replace(self.rows, answers={AUDITED: given})
        model = External.model_validate(self.schema.model_dump(include={"rename", "extract"})).for_labels(classes)
        model.fit_rows(rows)
        return model.classify_rows(rows)

    def copied_labels(self) -> list[Message]:
        """A warning, if the labels that came with the file look copied from its answers."""
        given = self.rows.labelled
        if not self.rows.logged or given.sum() < 50:
            return []
        logged = self.logged(self.classes(self.rows.labels))
        wrong = np.array([label_key(a) != label_key(b) for a, b in zip(logged.answers, self.rows.labels, strict=True)])
        rated = given & ~np.isnan(logged.posterior)
        if wrong[given].mean() > 0.01 and errors_stop_dead(logged.posterior[rated], 1.0 * wrong[rated])[0] > 0.01:
            return []
        text = (
            f"the labels that came with {self.name} look copied from its answers, at least from the confident ones. "
            "They count as reviewed, so the promise does not cover their errors. Empty those that nobody checked, and "
            "start again in a new folder."
        )
        return [Message(text, "warning")]


def _settings(overrides: Sequence[str]) -> tuple[Schema, Options, list[HasVectors]]:
    """The `dataset` keys say how to read the file. The others choose the second opinions, which need a config."""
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
    options = validated(Options, {"seed": config["seed"], "confidence": config["guarantee"]["confidence"]}, "")
    log = validated(Log, {"name": "file", "path": "", **keys}, "dataset.")  # It checks the values as an audit's are.
    return log.asked("classification"), options, opinions


def _guess(table: InputTable, asked: Schema, specs: Specs) -> Schema:
    """Without the labels or the answers where the table has none. A column that the user named must be there."""
    model = asked.models[AUDITED]
    taken = {*specs["text"].matches(table.header), *model.specs["prediction"].matches(table.header)}
    if asked.label == "" or (not asked.label and {*specs["label"].matches(table.header)} <= taken):
        specs = {"text": specs["text"]}
    answered = model.prediction or model.scores or model.confidence or has_answers(table, model)
    ignored = model.prediction == "" and not model.scores
    return guess(table, asked if answered and not ignored else asked.but(models={}), specs)


def _account(schema: Schema, rows: Rows) -> Iterator[str]:
    if count := rows.labelled.sum():
        yield (
            f"The {count:,} labels in '{schema.label}' count as reviewed. If they are a model's answers, "
            "name that column with dataset.prediction=. If they are something else, add dataset.label=''."
        )
    if not schema.models:
        yield "It has no column of a model's answers. If there is one, dataset.prediction=NAME saves reviews."
