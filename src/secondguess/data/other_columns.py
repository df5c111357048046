"""Notes on the columns of a user's file that were not taken, each with the option that would take it."""

import re
from collections.abc import Iterator, Sequence

from secondguess.data.layout import RowReader
from secondguess.data.proposals import surveyed_rows
from secondguess.data.survey import ACCEPTED, Column, survey, words_of
from secondguess.data.times import looks_like_dates
from secondguess.files.columns import column_of_path
from secondguess.files.options import option, quoted_names
from secondguess.files.table import Row

_GROUP_NAME = re.compile(
    r"\b(id|uuid|customer|client|user|username|author|sender|account|email|thread|conversation|dialog|dialogue|chat"
    r"|session|patient|speaker|ticket|case|document|doc)( (no|number|key|name|address))?$"
)
_CLASS_NAME = re.compile(r"\b(label|class|category|intent|topic|type|status|tier|plan|segment|age|count|length)\b")
_WORKER = re.compile(r"annotator|\b(view|project|model|request) id")
_TEXT_NAME = re.compile(r"\b(subject|title|headline|heading|summary|body|description|message)\b")
_ID = re.compile(r"\S+@\S+|(?=.*\d\d)(?=.*[a-z])[\w-]{3,64}", re.IGNORECASE)


def notes_on_other_columns(reader: RowReader, sample: Sequence[Row]) -> Iterator[str]:
    table, layout, found = reader.table, reader.layout, dict[str, list[Column]]()
    for column in _others(reader, sample):
        found.setdefault(_kind(column), []).append(column)

    def names(kind: str) -> str:
        return quoted_names(column.name for column in found[kind])

    if "verdict" in found and reader.label is not None:
        verdicts = found["verdict"][0]
        accepted = next(key for key in verdicts.counts if key in ACCEPTED)
        yield (
            f"Warning: '{verdicts.name}' holds {quoted_names(verdicts.counts)}, and every row was read. If the labels "
            "are suggestions that a person judged, only the accepted ones are true. To read those alone, add:\n"
            f"  {option('where', layout.where | {verdicts.name: accepted})}"
        )
    label_guessed = reader.label is not None and not (layout.label and layout.label.chosen)
    if "label" in found and layout.classifying and label_guessed:
        yield f"Other columns that could be labels: {names('label')}. dataset.label chooses one."
    if "text" in found and layout.classifying:
        texts = {table.header[index]: index for index in reader.texts}
        texts |= {column.name: column.root for column in found["text"][:3]}
        joined = option("text", sorted(texts, key=texts.__getitem__))
        yield f"Text in {names('text')} was not read. To join it to the texts, add:\n  {joined}"
    if "group" in found and not layout.group:
        yield _note_on_ids(found["group"], "Add")
    if len(found.get("date", [])) > 1 and reader.time is not None and not (layout.time and layout.time.chosen):
        yield (
            f"Of {names('date')}, a change over time is looked for by '{table.header[reader.time]}' alone. "
            "dataset.time chooses a column, and holds the latest rows out."
        )
    if "finished" in found:
        yield (
            "Warning: this file looks like the result of `secondguess label`. The labels whose source is 'model' are a "
            "model's answers, so accuracy and certified rates measured on them are too good. Its reviewed rows were "
            "chosen for doubt, so they are no random sample either."
        )
    if "decided" in found:
        yield (
            "Warning: this file looks like the result of `secondguess predict`. If only its 'review' rows were "
            "checked, the other labels are a model's answers, and the certified rates are false. `secondguess label` "
            "finishes such a file with a true bound."
        )


def notes_before_certifying(reader: RowReader) -> list[str]:
    """For `evaluate --certify`, which takes no `dataset.group`. Call it before the rows are read."""
    columns = _others(reader, reader.table.peek(surveyed_rows(reader.table)))
    ids = [column for column in columns if _kind(column) == "group"]
    return [_note_on_ids(ids, "Keep one row of each, or make the run again with")] if ids else []


def _note_on_ids(columns: list[Column], remedy: str) -> str:
    return (
        f"Values repeat like ids in {quoted_names(column.name for column in columns)}. If the rows that share one are "
        f"alike, as those of a customer or a thread are, the certified rates are too hopeful. {remedy}:\n"
        f"  {option('group', columns[0].name)}"
    )


def _others(reader: RowReader, sample: Sequence[Row]) -> list[Column]:
    """Not the paths through a list, nor those into the objects of the labels and the answers: they are details."""
    header, layout = reader.table.header, reader.layout
    taken = {index for spec in (*layout.specs, *layout.filters) for index in spec.matches(header)} | {*reader.taken}
    taken |= set(reader.logged.scored) if reader.logged else set()
    roots = {index: column_of_path(header[index], header[:index]) for index in taken}
    of_texts = {roots[index] for index in reader.texts}
    skipped = taken | {root for root in roots.values() if root is not None and root not in of_texts}
    columns = survey(header, sample, skipped)
    return [column for column in columns if not (column.nested and re.search(r"\.\d+\.", column.name))]


def _kind(column: Column) -> str:
    values, words = column.filled, words_of(column.name.rpartition(".")[2] if column.nested else column.name)
    distinct = set(values)
    if words == "source" and "model" in distinct and distinct <= {"model", "reviewed"}:
        return "finished"
    if words == "decision" and "accept" in distinct and distinct <= {"accept", "review"}:
        return "decided"
    if len(distinct) < 2:
        return ""
    if looks_like_dates(column.name, values[:200]):
        return "date"
    if column.is_verdict:
        return "verdict"
    if (column.words >= 3 and column.varied) or (_TEXT_NAME.search(words) and column.words >= 2):
        return "text" if column.label_rank >= 0 else ""  # What the model wrote may give the label away.
    id_like = _GROUP_NAME.search(words) or (len(distinct) >= 20 and all(map(_ID.fullmatch, values[:200])))
    if id_like and not _CLASS_NAME.search(words):
        return "group" if 5 <= len(distinct) <= 0.8 * len(values) and not _WORKER.search(words) else ""
    return "label" if column.has_classes and not column.is_bookkeeping and not column.nested else ""
