"""A folder as a table: Parquet parts, or a subfolder of `.txt` files for each class."""

from collections.abc import Iterator
from pathlib import Path

from secondguess.errors import SecondguessError
from secondguess.files.parquet import read_parts
from secondguess.files.streams import Dialect, TextFile
from secondguess.files.table import InputTable, Row
from secondguess.store.files import checksum, checksums, digest

_NOT_DATA = (".", "__MACOSX", "_temporary", "_delta_log")  # what file managers and Spark leave behind


def data_files(path: Path) -> list[Path]:
    """The files that a table is read from, in a fixed order."""
    if not path.is_dir():
        return [path] if path.is_file() else []
    found = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
    files = sorted(file for file in found if not any(step.startswith(_NOT_DATA) for step in file.parts))
    parts = [file for file in files if file.suffix.lower() == ".parquet"]
    texts = [file for file in files if file.suffix.lower() == ".txt" and len(file.parts) > 1]
    return [path / file for file in parts or texts]


def read_folder(folder: Path, name: str, dialect: Dialect) -> InputTable:
    files = data_files(folder)
    if not files:
        raise SecondguessError(
            f"{name} is a folder, with neither .parquet files nor a subfolder of .txt files for each class. "
            "Name a file in it."
        )
    if files[0].suffix.lower() == ".parquet":
        return read_parts(folder, files, name)
    if nested := next((file for file in files if file.parent.parent != folder), None):
        raise SecondguessError(
            f"{name} has folders within its subfolders, so its classes are unclear. Name the folder whose subfolders "
            f"are the classes, such as {nested.parent.parent}."
        )

    def rows() -> Iterator[Row]:
        for number, file in enumerate(files, 1):
            where = file.relative_to(folder).as_posix()
            text = TextFile(file, f"{name}/{where}", dialect.for_other_files())  # Often only some are not UTF-8.
            yield Row(where, [where, "".join(text.lines()), file.parent.name], number)

    return InputTable(name, ["file", "text", "label"], rows())


def data_checksum(path: Path) -> str:
    """Of a file, or of the files that are read in a folder."""
    return digest(checksums(path, data_files(path))) if path.is_dir() else checksum(path)
