"""How a finished run reads a new table: by the schema that it saved."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os import PathLike, fspath
from typing import Any

from secondguess.classifiers.base import Classifier
from secondguess.data.reader import ROWS, RowReader
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.files import selecting
from secondguess.files.answers import NEEDS_ANSWERS
from secondguess.files.columns import ColumnSpec
from secondguess.files.guessing import adapt, has_answers
from secondguess.files.options import as_text, quoted_names
from secondguess.files.schema import ModelColumns, Schema, Specs
from secondguess.files.streams import Dialect
from secondguess.files.table import InputTable
from secondguess.serving.pipes import input_table
from secondguess.store.migrate import schemas
from secondguess.store.runs import Run

__all__ = ["Reader", "RowReader"]
FLAG = "--{} "  # how a message spells an option here


class Reader:
    """Opens whatever a finished run is asked about."""

    def __init__(self, run: Run, classifier: Classifier) -> None:
        with run.reading():
            saved = schemas.schema(run.folder / "model", run.config["dataset"], run.manifest["task"])
            self.schema = Schema.model_validate(saved).but(by_time=False)
        if not classifier.needs_answers:  # Beside a live model, a column of answers may be another model's.
            self.schema = self.schema.but(models={})
        self._classes = set(classifier.labels)

    def texts(self, texts: list[str]) -> Iterator[Rows]:
        """Bare texts, in batches."""
        starts = range(0, len(texts), ROWS)
        return (Rows.unlabelled(texts[start : start + ROWS], self.schema.fold_digits) for start in starts)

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
        join: str | PathLike[str] | None = None,
    ) -> Iterator[RowReader]:
        """`data` is a file's path, `-` for stdin, or a frame. Only if `labelled` are labels, groups and times read."""
        specs = self.schema.specs(Schema(text=text, label=label), FLAG)
        specs["label"] = specs["label"]._replace(optional=True)
        if not labelled:
            specs = {"text": specs["text"]}
        opened: AbstractContextManager[InputTable]
        if isinstance(data, str | PathLike) and labels is None:
            opened = input_table(fspath(data), self.schema, specs, self._dialect(encoding, separator), format)
        else:
            opened = nullcontext(_frame_table(data, labels, specs["text"]))
        with opened as table:
            schema = selecting.join(table, self.schema.but(join=fspath(join))) if join else self.schema
            yield RowReader(table, self._schema_for(table, schema, specs), every_row=not labelled)

    def _dialect(self, encoding: str | None, separator: str | None) -> Dialect:
        """The flags replace the run's values, which serve only where they fit."""
        given = {"encoding": encoding, "separator": separator}
        inherited = tuple(key for key, value in given.items() if not value)
        return Dialect(encoding or self.schema.encoding, separator or self.schema.separator, inherited, form=FLAG)

    def _schema_for(self, table: InputTable, schema: Schema, specs: Specs) -> Schema:
        if {"prediction", "confidence", "suggestion"} <= set(table.header):
            alone = len(schema.models) == 1
            models = {name: _in_result(model, table.header, alone) for name, model in schema.models.items()}
            schema = schema.but(models=models)
        if not all(has_answers(table, model) for model in schema.models.values()):
            raise SecondguessError(_lacking_answers(table, schema))
        for names in table.class_names.values():  # A run that learnt Hugging Face's classes by number keeps them so.
            if self._classes <= {str(number) for number in range(-1, len(names))} - set(names):
                schema = schema.but(rename=as_text({name: number for number, name in enumerate(names)}))
        if len(specs["text"].parts()) > 1 and table.header == ["text"]:  # Bare texts are taken as joined already.
            specs = specs | {"text": specs["text"]._replace(chosen="text")}
        return adapt(table, schema, specs)


def _lacking_answers(table: InputTable, schema: Schema) -> str:
    sentences = [NEEDS_ANSWERS]
    lacking = [model.prediction for model in schema.models.values() if not has_answers(table, model)]
    if any(lacking):
        sentences.append(f"{table.name} lacks {quoted_names(filter(None, lacking))}.")
    if schema.join_on and not table.joined:
        sentences.append("If they are in a second file, add --join FILE.")
    return " ".join(sentences)


def _frame_table(data: Any, labels: Any, text: ColumnSpec) -> InputTable:
    from secondguess.serving.frames import as_frame, as_table  # Prediction does without pandas.

    table = as_table(as_frame(data, labels))
    if not (text.chosen or text.path_in(table.header) or len(text.matches(table.header)) == 1):
        raise SecondguessError(
            f"Cannot tell which of the columns {quoted_names(table.header, 30)} holds the texts. "
            "Call it 'text', or pass that column alone."
        )
    return table


def _in_result(model: ModelColumns, header: list[str], alone: bool) -> ModelColumns:
    """The model's columns in what `predict` wrote, where a name that clashed with a result's begins with `input_`."""
    theirs = [name.removeprefix("input_") if name not in ("prediction", "confidence") else "" for name in header]
    names = {"prediction": "prediction" if alone else model.prediction, "confidence": ""}  # Ours is its answer too.
    for role, spec in model.specs.items():
        if indices := spec.matches(theirs):
            names[role] = header[indices[0]]
    return model.model_copy(update=names)
