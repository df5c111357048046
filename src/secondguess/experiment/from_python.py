"""`fit` and `audit`: an ordinary run on a notebook's table. The cache keeps a copy, so that it can be repeated."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from secondguess.classifiers.live import ask
from secondguess.data.reader import RowReader
from secondguess.data.user import IN_MEMORY
from secondguess.errors import SecondguessError
from secondguess.experiment.compose import composed
from secondguess.experiment.instantiate import instantiate
from secondguess.experiment.launch import launch
from secondguess.experiment.overrides import for_audit, quote, to_overrides
from secondguess.files.columns import columns_named, distinct_names
from secondguess.files.guessing import adapt, guess
from secondguess.files.labels import usual_spellings
from secondguess.files.options import as_text
from secondguess.files.schema import Schema
from secondguess.files.table import InputTable, Row
from secondguess.files.writing import write_json_lines
from secondguess.serving.frames import NAME, as_frame, as_table, opened
from secondguess.store.cache import Cache
from secondguess.store.runs import Run


def run_on(
    data: Any,
    labels: Any,
    output: str | PathLike[str] | None,
    overrides: Sequence[str] | None,
    auditing: bool = False,
    classifier: Any = None,
) -> Run:
    given = [overrides] if isinstance(overrides, str) else list(overrides or ())
    tables: dict[str, InputTable] = {}
    if classifier is not None:
        tables, settings = _with_answers(data, labels, given, classifier)
    elif isinstance(data, str | PathLike) and labels is None:
        settings = {"path": fspath(data)}
    else:
        tables, settings = {"path": as_table(as_frame(data, labels))}, {}
    if auditing and tables:
        given = [*_class_numbers(tables["path"]), *given]
    finished: list[Run] = []
    with ExitStack() as stack:
        settings |= {key: str(stack.enter_context(_in_memory(table))) for key, table in tables.items()}
        words = ["dataset=file", *to_overrides(given)]
        words += [f"dataset.{key}={quote(value)}" for key, value in settings.items()]
        if tables:
            words.append(f"+dataset.title={quote(NAME)}")
        if output:
            words.append(f"hydra.run.dir={quote(fspath(Path(output).expanduser()))}")
        launch(for_audit(words) if auditing else words, False, None, (), finished.append)
    return finished[-1]


@contextmanager
def _in_memory(table: InputTable) -> Iterator[Path]:
    """The path of the table's copy in the cache. Within the block, a run on that path reads the table itself."""
    header, rows = distinct_names(table.header, ()), list(table.rows)
    content = io.StringIO()
    write_json_lines(content, header, [[row.cells for row in rows]])
    encoded = content.getvalue().encode()
    entry = Cache.default().entry("frames", hashlib.sha256(encoded).hexdigest()[:32])
    path = entry.ensure(lambda workspace: (workspace / "data.jsonl").write_bytes(encoded)) / "data.jsonl"
    IN_MEMORY[path] = lambda: InputTable(NAME, header, iter(rows))
    try:
        yield path
    finally:
        IN_MEMORY.pop(path, None)


def _class_numbers(table: InputTable) -> list[str]:
    """A model that was trained on a Hugging Face dataset may answer with the numbers of its classes."""
    names = next(iter(table.class_names.values()), [])
    numbered = {number: name for number, name in enumerate(names) if str(number) not in names}
    return [f"dataset.rename={quote(as_text(numbered))}"] if numbered else []


def _with_answers(
    data: Any, labels: Any, overrides: list[str], classifier: Any
) -> tuple[dict[str, InputTable], dict[str, str]]:
    """The model's answers are written down like a log's, so the run can be repeated without the model.

    Returns the logs, and the columns to read in them, both by their `dataset` keys.
    """
    config = composed(*for_audit(["dataset=file", "dataset.path=unread", *overrides]))
    source = instantiate(config["dataset"], "dataset.")
    asked = source.asked("classification").but(models={})
    specs = source.asked("classification").specs()
    with opened(data, labels, asked, specs, asked.dialect) as table:
        schema = guess(table, asked, specs)
        header, labelled, others = _cells(table, schema)
    texts = header[: len(columns_named(schema.text, table.header))]
    classes = sorted({*usual_spellings(Counter(label for _, label, _ in labelled)).values()})
    count = min(len(others), len(labelled), max(500, len(labelled) // 10))
    rows = labelled + Random(0).sample(others, count)  # These show whether the labelled rows are a random sample.
    logs = {"path": replace(_log(header, rows, classifier, classes), class_names=table.class_names)}
    if source.test:
        specs = schema.specs(asked)
        with opened(source.test, None, schema, specs, schema.dialect.for_other_files()) as table:
            names, labelled, _ = _cells(table, adapt(table, schema, specs))
        renamed = len(texts) + 1  # The texts and the label take the first table's names.
        logs["test"] = _log([*header[:renamed], *names[renamed:]], labelled, classifier, classes)
    text = as_text(texts) if len(texts) > 1 else texts[0]
    settings = {"text": text, "label": header[len(texts)], "prediction": "prediction", "join": ""}
    if logs["path"].header[-1].startswith("score:"):
        settings["scores"] = "score:"
    return logs, settings


Read = tuple[str, str, list[Any]]  # a row's text, its label, and its cells


def _cells(table: InputTable, schema: Schema) -> tuple[list[str], list[Read], list[Read]]:
    """The columns that the schema reads, the labelled rows, and the other rows that have a text."""
    names = (schema.text, schema.label, schema.group, schema.time, *schema.conditions)
    kept = list(dict.fromkeys(index for name in names for index in columns_named(name, table.header)))
    reader = RowReader(table, schema, needs_labels=True)
    reader.survey(ids=False)
    read = [
        (text, label, [record.cells[index] for index in kept])
        for rows, records in reader.batches()
        for text, label, record in zip(rows.texts, rows.labels, records, strict=True)
    ]
    labelled = [row for row in read if row[1]]
    if not labelled:
        raise SecondguessError(f"There is no row with both a text and a label in {table.name}.")
    return [table.header[index] for index in kept], labelled, [row for row in read if not row[1]]


def _log(header: list[str], rows: list[Read], classifier: Any, classes: list[str]) -> InputTable:
    given = ask(classifier, [text for text, _, _ in rows], classes)
    numbers = np.column_stack([np.empty((len(rows), 0)), *given.numbers.values()]).tolist()
    names = [f"score:{name}" for name in given.classes] if given.confidence is None else ["confidence"]
    cells = ([*own, answer, *row] for (_, _, own), answer, row in zip(rows, given.answers, numbers, strict=True))
    records = (Row(f"row {number}", row, number) for number, row in enumerate(cells, 1))
    return InputTable(NAME, [*header, "prediction", *names], records)
