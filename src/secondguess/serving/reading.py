"""How a finished run reads a new table: by the options that it was made with, as far as they still apply."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike, fspath
from types import SimpleNamespace
from typing import Any

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.external import External
from secondguess.data import layout as layouts
from secondguess.data.answers import NEEDS_ANSWERS, TRUTH, AnswerColumns
from secondguess.data.layout import ROWS, Layout
from secondguess.data.naming import Naming
from secondguess.data.other_columns import notes_before_certifying
from secondguess.data.rows import Rows
from secondguess.data.user import SIMILAR, with_near_copy_groups
from secondguess.errors import SecondguessError
from secondguess.files import columns
from secondguess.files.columns import ColumnSpec
from secondguess.files.labels import label_key
from secondguess.files.options import as_text, is_list, parse_mapping
from secondguess.files.streams import Dialect
from secondguess.files.table import InputTable, truncate_list
from secondguess.messages import Message
from secondguess.serving.pipes import input_table
from secondguess.store.runs import Run


class RowReader(layouts.RowReader):
    @property
    def _group_name(self) -> str | None:
        return self.layout.group.obvious[0] if self.layout.group else None

    def grouped_batches(self) -> Iterator[Rows]:
        """The rows with their groups. Finding near copies takes all the texts at once."""
        batches = (rows for rows, _ in self.batches())
        if self._group_name != SIMILAR or self.group is not None:
            return batches
        whole = with_near_copy_groups({"": Rows.join(list(batches))})[""]
        return (whole.take(slice(start, start + ROWS)) for start in range(0, len(whole), ROWS))

    def notes_before_certifying(self) -> list[Message]:
        """Why the rows may not be independent. Call it before they are read.

        A warning bears on any verdict. A note proposes a group, and matters only if the rows are to certify.
        """
        if self._group_name is None:
            return [Message(text) for text in notes_before_certifying(self)]
        if self._group_name == SIMILAR or self.group is not None:
            return []
        text = (
            f"the run's rows came in groups, and this file has no column '{self._group_name}'. Its rows count as "
            "independent, so its verdicts, and any rates certified on it, may be too hopeful."
        )
        return [Message(text, "warning")]


class Reader:
    """Opens whatever a finished run is asked about."""

    def __init__(self, run: Run, classifier: Classifier) -> None:
        self._run, self._classifier = run, classifier

    def texts(self, texts: list[str]) -> Iterator[Rows]:
        """Bare texts, in batches."""
        return (Rows.unlabelled(texts[start : start + ROWS]) for start in range(0, len(texts), ROWS))

    @contextmanager
    def open(
        self,
        data: Any,
        labels: Any = None,
        *,
        labelled: bool = False,
        text: str | None = None,
        label: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        separator: str | None = None,
    ) -> Iterator[RowReader]:
        """`data` is a file's path, `-` for stdin, or a frame. Only if `labelled` are labels, groups and times read."""
        layout = run_layout(self._run, self._classifier, text, label_column(self._run, label) if labelled else None)
        if isinstance(data, str | PathLike) and labels is None:
            given = SimpleNamespace(file=fspath(data), format=format, encoding=encoding, separator=separator)
            with input_table(given, layout) as table:
                yield run_reader(table, layout)
        else:
            from secondguess.serving.frames import as_frame, as_table  # Prediction does without pandas.

            table, spec = as_table(as_frame(data, labels)), layout.text
            if not (spec.chosen or spec.path_in(table.header) or len(spec.matches(table.header)) == 1):
                raise SecondguessError(
                    f"Cannot tell which of the columns {truncate_list(map(repr, table.header), 30)} holds the texts. "
                    "Call it 'text', or pass that column alone."
                )
            yield run_reader(table, layout)


def run_layout(run: Run, classifier: Classifier, text: str | None = None, label: ColumnSpec | None = None) -> Layout:
    keys = {key: as_text(value) for key, value in run.config["dataset"].items()}
    classifying, answers = bool(classifier.labels), None
    # Beside a live model, a column of answers may be another model's.
    if classifier.needs_answers and (model := classifier.offering(External)):
        answers = AnswerColumns(
            keys["prediction"], keys["confidence"], keys["scores"], keys.get("scale"), model.audited
        )
        answers = answers if "confidence" in model.audited.scales else answers._replace(confidence="")
    trained = keys.get("text")
    several = trained if is_list(str(trained)) else None
    layout = Layout(
        ColumnSpec("--text ", text or several, _first(trained, columns.TEXT if classifying else columns.SOURCE)),
        label,
        answers,
        classifying,
        dialect=Dialect(keys.get("encoding"), keys.get("separator"), form="--{} "),
        where=parse_mapping(keys.get("where"), "where"),
        naming=Naming.of(keys.get("rename"), bool(keys.get("extract"))),
        classes=tuple(classifier.labels),
    ).for_other_files()
    if label is None:
        return layout
    group = ColumnSpec("", None, (keys["group"],), optional=True) if keys.get("group") else None
    return replace(layout, group=group, time=ColumnSpec("", None, (keys.get("time") or "",), optional=True))


def label_column(run: Run, chosen: str | None = None, option: str = "--label ") -> ColumnSpec:
    names = (*columns.LABEL, *TRUTH) if run.manifest["task"] == "classification" else columns.TARGET
    obvious = tuple(name for name in names if name != columns.plain(str(run.config["dataset"].get("prediction"))))
    return ColumnSpec(option, chosen, _first(run.config["dataset"].get("label"), obvious), optional=True)


def run_reader(table: InputTable, layout: Layout) -> RowReader:
    """A table that `predict` wrote has our confidence under the name that the model's own had."""
    if layout.answers and {"prediction", "confidence", "suggestion"} <= set(table.header):
        layout = replace(layout, answers=_as_renamed(layout.answers, table.header))
    if layout.answers and not layout.answers.found_in(table):
        raise SecondguessError(NEEDS_ANSWERS)
    for names in table.class_names.values():  # A run that learnt Hugging Face's classes by their numbers keeps them.
        if set(layout.classes) <= {str(number) for number in range(-1, len(names))} - set(names):
            layout = replace(layout, naming=Naming({label_key(name): str(n) for n, name in enumerate(names)}))
    if len(layout.text_parts) > 1 and table.header == ["text"]:  # Bare texts are taken as joined already.
        layout = replace(layout, text=layout.text._replace(chosen="text"))
    return RowReader(table, layout)


def _as_renamed(answers: AnswerColumns, header: list[str]) -> AnswerColumns:
    """The model's columns in `predict`'s output, where a name that clashed with a result's begins with `input_`."""
    theirs = [name.removeprefix("input_") if name not in ("prediction", "confidence") else "" for name in header]
    found = [[header[index] for index in spec.matches(theirs)] for spec in answers.column_specs()]
    return answers._replace(prediction=[*found[0], "prediction"][0], confidence=[*found[1], ""][0])


def _first(name: object, others: tuple[str, ...]) -> tuple[str, ...]:
    """The name that the run was trained with outranks the obvious ones."""
    return (name, *others) if isinstance(name, str) and not ColumnSpec("", name, ()).position else others
