"""The file that is being labelled: its rows, its own columns, and the classifiers that the config names for it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from secondguess.classifiers.external import External
from secondguess.classifiers.outputs import Outputs
from secondguess.data.copies import duplicate_key
from secondguess.data.layout import Layout, RowReader
from secondguess.data.logs import Log
from secondguess.data.naming import Naming
from secondguess.data.rows import Rows
from secondguess.data.user import MAX_CLASSES, MAX_ROWS
from secondguess.errors import SecondguessError
from secondguess.experiment.compose import composed
from secondguess.experiment.instantiate import instantiate, validated
from secondguess.experiment.overrides import for_audit
from secondguess.files.labels import label_key
from secondguess.files.table import InputTable
from secondguess.guarantee.checks import errors_stop_dead
from secondguess.labelling.views import HasVectors, cached_views
from secondguess.serving.frames import opened
from secondguess.store.component import Natural, Settings, Share
from secondguess.store.files import digest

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
    naming: Naming
    options: Options
    model: External
    opinions: list[HasVectors]
    notes: list[str]  # on how it was read

    @classmethod
    def read(cls, data: Any, overrides: Sequence[str]) -> Self:
        """`data` is a file's path or a data frame."""
        config = composed(*for_audit(["dataset=file", "dataset.path=unread", *overrides]))
        dataset, model = (instantiate(config[key], f"{key}.") for key in ("dataset", "model"))
        opinions = list(instantiate(config["opinions"], "opinions.").values())
        usable = opinions and all(isinstance(opinion, HasVectors) for opinion in opinions)
        if not (usable and isinstance(dataset, Log) and isinstance(model, External)):
            raise SecondguessError(
                "Labelling learns from the lexical model, and with experiment=quick from an encoder too. Leave out "
                "the overrides that choose another dataset, model or features."
            )
        if unused := [key for key in ("train", "test") if getattr(dataset, key)]:
            raise SecondguessError(f"Labelling reads one file. Add the rows of dataset.{unused[0]} to it.")
        options = validated(Options, {"seed": config["seed"], "confidence": config["guarantee"]["confidence"]}, "")
        layout = dataset.layout("classification")
        layout = replace(layout, label=layout.label and layout.label._replace(optional=True), group=None, time=None)
        with opened(data, None, layout) as table:
            header, reader = [*table.header], RowReader(table, _fitted(layout, table))
            batches, cells = [], list[Sequence[Any]]()
            for batch, records in reader.batches():
                batches.append(batch)
                cells += [record.cells[: len(header)] for record in records]
                if len(cells) > MAX_ROWS:
                    raise SecondguessError(f"{table.name} has more than the limit of {MAX_ROWS:,} rows. Split it.")
        if not any((rows := Rows.join(batches)).texts):
            raise SecondguessError(f"{table.name} has no row with a text.")
        if reader.logged and rows.logged:
            scales = rows.logged.find_scales(model.scale, rows.logged.answers)
            reader.logged.check(rows.logged, scales, np.ones(len(rows), bool), rows.columns["line"])
        notes = [*_account(reader, rows), *table.notes]
        sources = [row[header.index("source")] for row in cells] if "source" in header else []
        if "model" in sources and all(one in ("model", "reviewed") for one in sources):
            notes.append("This is a file that `label` finished. Only the labels whose source is 'reviewed' were read.")
            rows = replace(rows, labels=[one * (by != "model") for one, by in zip(rows.labels, sources, strict=True)])
        return cls(table.name, rows, header, cells, reader.label, layout.naming, options, model, opinions, notes)

    @cached_property
    def lines(self) -> list[int]:
        return self.rows.columns["line"].tolist()

    @property
    def fingerprint(self) -> dict[str, str]:
        """Of all that the rounds depend on, by its name in a message. The file's other columns may change."""
        logged = self.rows.logged
        numbers = [one.round(6).tolist() for one in logged.numbers.values()] if logged else []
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
        model = self.model.for_labels(classes)
        model.fit_rows(self.rows)
        return model.classify_rows(self.rows)

    def copied_labels(self) -> list[str]:
        """A warning, if the labels that came with the file look copied from its answers."""
        given = self.rows.labelled
        if not self.rows.logged or given.sum() < 50:
            return []
        logged = self.logged(self.classes(self.rows.labels))
        wrong = np.array([label_key(a) != label_key(b) for a, b in zip(logged.answers, self.rows.labels, strict=True)])
        rated = given & ~np.isnan(logged.posterior)
        if wrong[given].mean() > 0.01 and errors_stop_dead(logged.posterior[rated], 1.0 * wrong[rated])[0] > 0.01:
            return []
        return [
            f"Warning: the labels that came with {self.name} look copied from its answers, at least from the confident "
            "ones. They count as reviewed, so the promise does not cover their errors. Empty those that nobody "
            "checked, and start again in a new folder."
        ]


def _fitted(layout: Layout, table: InputTable) -> Layout:
    """Without the labels or the answers where the table has none. A column that the user named must be there."""
    label, answers = layout.label, layout.answers
    assert label and answers
    taken = [index for spec in (layout.text, answers.column_specs()[0]) for index in spec.matches(table.header)]
    unlabelled = label.chosen == "" or (not label.chosen and {*label.matches(table.header)} <= {*taken})
    answered = answers.prediction or answers.scores or answers.confidence or answers.found_in(table)
    ignored = answers.prediction == "" and not answers.scores
    return replace(layout, label=None if unlabelled else label, answers=answers if answered and not ignored else None)


def _account(reader: RowReader, rows: Rows) -> list[str]:
    table = reader.table
    texts = " and ".join(f"'{table.header[index]}'" for index in reader.texts)
    notes = [f"{table.name}: {len(rows):,} rows, whose texts are in {texts}."]
    if count := rows.labelled.sum():
        assert reader.label is not None
        notes.append(
            f"The {count:,} labels in '{table.header[reader.label]}' count as reviewed. If they are a model's answers, "
            "name that column with dataset.prediction=. If they are something else, add dataset.label=''."
        )
    if reader.logged:
        return [*notes, reader.logged.account()]
    return [*notes, "It has no column of a model's answers. If there is one, dataset.prediction=NAME saves reviews."]
