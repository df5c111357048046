"""A folder as a table: Parquet parts, or a subfolder of `.txt` files for each class."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from secondguess.errors import SecondguessError
from secondguess.files.options import option
from secondguess.files.parquet import read_parquet
from secondguess.files.streams import Dialect, TextFile
from secondguess.files.table import InputTable, Row, truncate_list
from secondguess.store.files import checksum, checksums, digest

_NOT_DATA = (".", "__MACOSX", "_temporary", "_delta_log")  # what file managers and Spark leave behind
_SPLITS = {"train": "path", "validation": "dev", "valid": "dev", "val": "dev", "dev": "dev", "test": "test"}


def is_data(file: Path) -> bool:
    return not any(step.startswith(_NOT_DATA) for step in file.parts)


def data_files(path: Path) -> list[Path]:
    """The files that a table is read from, in a fixed order."""
    if not path.is_dir():
        return [path] if path.is_file() else []
    found = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
    files = sorted(file for file in found if is_data(file))
    parts = [file for file in files if file.suffix.lower() == ".parquet"]
    texts = [file for file in files if file.suffix.lower() == ".txt" and len(file.parts) > 1]
    return [path / file for file in parts or texts]


def data_checksum(path: Path) -> str:
    """Of a file, or of the files that are read in a folder."""
    return digest(checksums(path, data_files(path))) if path.is_dir() else checksum(path)


def read_folder(folder: Path, name: str, dialect: Dialect) -> InputTable:
    files = data_files(folder)
    if not files:
        raise SecondguessError(
            f"{name} is a folder, with neither .parquet files nor a subfolder of .txt files for each class. "
            "Name a file in it."
        )
    if files[0].suffix.lower() == ".parquet":
        _refuse_splits(folder, files, name)
        return _read_parts(folder, files, name)
    return _read_texts(folder, files, name, dialect)


def _read_texts(folder: Path, files: list[Path], name: str, dialect: Dialect) -> InputTable:
    if nested := next((file for file in files if file.parent.parent != folder), None):
        raise SecondguessError(
            f"{name} has folders within its subfolders, so its classes are unclear. Name the folder whose subfolders "
            f"are the classes, such as {nested.parent.parent}."
        )

    def rows() -> Iterator[Row]:
        for number, file in enumerate(files, 1):
            where = file.relative_to(folder).as_posix()
            text = TextFile(file, f"{name}/{where}", dialect.for_other_files())  # Often only some are not UTF-8.
            yield Row(where, [where, "".join(text.blocks()), file.parent.name], number)

    return InputTable(name, ["file", "text", "label"], rows())


def _refuse_splits(folder: Path, files: list[Path], name: str) -> None:
    """Hugging Face names a file or its folder after its split. Read as one table, test rows would be trained on."""
    splits: dict[str, list[Path]] = {}  # by the option that takes them
    for file in files:
        steps = [step for step in file.relative_to(folder).parts if "=" not in step]
        words = re.findall("[a-z]+", "/".join(steps).lower())
        if keys := [_SPLITS[word] for word in words if word in _SPLITS]:
            splits.setdefault(keys[-1], []).append(file)
    if len(splits) < 2:
        return
    paths = {key: Path(os.path.commonpath(splits[key])) for key in ("path", "dev", "test") if key in splits}
    problem = f"{name} holds the splits of a dataset, which must not be read as one table."
    if all(data_files(path) == splits[key] for key, path in paths.items()):
        remedy = "Name one of them, or for a run add"
    else:
        paths = {key: folder / ("train" if key == "path" else key) for key in paths}
        remedy = "Move each split's files into a folder of its own, as below. Then name one of those, or for a run add"
    if "path" not in paths:
        paths = {"path": paths["dev"], "test": paths["test"]}
    options = " ".join(option(key, str(path)) for key, path in paths.items())
    raise SecondguessError(f"{problem} {remedy}:\n  {options}")


def _read_parts(folder: Path, files: list[Path], name: str) -> InputTable:
    """Several files as one table, with its columns in the order of the first."""
    parts = [_read_part(folder, file, name) for file in files]
    first = parts[0]
    for part in parts:
        if sorted(part.header) != sorted(first.header):
            raise SecondguessError(
                f"{part.name} has other columns than {first.name}. Keep only the parts of one table in the folder."
            )

    def aligned(part: InputTable, values: Sequence[Any]) -> Sequence[Any]:
        return values if part.header == first.header else [values[part.header.index(key)] for key in first.header]

    def rows() -> Iterator[Row]:
        number = 0
        for file, part in zip(files, parts, strict=True):
            for row in part.rows:
                number += 1
                yield Row(f"{row.where} of {file.name}", aligned(part, row.cells), number)

    declared = zip(*(aligned(part, part.types or []) for part in parts), strict=True)
    types = [kinds[0] if len(set(kinds)) == 1 else str for kinds in declared]
    table = InputTable(name, first.header, rows(), types=types, class_names=first.class_names)
    table.note(f"{name}: read as one table: {truncate_list(file.relative_to(folder).as_posix() for file in files)}.")
    return table


def _read_part(folder: Path, file: Path, name: str) -> InputTable:
    """A subfolder such as `label=billing` holds one value of a column."""
    relative = file.relative_to(folder)
    table = read_parquet(file, f"{name}/{relative.as_posix()}")
    pairs = (step.split("=", 1) for step in relative.parent.parts if "=" in step)
    columns = {key: unquote(value) for key, value in pairs if key not in table.header}
    cells = [None if value == "__HIVE_DEFAULT_PARTITION__" else value for value in columns.values()]
    table.add_columns(list(columns), lambda _: cells)
    return table
