"""`secondguess.label`: the same rounds as the command's, with a function in place of the sheets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.console import note
from secondguess.errors import SecondguessError
from secondguess.files.labels import label_key
from secondguess.files.table import literal
from secondguess.labelling.classes import UNSURE
from secondguess.labelling.folder import Folder
from secondguess.labelling.progress import LabelEntry
from secondguess.labelling.result import ADDED, Result, status
from secondguess.labelling.rounds import Labelling
from secondguess.labelling.starting import LabelRequest, begun
from secondguess.serving.frames import as_frame


@dataclass(frozen=True)
class Labelled:
    frame: pd.DataFrame  # the given one's index and columns, with `label` and `source` ("reviewed" or "model")
    shares: pd.DataFrame  # by class: its `share` of the rows, and a 95% interval from `low` to `high`
    max_error: float  # the rate that was asked for, or the bound that a budget reached


def label(
    frame: Any,
    ask: Callable[[pd.DataFrame], Any],
    max_error: float | None = None,
    assurance: float = 0.95,
    output: str | PathLike[str] | None = None,
    overrides: Sequence[str] | None = None,
    *,
    budget: int | None = None,
    classes: str | PathLike[str] | Sequence[Any] | None = None,
) -> Labelled:
    """Label every row of `frame`, asking for as few labels as possible (PAC labels; Candès, Ilyas and Zrnic 2025).

    With probability `assurance`, at most a share `max_error` (0.05) of all labels differ from what `ask` would say.
    With a `budget` of rows instead, the result states the share that it could prove.
    `frame` has texts, and may have some labels and a model's answers. `ask` gets some of its rows, about a dozen times
    at most, and returns their labels: in order, or as a Series or dict by index. None or "?" marks a row that cannot
    be labelled. No row is asked twice, unless its label is none of the `classes`, which are names or a file of them.
    With the folder `output`, the same call resumes after a crash.

    >>> import pandas as pd
    >>> topics = ["refund", "parcel"] * 300
    >>> frame = pd.DataFrame({"text": [f"Where is my {topic}? Order {n}" for n, topic in enumerate(topics)]})
    >>> done = label(frame, lambda rows: [topics[n] for n in rows.index], max_error=0.05)
    >>> done.frame["label"].tolist() == topics, bool((done.frame["source"] == "model").mean() > 0.5)
    (True, True)
    >>> done.shares["share"].to_dict()
    {'parcel': 0.5, 'refund': 0.5}
    """
    if max_error is None and budget is None:
        max_error = 0.05
    words = [overrides] if isinstance(overrides, str) else overrides or ()
    request = LabelRequest(max_error=max_error, budget=budget, assurance=assurance, classes=classes, overrides=words)
    if isinstance(frame, str | PathLike) or not callable(ask):
        raise SecondguessError("Give label a DataFrame, and a function that returns the labels of some of its rows.")
    frame = as_frame(frame)
    path = Path(output).expanduser() if output else None
    with begun(frame, request, path) as labelling:
        folder = Folder(labelling, path) if path else None
        rows = frame.iloc[np.array(labelling.source.lines) - 1]  # `dataset.where` may leave some out.
        while True:
            if folder:
                folder.take_labels()
            pending = labelling.pending()
            if not len(pending):
                break
            if folder:
                folder.withdraw_result()
            note(status(labelling, len(pending)))
            _record(labelling, pending.tolist(), _in_order(ask(rows.iloc[pending].copy()), rows.index[pending]))
        result = Result(labelling)
        if folder:
            folder.finish(result)
    for finding in result.findings():
        note(finding)
    return _labelled(frame, result)


def _record(labelling: Labelling, rows: list[int], given: list[Any]) -> None:
    """A function may never learn the classes, so its second label outside them counts as `UNSURE`."""
    labelling.progress.values |= _numbers(given)
    sheet = len(labelling.progress.sheets)
    again = set(labelling.unsettled)
    entries = []
    for row, value in zip(rows, given, strict=True):
        label = literal(value).strip()
        if not label or (row in again and not labelling.classes.allows(label)):
            label = UNSURE
        entries.append(LabelEntry(row, label, "ask", sheet))
    labelling.record(entries)


def _labelled(frame: pd.DataFrame, result: Result) -> Labelled:
    source = result.labelling.source
    values = result.labelling.progress.values
    if source.label_column is not None:
        values = _numbers(record.cells[source.label_column] for record in source.table.records) | values
    labels, sources = zip(*result.added_columns(), strict=True)
    value = {name: values.get(label_key(name), name) if name else None for name in {*labels, *result.classes}}
    own = result.own_columns()
    # A column keeps its own name, which need not be a string, unless that is taken.
    names = [name if source.table.header[index] in ADDED else frame.columns[index] for index, name in own.items()]
    done = frame.iloc[:, list(own)].set_axis(names, axis=1)
    done = done.assign(label=[value[name] for name in labels], source=list(sources))
    classes = pd.Index([value[name] for name in result.classes], name="class")
    return Labelled(done, pd.DataFrame(result.shares._asdict(), index=classes), result.max_error)


def _in_order(given: Any, index: pd.Index) -> list[Any]:
    """What `ask` returned, as a plain value or None for each row."""
    given = given.get("label", given.squeeze(axis=1)) if isinstance(given, pd.DataFrame) else given
    given = pd.Series(given, dtype=object) if isinstance(given, Mapping) else given
    if isinstance(given, pd.Series) and index.is_unique and given.index.is_unique and index.isin(given.index).all():
        given = given.loc[index]
    if isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable):
        raise SecondguessError(f"`ask` must return a label for each row, and returned a {type(given).__name__}.")
    plain = [value.tolist() if hasattr(value, "tolist") else value for value in given]
    if len(plain) != len(index) or not all(map(pd.api.types.is_scalar, plain)):
        raise SecondguessError(
            f"`ask` got {len(index):,} rows and returned {len(plain):,} values. It must return one label for each row."
        )
    plain = [None if pd.isna(value) else value for value in plain]
    if len(plain) >= 5 and not any(literal(value).strip() for value in plain):
        raise SecondguessError(
            f"`ask` returned no label for any of {len(plain):,} rows. If none can be labelled, return '{UNSURE}'."
        )
    return plain


def _numbers(labels: Iterable[Any]) -> dict[str, bool | int | float]:
    """Labels are text within the rounds. Those that came as numbers go back as numbers."""
    return {label_key(literal(value)): value for value in labels if isinstance(value, int | float) and literal(value)}
