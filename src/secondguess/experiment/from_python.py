"""`fit` and `audit`: a notebook's data becomes a file in the cache, and the rest is an ordinary run."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from secondguess.classifiers.live import ask
from secondguess.data.layout import RowReader
from secondguess.errors import SecondguessError
from secondguess.experiment.compose import composed
from secondguess.experiment.instantiate import instantiate
from secondguess.experiment.launch import launch
from secondguess.experiment.overrides import for_audit, quote, to_overrides
from secondguess.files.columns import distinct_names
from secondguess.files.labels import usual_spellings
from secondguess.files.options import as_text
from secondguess.files.table import InputTable
from secondguess.files.writing import write_json_lines
from secondguess.serving.frames import NAME, as_frame, as_table, opened
from secondguess.store.cache import Cache
from secondguess.store.runs import Run

_TITLE = f"+dataset.title={quote(NAME)}"


def run_on(
    data: Any,
    labels: Any,
    output: str | PathLike[str] | None,
    overrides: Sequence[str] | None,
    auditing: bool = False,
    classifier: Any = None,
) -> Run:
    given = [overrides] if isinstance(overrides, str) else list(overrides or ())
    if classifier is not None:
        first, source = _with_answers(data, labels, given, classifier)
        given = [*first, *given]
    elif isinstance(data, str | PathLike) and labels is None:
        source = [f"dataset.path={quote(fspath(data))}"]
    else:
        table = as_table(as_frame(data, labels))
        source = [_stored("path", distinct_names(table.header, ()), (row.cells for row in table.rows)), _TITLE]
        given = [*_class_numbers(table), *given] if auditing else given
    words = ["dataset=file", *to_overrides(given), *source]
    words += [f"hydra.run.dir={quote(fspath(Path(output).expanduser()))}"] if output else []
    finished: list[Run] = []
    launch(for_audit(words) if auditing else words, False, None, (), finished.append)
    return finished[-1]


def _with_answers(data: Any, labels: Any, overrides: list[str], classifier: Any) -> tuple[list[str], list[str]]:
    """The model's answers are written down like a log's, so the run can be repeated without the model.

    Returns the overrides that go before the user's, and those that go after.
    """
    source = instantiate(
        composed(*for_audit(["dataset=file", "dataset.path=unread", *overrides]))["dataset"], "dataset."
    )
    layout, found, header = replace(source.layout("classification"), answers=None), [], list[str]()
    for key, given in (("path", (data, labels)), *([("test", (source.test, None))] if source.test else [])):
        layout = layout.for_other_files() if header else layout
        with opened(*given, layout) as table:
            reader = RowReader(table, layout)
            read = [
                (text, label, record.cells)
                for rows, records in reader.batches()
                for text, label, record in zip(rows.texts, rows.labels, records, strict=True)
                if text
            ]
        if not (labelled := [row for row in read if row[1]]):
            raise SecondguessError(f"There is no row with both a text and a label in {table.name}.")
        kept = [*reader.taken, *(index for index in (reader.group, reader.time) if index is not None)]
        kept += [index for spec in layout.filters for index in spec.matches(table.header) if index not in kept]
        if not header:  # A test file's columns take the first file's names.
            header, renames = [table.header[index] for index in kept], _class_numbers(table)
            names = {"text": source.text if len(reader.texts) > 1 else header[0], "label": header[len(reader.texts)]}
            classes = sorted({*usual_spellings(Counter(label for _, label, _ in labelled)).values()})
        others = [row for row in read if not row[1] and key == "path"]  # They show if the labels are a random sample.
        count = min(len(others), len(labelled), max(500, len(labelled) // 10))
        asked = labelled + Random(0).sample(others, count)
        answers = ask(classifier, [text for text, _, _ in asked], classes)
        numbers = np.column_stack([np.empty((len(asked), 0)), *answers.numbers.values()]).tolist()
        numbered = [f"score:{name}" for name in answers.classes] if answers.confidence is None else ["confidence"]
        cells = ([record[index] for index in kept[: len(header)]] for *_, record in asked)
        rows = ([*own, answer, *row] for own, answer, row in zip(cells, answers.answers, numbers, strict=True))
        found.append(_stored(key, [*header[: len(kept)], "prediction", *numbered], rows))
    names |= {"prediction": "prediction", "scores": answers.classes and "score:"}
    return renames, [*found, _TITLE, *(f"dataset.{key}={quote(name)}" for key, name in names.items() if name)]


def _class_numbers(table: InputTable) -> list[str]:
    """A model that was trained on a Hugging Face dataset may answer with the numbers of its classes."""
    names = next(iter(table.class_names.values()), [])
    numbered = {number: name for number, name in enumerate(names) if str(number) not in names}
    return [f"dataset.rename={quote(as_text(numbered))}"] if numbered else []


def _stored(key: str, header: list[str], rows: Iterable[Sequence[Any]]) -> str:
    """The override that names the file."""
    content = io.StringIO()
    write_json_lines(content, header, [rows])  # type: ignore[list-item]
    encoded = content.getvalue().encode()
    entry = Cache.default().entry("frames", hashlib.sha256(encoded).hexdigest()[:32])
    folder = entry.ensure(lambda workspace: (workspace / "data.jsonl").write_bytes(encoded))
    return f"dataset.{key}={quote(str(folder / 'data.jsonl'))}"
