"""The columns that a finished run reads from a new table."""

from secondguess.confidence.pipeline import Pipeline
from secondguess.data.answers import NEEDS_ANSWERS, TRUTH, AnswerColumns
from secondguess.data.files import columns
from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.table import InputTable
from secondguess.data.layout import Layout, RowReader
from secondguess.errors import SecondguessError
from secondguess.store.runs import Run


def run_layout(run: Run, pipeline: Pipeline, text: str | None = None, label: ColumnSpec | None = None) -> Layout:
    keys, classifying, answers = run.config["dataset"], bool(pipeline.labels), None
    if pipeline.classifier.needs_answers:  # Beside a live model, a column of answers may be another model's.
        answers = AnswerColumns(*(keys.get(key) for key in AnswerColumns._fields))
        answers = answers if "confidence" in run.metrics["audit"]["given"] else answers._replace(confidence="")
    obvious = _first(keys.get("text"), columns.TEXT if classifying else columns.SOURCE)
    return Layout(ColumnSpec("--text ", text, obvious), label, answers, classifying)


def label_column(run: Run, chosen: str | None = None, option: str = "--label ") -> ColumnSpec:
    names = (*columns.LABEL, *TRUTH) if run.manifest["task"] == "classification" else columns.TARGET
    obvious = tuple(name for name in names if name != columns.plain(str(run.config["dataset"].get("prediction"))))
    return ColumnSpec(option, chosen, _first(run.config["dataset"].get("label"), obvious), optional=True)


def run_reader(table: InputTable, layout: Layout) -> RowReader:
    if layout.answers and not layout.answers.found_in(table):
        raise SecondguessError(NEEDS_ANSWERS)
    return RowReader(table, layout)


def _first(name: object, others: tuple[str, ...]) -> tuple[str, ...]:
    """The name that the run was trained with outranks the obvious ones."""
    return (name, *others) if isinstance(name, str) and not ColumnSpec("", name, ()).position else others
