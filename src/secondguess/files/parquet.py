"""Parquet, in and out. pyarrow is slow to import, so it waits until there is such a file."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from secondguess.files.table import InputTable, literal, new_row, unpacking

if TYPE_CHECKING:
    import pyarrow as pa


class FarTime(str):
    """A time past Python's year 9999, as text. Databases write one for "never"."""

    stored: int


def read_parquet(path: Path, name: str) -> InputTable:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def opened() -> pq.ParquetFile:
        return pq.ParquetFile(path, coerce_int96_timestamp_unit="us")  # In nanoseconds, Spark's year 9999 is 1816.

    with unpacking(name, "parquet"), opened() as file:
        schema = file.schema_arrow
        header = schema.names
        classes = _class_names(schema)

    def records() -> Iterator[Sequence[Any]]:
        with unpacking(name, "parquet"), opened() as file:
            for batch in file.iter_batches(4096):
                columns = [_cells(column) for column in batch.columns]
                for index, names in classes.items():
                    columns[index] = [class_name(value, names) for value in columns[index]]
                yield from zip(*columns, strict=True)

    rows = (new_row((f"row {number}", cells, number)) for number, cells in enumerate(records(), 1))
    types = [pa.string() if index in classes else kind for index, kind in enumerate(schema.types)]
    return InputTable(name, header, rows, types=types, class_names=classes)


def class_name(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [class_name(item, names) for item in value]
    if isinstance(value, int) and value < len(names):
        return names[value] if value >= 0 else None  # -1 marks a row without a label
    return value


def _class_names(schema: "pa.Schema") -> dict[int, list[str]]:
    """Hugging Face stores a class as a number, and the names in the metadata."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = metadata.get("info", {}).get("features") or {}
    classes = {}
    for index, column in enumerate(schema.names):
        feature = features.get(column) or {}
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)  # a list of classes
        if feature.get("_type") == "ClassLabel" and feature.get("names"):
            classes[index] = feature["names"]
    return classes


def _cells(column: "pa.Array") -> list[Any]:
    try:
        return column.to_pylist()
    except OverflowError:
        return [_cell(scalar) for scalar in column]


def _cell(scalar: "pa.Scalar") -> Any:
    import pyarrow as pa

    try:
        return scalar.as_py()
    except OverflowError:
        if isinstance(scalar, pa.StructScalar):
            return {key: _cell(inner) for key, inner in scalar.items()}
        if isinstance(scalar, pa.ListScalar):
            return _cells(scalar.values)
        time = FarTime(scalar.cast(pa.string()).as_py())
        time.stored = scalar.value
        return time


def write_parquet(
    path: Path, header: Sequence[str], chunks: Iterable[Sequence[Sequence[Any]]], types: Sequence[Any]
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema([(literal(name), _arrow_type(kind)) for name, kind in zip(header, types, strict=True)])
    with pq.ParquetWriter(path, schema) as writer:
        for chunk in filter(None, chunks):
            columns = zip(*chunk, strict=True)
            arrays = [_array(cells, kind) for cells, kind in zip(columns, schema.types, strict=True)]
            writer.write_batch(pa.record_batch(arrays, schema=schema))


def _arrow_type(kind: Any) -> "pa.DataType":
    import pyarrow as pa

    if isinstance(kind, list):
        return pa.list_(_arrow_type(kind[0]))
    if isinstance(kind, dict):
        return pa.struct({name: _arrow_type(inner) for name, inner in kind.items()})
    return {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}.get(kind, kind)


def _array(cells: Sequence[Any], kind: "pa.DataType") -> "pa.Array":
    import pyarrow as pa

    if kind == pa.string():
        return pa.array([None if cell is None else literal(cell) for cell in cells], kind)
    try:
        return pa.array(cells, kind)
    except pa.ArrowException:  # pyarrow cannot rebuild all that it reads.
        return pa.array([_stored_value(cell) for cell in cells], _stored_type(kind)).cast(kind)


def _stored_value(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {key: _stored_value(inner) for key, inner in cell.items()}
    if isinstance(cell, list):
        return [_stored_value(inner) for inner in cell]
    if isinstance(cell, UUID):
        return cell.bytes
    return cell.stored if isinstance(cell, FarTime) else cell


def _stored_type(kind: "pa.DataType") -> "pa.DataType":
    """Without extension types, such as a UUID."""
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_stored_type(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(_stored_type(kind.value_type))
    return getattr(kind, "storage_type", kind)
