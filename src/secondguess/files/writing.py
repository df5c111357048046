"""Rows out to CSV, JSON Lines, Parquet or Excel, a chunk at a time."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from secondguess.errors import SecondguessError
from secondguess.files.parquet import write_parquet
from secondguess.files.spreadsheets import write_spreadsheet
from secondguess.files.table import literal
from secondguess.store.files import remove_abandoned, replacing

Chunks = Iterable[Sequence[Sequence[Any]]]

_FORMULA = re.compile(r"(?![+-]?\d+([.,]\d+)?([eE][+-]?\d+)?$)(\s*[=+\-@＝＋－＠]|[\t\r])")


def inert(value: Any) -> str:
    """A CSV cell that a spreadsheet shows and does not run. A plain number is left alone."""
    text = literal(value)
    return text if text[:1].isalnum() or not _FORMULA.match(text) else f"'{text}"


def write_csv(file: Any, header: Sequence[str], chunks: Chunks) -> None:
    writer = csv.writer(file)
    writer.writerow(map(inert, header))
    for chunk in chunks:
        writer.writerows(map(inert, row) for row in chunk)


def write_json_lines(file: TextIO, header: Sequence[str], chunks: Chunks) -> None:
    encode = json.JSONEncoder(default=str).encode
    for row in chain.from_iterable(chunks):
        cells = [None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row]
        file.write(encode(dict(zip(header, cells, strict=True))) + "\n")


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
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                (write_csv if form == "csv" else write_json_lines)(file, header, chunks)
