"""Notes on the columns of a user's file that were not taken, each with the option that would take it."""

import re
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from secondguess.data.files.columns import plain
from secondguess.data.files.table import Row, literal, truncate_list
from secondguess.data.layout import RowReader
from secondguess.data.times import looks_like_dates

MOST_CLASSES = 1000
_GROUP_NAME = re.compile(
    r"\b(id|uuid|customer|client|user|username|author|sender|account|email|thread|conversation|dialog|dialogue|chat"
    r"|session|patient|speaker|ticket|case|document|doc)\b"
)
_CLASS_NAME = re.compile(r"\b(label|class|category|intent|topic|type|status|tier|plan|segment|age|count|length)\b")
_TEXT_NAME = re.compile(r"\b(subject|title|headline|heading|summary|body|description|message)\b")
_ID = re.compile(r"\S+@\S+|(?=.*\d\d)(?=.*[a-z])[\w-]{3,64}", re.IGNORECASE)


def notes_on_other_columns(reader: RowReader, sample: Sequence[Row]) -> Iterator[str]:
    table, layout, found = reader.table, reader.layout, dict[str, list[int]]()
    taken = {index for spec in layout.specs for index in spec.matches(table.header)} | {*reader.taken}
    taken |= set(layout.answers.score_columns(table, reader.taken)) if layout.answers else set()
    for index, name in enumerate(table.header):
        if name and index not in taken:
            values = [value for row in sample if (value := literal(row.cells[index]).strip())]
            found.setdefault(_kind(name, values, len(sample)), []).append(index)

    def names(kind: str) -> str:
        return truncate_list(f"'{table.header[index][:60]}'" for index in found[kind])

    if "label" in found and layout.classifying and reader.label is not None:
        yield f"Other columns that could be labels: {names('label')}. dataset.label= chooses one."
    if "text" in found and layout.classifying:
        joined = ",".join(table.header[index] for index in sorted(reader.texts + found["text"][:3]))
        yield f"Text in {names('text')} was not read. To join it to the texts, add {_option('text', f'[{joined}]')}"
    if "group" in found and not layout.group:
        yield (
            f"{names('group')} repeats like an id. If the rows that share one are alike, as a customer's or a thread's "
            f"are, the certified rates are too hopeful. Add {_option('group', table.header[found['group'][0]])}"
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


def _kind(name: str, values: list[str], rows: int) -> str:
    distinct, words = set(values), plain(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", " ", name))
    if words == "source" and "model" in distinct and distinct <= {"model", "reviewed"}:
        return "finished"
    if words == "decision" and "accept" in distinct and distinct <= {"accept", "review"}:
        return "decided"
    if len(distinct) < 2 or looks_like_dates(name, values[:200]) or values[0].startswith(("{", "[")):
        return ""
    length, varied = (
        np.mean([len(value.split()) for value in values[:1000]]),
        len(distinct) > min(rows / 2, MOST_CLASSES),
    )
    if (length >= 3 and varied) or (_TEXT_NAME.search(words) and length >= 2):
        return "text"
    id_like = _GROUP_NAME.search(words) or (len(distinct) >= 20 and all(map(_ID.fullmatch, values[:200])))
    if id_like and not _CLASS_NAME.search(words):
        return "group" if 5 <= len(distinct) <= 0.8 * len(values) else ""
    return "" if varied or any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", value) for value in values[:200]) else "label"


def _option(key: str, value: str) -> str:
    return shlex.quote(f"dataset.{key}={value}")
