"""How a finished run reads a new table: by the options that it was made with, as far as they still apply."""

from dataclasses import replace

from secondguess.classifiers.external import External
from secondguess.confidence.pipeline import Pipeline
from secondguess.data.answers import NEEDS_ANSWERS, TRUTH, AnswerColumns
from secondguess.data.files import columns
from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.options import as_text, is_list, parse_mapping
from secondguess.data.files.streams import Dialect
from secondguess.data.files.table import InputTable
from secondguess.data.labels import label_key
from secondguess.data.layout import Layout, RowReader
from secondguess.data.naming import Naming
from secondguess.errors import SecondguessError
from secondguess.store.runs import Run


def run_layout(run: Run, pipeline: Pipeline, text: str | None = None, label: ColumnSpec | None = None) -> Layout:
    keys = {key: as_text(value) for key, value in run.config["dataset"].items()}
    classifying, answers = bool(pipeline.labels), None
    # Beside a live model, a column of answers may be another model's.
    if pipeline.classifier.needs_answers and (model := pipeline.classifier.offering(External)):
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
        classes=tuple(pipeline.labels),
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
