"""Rows out to CSV, JSON Lines or Parquet, a chunk at a time."""

import csv
import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq
import regex

from secondguess.data.files.table import literal
from secondguess.errors import SecondguessError
from secondguess.store.files import replacing

Chunks = Iterable[Sequence[Sequence[Any]]]

_FORMULA = regex.compile(r"(?![+-]?\d+([.,]\d+)?([eE][+-]?\d+)?$)(\s*[=+\-@＝＋－＠]|[\t\r])")


def inert(value: Any) -> str:
    """A CSV cell that a spreadsheet shows and does not run. A plain number is left alone."""
    text = literal(value)
    return f"'{text}" if _FORMULA.match(text) else text


def write_csv(file: Any, header: Sequence[str], chunks: Chunks) -> None:
    writer = csv.writer(file)
    writer.writerow(map(inert, header))
    for chunk in chunks:
        writer.writerows(map(inert, row) for row in chunk)


def write_json_lines(file: TextIO, header: Sequence[str], chunks: Chunks) -> None:
    for chunk in chunks:
        for row in chunk:
            cells = (None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
            file.write(json.dumps(dict(zip(header, cells, strict=True)), default=str) + "\n")


def write_file(path: Path, schema: pa.Schema, chunks: Chunks) -> None:
    """The file appears only when it is whole."""
    form = path.suffix.lower()
    if form not in (".csv", ".jsonl", ".parquet"):
        raise SecondguessError(f"Cannot write {path}: the name must end in .csv, .jsonl or .parquet.")
    with replacing(path) as scratch:
        if form == ".parquet":
            with pq.ParquetWriter(scratch, schema) as writer:
                for chunk in chunks:
                    columns = [_column(*pair) for pair in zip(zip(*chunk, strict=True), schema.types, strict=True)]
                    writer.write_batch(pa.record_batch(columns, schema=schema))
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                (write_csv if form == ".csv" else write_json_lines)(file, schema.names, chunks)


def _column(cells: Sequence[Any], kind: pa.DataType) -> pa.Array:
    return pa.array([cell if cell is None else literal(cell) for cell in cells] if kind == pa.string() else cells, kind)
