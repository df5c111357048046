"""A table's rows as a run needs them, a batch at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from secondguess.classifiers.external import External
from secondguess.confidence.pipeline import Assessment, Pipeline
from secondguess.data.answers import TRUTH, AnswerColumns, Answers, gather
from secondguess.data.files import columns
from secondguess.data.files.columns import ColumnSpec
from secondguess.data.files.table import InputTable, Row
from secondguess.store.runs import Run

ROWS, CHARACTERS = 4096, 2_000_000  # in one batch


class Batch(NamedTuple):
    texts: list[str]
    rows: list[Row]
    answers: Answers | None = None  # of an audited model

    def assess(self, pipeline: Pipeline) -> tuple[Assessment, list[str]]:
        """With the answers to show: an audited model's stay as it gave them."""
        if not isinstance(main := pipeline.classifier.main, External):
            assessment = pipeline.assess(self.texts)
            return assessment, assessment.outputs.answers
        given = self.answers or main.ask(self.texts)
        return pipeline.assess(self.texts, main.read(given)), given.answers


def text_column(run: Run, chosen: str | None = None, option: str = "--text ") -> ColumnSpec:
    obvious = columns.TEXT if run.manifest["task"] == "classification" else columns.SOURCE
    return ColumnSpec(option, chosen, _first(run.config["dataset"].get("text"), obvious))


def label_column(run: Run, chosen: str | None = None, option: str = "--label ") -> ColumnSpec:
    names = (*columns.LABEL, *TRUTH) if run.manifest["task"] == "classification" else columns.TARGET
    obvious = tuple(name for name in names if name != columns.plain(str(run.config["dataset"].get("prediction"))))
    return ColumnSpec(option, chosen, _first(run.config["dataset"].get("label"), obvious), optional=True)


def _first(name: object, others: tuple[str, ...]) -> tuple[str, ...]:
    """The name that the run was trained with outranks the obvious ones."""
    return (name, *others) if isinstance(name, str) and not ColumnSpec("", name, ()).position else others


def batches(run: Run, pipeline: Pipeline, table: InputTable, taken: list[int]) -> Iterator[Batch]:
    """`taken` are the column of the texts, and that of any labels."""
    main, read = pipeline.classifier.main, None
    if isinstance(main, External) and not main.live:  # Beside a live model, a column of answers may be another's.
        logged = AnswerColumns(*(run.config["dataset"].get(key) for key in AnswerColumns._fields))
        logged = logged if "confidence" in main.scales else logged._replace(confidence="")
        if not logged.found_in(table):
            main.ask([])  # It refuses, before anything has been written.
        read = logged.reader(table, taken)

    def stream() -> Iterator[Batch]:
        texts, rows, characters = list[str](), list[Row](), 0
        for row in table.rows:
            texts.append(table.text(row, taken[0]))
            rows.append(row)
            characters += len(texts[-1])
            if len(texts) == ROWS or characters > CHARACTERS:
                yield Batch(texts, rows, gather([*map(read, rows)]) if read else None)
                texts, rows, characters = [], [], 0
        if texts:
            yield Batch(texts, rows, gather([*map(read, rows)]) if read else None)

    return stream()
