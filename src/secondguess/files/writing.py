"""Rows out to CSV, JSON Lines, Parquet or Excel, a chunk at a time."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from secondguess.console import note
from secondguess.errors import SecondguessError
from secondguess.files.parquet import write_parquet
from secondguess.files.spreadsheets import write_spreadsheet
from secondguess.files.table import finite, literal
from secondguess.messages import Message
from secondguess.store.files import remove_abandoned, replacing

Chunks = Iterable[Sequence[Sequence[Any]]]

# A spreadsheet computes a cell that starts with one of these signs. After + - or @ that is harmless, as in a phone
# number or a mention, unless the cell goes on to name a function, a program (cmd|...) or another file ('...'!A1).
_SIGN = re.compile(r"[\s\x00-\x1f]*(?:(?P<equals>[=＝])|[+\-@＋－＠])")
_CALL = re.compile(r"[^\W\d][\d.\s\x00-\x1f]*+[(（]|[|｜]|'[!#]|\][^\s\]!]*+!")


def inert(value: Any) -> str:
    """A CSV cell as it is, or after an apostrophe if a spreadsheet could run it."""
    text = literal(value)
    sign = _SIGN.match(text)
    could_run = sign and (sign["equals"] or _CALL.search(text))
    return f"'{text}" if could_run else text


def write_csv(file: TextIO, header: Sequence[str], chunks: Chunks) -> list[Message]:
    """Returns a note if any cell had to be changed."""
    guarded = 0

    def cell(value: Any) -> str:
        nonlocal guarded
        text = literal(value)
        written = text if text[:1].isalnum() else inert(text)  # The first test only saves time.
        if written != text:
            guarded += 1
        return written

    writer = csv.writer(file)
    for chunk in chain([[header]], chunks):
        writer.writerows(map(cell, row) for row in chunk)
    if not guarded:
        return []
    return [
        Message(
            f"Cells that a spreadsheet could run as a formula got a leading apostrophe: {guarded:,}. "
            "An .xlsx file holds them unchanged."
        )
    ]


def write_json_lines(file: TextIO, header: Sequence[str], chunks: Chunks) -> None:
    encode = json.JSONEncoder(default=str, allow_nan=False).encode
    for row in chain.from_iterable(chunks):
        record = dict(zip(header, row, strict=True))
        try:
            line = encode(record)
        except ValueError:  # It is rare, and looking for NaN in every record is slow.
            line = encode(finite(record))
        file.write(line + "\n")


def output_format(path: Path) -> str:
    form = path.suffix.lower().lstrip(".")
    if form not in ("csv", "jsonl", "parquet", "xlsx"):
        raise SecondguessError(f"Cannot write {path}: the name must end in .csv, .jsonl, .parquet or .xlsx.")
    return form


def write_file(path: Path, header: Sequence[str], chunks: Chunks, types: Sequence[Any] | None = None) -> None:
    """The file appears only when it is whole.

    Only Parquet needs `types`, and has strings without them. Each is `str`, `float`, `int`, `bool`, an Arrow type,
    a list such as `[str]`, or a record such as `{"label": str, "probability": float}`.
    """
    form = output_format(path)
    with replacing(path) as scratch:
        remove_abandoned(path.parent)
        if form == "parquet":
            write_parquet(scratch, header, chunks, types or [str] * len(header))
        elif form == "xlsx":
            write_spreadsheet(scratch, header, chain.from_iterable(chunks))
        elif form == "jsonl":
            with scratch.open("w", encoding="utf-8", newline="") as file:
                write_json_lines(file, header, chunks)
        else:
            # Without the byte-order mark, Excel garbles all accents.
            with scratch.open("w", encoding="utf-8-sig", newline="") as file:
                for message in write_csv(file, header, chunks):
                    note(message)
