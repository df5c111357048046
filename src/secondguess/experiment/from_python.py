"""`fit` and `audit`: a notebook's data becomes a file in the cache, and the rest is an ordinary run."""

import hashlib
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from secondguess.classifiers.live import ask
from secondguess.data.files.columns import distinct_names
from secondguess.data.files.writing import write_json_lines
from secondguess.data.layout import RowReader
from secondguess.errors import SecondguessError
from secondguess.experiment.compose import composed
from secondguess.experiment.instantiate import instantiate
from secondguess.experiment.launch import launch
from secondguess.experiment.overrides import for_audit, quote, to_overrides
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
        source = _with_answers(data, labels, given, classifier)
    elif isinstance(data, str | PathLike) and labels is None:
        source = [f"dataset.path={quote(fspath(data))}"]
    else:
        table = as_table(as_frame(data, labels))
        source = [_stored("path", distinct_names(table.header, ()), (row.cells for row in table.rows)), _TITLE]
    words = ["dataset=file", *to_overrides(given), *source]
    words += [f"hydra.run.dir={quote(fspath(Path(output).expanduser()))}"] if output else []
    finished: list[Run] = []
    launch(for_audit(words) if auditing else words, False, None, (), finished.append)
    return finished[-1]


def _with_answers(data: Any, labels: Any, overrides: list[str], classifier: Any) -> list[str]:
    """The model's answers are written down like a log's, so the run can be repeated without the model."""
    source = instantiate(
        composed(*for_audit(["dataset=file", "dataset.path=unread", *overrides]))["dataset"], "dataset."
    )
    layout, found, header = replace(source.layout("classification"), answers=None), [], list[str]()
    for key, given in (("path", (data, labels)), *([("test", (source.test, None))] if source.test else [])):
        with opened(*given, layout) as table:
            reader = RowReader(table, layout)
            labelled = [
                (text, record.cells)
                for rows, records in reader.batches()
                for text, label, record in zip(rows.texts, rows.labels, records, strict=True)
                if text and label
            ]
        if not labelled:
            raise SecondguessError(f"There is no row with both a text and a label in {table.name}.")
        answers = ask(classifier, [text for text, _ in labelled])
        scores = [[]] * len(labelled) if answers.scores is None else answers.scores.tolist()
        kept = [*reader.taken, *(index for index in (reader.group, reader.time) if index is not None)]
        if not header:  # A test file's columns take the first file's names.
            header = [table.header[index] for index in kept]
            names = {"text": source.text if len(reader.texts) > 1 else header[0], "label": header[len(reader.texts)]}
        cells = ([record[index] for index in kept[: len(header)]] for _, record in labelled)
        rows = ([*own, answer, *row] for own, answer, row in zip(cells, answers.answers, scores, strict=True))
        found.append(_stored(key, [*header[: len(kept)], "prediction", *map("score:{}".format, answers.classes)], rows))
    names |= {"prediction": "prediction", "scores": answers.classes and "score:"}
    return [*found, _TITLE, *(f"dataset.{key}={quote(name)}" for key, name in names.items() if name)]


def _stored(key: str, header: list[str], rows: Iterable[Sequence[Any]]) -> str:
    """The override that names the file."""
    content = io.StringIO()
    write_json_lines(content, header, [rows])  # type: ignore[list-item]
    encoded = content.getvalue().encode()
    entry = Cache.default().entry("frames", hashlib.sha256(encoded).hexdigest()[:32])
    folder = entry.ensure(lambda workspace: (workspace / "data.jsonl").write_bytes(encoded))
    return f"dataset.{key}={quote(str(folder / 'data.jsonl'))}"
