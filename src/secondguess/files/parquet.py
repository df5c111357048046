"""Parquet, in and out. pyarrow is slow to import, so it waits until there is such a file."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.table import InputTable, Row, literal, truncate_list, unpacking


def read_parquet(path: Path, name: str, specs: Sequence[ColumnSpec]) -> InputTable:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with unpacking(name, "parquet"), pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        header, classes = schema.names, _class_names(schema)

    def records() -> Iterator[Sequence[Any]]:
        with unpacking(name, "parquet"), pq.ParquetFile(path) as file:
            for batch in file.iter_batches(4096):
                columns = [column.to_pylist() for column in batch.columns]
                for index, names in classes.items():
                    columns[index] = [class_name(value, names) for value in columns[index]]
                yield from zip(*columns, strict=True)

    rows = (Row(f"row {number}", cells, number) for number, cells in enumerate(records(), 1))
    types = [pa.string() if index in classes else kind for index, kind in enumerate(schema.types)]
    return InputTable(name, header, rows, types=types, class_names=classes)


def _class_names(schema: Any) -> dict[int, list[str]]:
    """Hugging Face stores a class as a number, and the names in the metadata."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features") or {}
    classes = {}
    for index, column in enumerate(schema.names):
        feature = features.get(column) or {}
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)  # a list of classes
        if feature.get("_type") == "ClassLabel" and feature.get("names"):
            classes[index] = feature["names"]
    return classes


def class_name(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [class_name(item, names) for item in value]
    if isinstance(value, int) and value < len(names):
        return names[value] if value >= 0 else None  # -1 marks a row without a label
    return value


def read_parts(folder: Path, paths: Sequence[Path], name: str) -> InputTable:
    """Several files as one table. A subfolder such as `label=billing` holds one value of a column."""
    parts = [_part(folder, path, name) for path in paths]
    first = parts[0]
    for part in parts:
        if sorted(part.header) != sorted(first.header):
            raise SecondguessError(
                f"{part.name} has other columns than {first.name}. Keep only the parts of one table in the folder."
            )

    def aligned(part: InputTable, values: Sequence[Any]) -> Sequence[Any]:
        return values if part.header == first.header else [values[part.header.index(name)] for name in first.header]

    records = chain.from_iterable(((part, row) for row in part.rows) for part in parts)
    rows = (
        Row(f"{row.where} of {Path(part.name).name}", aligned(part, row.cells), number)
        for number, (part, row) in enumerate(records, 1)
    )
    declared = zip(*(aligned(part, part.types or []) for part in parts), strict=True)
    types = [kinds[0] if len(set(kinds)) == 1 else str for kinds in declared]
    note = f"{name}: read as one table: {truncate_list(path.relative_to(folder).as_posix() for path in paths)}."
    return InputTable(name, first.header, rows, [note], types, first.class_names)


def _part(folder: Path, path: Path, name: str) -> InputTable:
    relative = path.relative_to(folder)
    table = read_parquet(path, f"{name}/{relative.as_posix()}", [])
    pairs = (step.split("=", 1) for step in relative.parts[:-1] if "=" in step)
    keys = {key: unquote(value) for key, value in pairs if key not in table.header}
    values = [None if value == "__HIVE_DEFAULT_PARTITION__" else value for value in keys.values()]
    table.header, table.types = [*table.header, *keys], [*(table.types or []), *[str] * len(keys)]
    table.rows = (Row(where, [*cells, *values], number) for where, cells, number in table.rows)
    return table


def write_parquet(
    path: Path, header: Sequence[str], chunks: Iterable[Sequence[Sequence[Any]]], types: Sequence[Any]
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def arrow(kind: Any) -> Any:
        if isinstance(kind, list):
            return pa.list_(arrow(kind[0]))
        if isinstance(kind, dict):
            return pa.struct({name: arrow(inner) for name, inner in kind.items()})
        return {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}.get(kind, kind)

    def array(cells: Sequence[Any], kind: Any) -> Any:
        return pa.array([c if c is None else literal(c) for c in cells] if kind == pa.string() else cells, kind)

    schema = pa.schema([(literal(name), arrow(kind)) for name, kind in zip(header, types, strict=True)])
    with pq.ParquetWriter(path, schema) as writer:
        for chunk in filter(None, chunks):
            columns = [array(*pair) for pair in zip(zip(*chunk, strict=True), schema.types, strict=True)]
            writer.write_batch(pa.record_batch(columns, schema=schema))
