"""The sheets that a person fills in. One that holds anything is moved aside when it has been read, never deleted."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from secondguess.console import note
from secondguess.data.copies import duplicate_key
from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.labels import label_key
from secondguess.files.reading import open_table
from secondguess.files.spreadsheets import fits_a_cell, write_spreadsheet
from secondguess.files.table import FORMULA_ERRORS, literal
from secondguess.files.writing import write_file
from secondguess.labelling.progress import PAGE, RESULTS, SHEETS, TYPED
from secondguess.labelling.rounds import Labelling
from secondguess.labelling.source import UNSURE, Source
from secondguess.store.files import replacing

HEADER = ["line", "text", "label"]
_COLUMNS = [ColumnSpec("", None, (name,), optional=name == "text") for name in HEADER]
# Of a CSV cell such as "- late again", a spreadsheet would show #NAME?, unless an apostrophe comes first.
_COMPUTED = re.compile(r"(?![+-]?\d+([.,]\d+)?([eE][+-]?\d+)?$)\s*[=+\-@＝＋－＠]")


class Entry(NamedTuple):
    """A row of a sheet, as it came back."""

    where: str
    line: str
    text: str
    label: str


def next_sheet(labelling: Labelling, sheet: Path) -> np.ndarray:
    """Take the labels from the folder's sheets, write the rows to review now into `sheet`, and return those rows.

    Each step can be repeated, so a kill at any moment loses nothing.
    """
    sheets = _read_sheets(sheet.parent, labelling.source)
    if sheets and not _filled(sheets):
        note(f"No label has been saved in the column 'label' of {next(iter(sheets))} yet.")
    while True:
        _take_labels(labelling, _filled(sheets))
        pending = labelling.pending()
        sheets = _read_sheets(sheet.parent, labelling.source)  # One may have been saved while we were planning.
        if not _filled(sheets):
            break
    for path, labels in sheets.items():
        is_current = path == sheet and len(pending) and labels.keys() == set(pending.tolist())
        if not is_current:
            set_aside(path)
    if len(pending) and not sheet.exists():
        _write_sheet(sheet, labelling, dict.fromkeys(pending.tolist(), ""))
    return pending


def synchronise(labelling: Labelling, typed: dict[int, str] | None = None) -> None:
    """Record any corrections in the folder's list of all labels, and then `typed`. Write that list again."""
    folder = labelling.folder
    if not folder:
        return
    listed = read_sheet(folder / TYPED, labelling.source) if (folder / TYPED).exists() else {}
    given = listed | (typed or {})
    if changed := {row: label for row, label in given.items() if label and label != labelling.progress.typed.get(row)}:
        for outdated in (*RESULTS, PAGE):
            set_aside(folder / outdated)
        labelling.record(changed)
    if listed != labelling.progress.typed:
        _write_sheet(folder / TYPED, labelling, labelling.progress.typed)


def read_sheet(path: Path, source: Source) -> dict[int, str]:
    """Each row's label, or "". The rows may be in any order, and among other columns."""
    row_of_line = {str(line): row for row, line in enumerate(source.lines)}
    entries = [(entry, row_of_line.get(label_key(entry.line).replace(",", ""))) for entry in _entries(path)]
    own_texts = {row: duplicate_key(source.rows.texts[row]) for _, row in entries if row is not None}
    all_texts = set(own_texts.values()) - {""}
    labels = dict.fromkeys(own_texts, "")
    for entry, row in entries:
        if not entry.label:
            continue
        if row is None:
            raise SecondguessError(
                f"{entry.where}: {entry.line[:20]!r} is no line of {source.name}. Restore that cell, or delete the row."
            )
        text = duplicate_key(entry.text)
        if text != own_texts[row] and text in all_texts:
            raise SecondguessError(
                f"{entry.where}: this is not the text of line {source.lines[row]}. Was one column sorted without the "
                "others? Undo that, so that each text stands beside its line again."
            )
        labels[row] = _agreed(labels[row], entry.label, entry.where, source.lines[row])
    return labels


def set_aside(path: Path) -> None:
    """Move it, if it exists, into the folder `earlier`, under a number."""
    if not path.exists():
        return
    earlier = path.parent / "earlier"
    earlier.mkdir(exist_ok=True)
    names = (earlier / f"{number:02}-{path.name}" for number in itertools.count(1))
    try:
        path.rename(next(name for name in names if not name.exists()))
    except PermissionError as error:
        raise SecondguessError(f"{path} cannot be moved. Close it, and run the same command again.") from error


def _read_sheets(folder: Path, source: Source) -> dict[Path, dict[int, str]]:
    return {folder / name: read_sheet(folder / name, source) for name in SHEETS if (folder / name).exists()}


def _filled(sheets: dict[Path, dict[int, str]]) -> dict[Path, dict[int, str]]:
    return {path: labels for path, labels in sheets.items() if any(labels.values())}


def _take_labels(labelling: Labelling, sheets: dict[Path, dict[int, str]]) -> None:
    """There are two sheets after a "Save As" in the other format."""
    where = " and ".join(map(str, sheets))
    typed: dict[int, str] = {}
    for labels in sheets.values():
        for row, label in labels.items():
            if label:
                typed[row] = _agreed(typed.get(row, ""), label, where, labelling.source.lines[row])
    synchronise(labelling, typed)
    for path in sheets:
        set_aside(path)


def _agreed(first: str, second: str, where: str, line: int) -> str:
    if first and label_key(first) != label_key(second):
        raise SecondguessError(f"{where}: line {line} has two labels, {first[:60]!r} and {second[:60]!r}. Keep one.")
    return first or second


def _entries(path: Path) -> Iterator[Entry]:
    content = path.read_bytes()
    with TemporaryDirectory() as scratch:
        # Only lines and labels are taken, so it does no harm if Excel saved the texts in another encoding.
        copy = Path(scratch) / path.name
        copy.write_bytes(content.decode(errors="replace").encode() if path.suffix == ".csv" else content)
        with open_table(copy, _COLUMNS, name=str(path)) as table:
            rows = list(table.rows)
    lines, texts, labels = (spec.matches(table.header) for spec in _COLUMNS)
    if len(lines) != 1 or len(labels) != 1:
        raise SecondguessError(
            f"{path} needs one column 'line' and one column 'label'. Restore its header, and save it as an "
            "Excel workbook or as CSV UTF-8, whichever its name says."
        )
    for row in rows:
        where = f"{path}, {row.where}"
        label = _unguarded(table.text(row, labels[0]))
        if "\ufffd" in label and "\ufffd".encode() not in content:
            raise SecondguessError(f"{where}: the label is not UTF-8 text. Save the sheet as CSV UTF-8.")
        yield Entry(
            where,
            line=table.text(row, lines[0]).lstrip("0"),
            text=_unguarded(literal(row.cells[texts[0]])) if texts else "",
            label="" if label in FORMULA_ERRORS else label,
        )


def _write_sheet(path: Path, labelling: Labelling, labels: dict[int, str]) -> None:
    source = labelling.source
    shown = _guarded if path.suffix == ".csv" else _shortened
    rows = [(source.lines[row], shown(source.rows.texts[row]), shown(label)) for row, label in labels.items()]
    if path.suffix == ".csv":
        write_file(path, HEADER, [rows])
    else:
        with replacing(path) as scratch:
            write_spreadsheet(scratch, HEADER, rows, choices=[*source.classes(labelling.labels), UNSURE])


def _guarded(text: str) -> str:
    return f"'{text}" if _COMPUTED.match(text) else text


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _COMPUTED.match(cell[1:]) else cell


def _shortened(text: str) -> str:
    """So that it fits a workbook's cell."""
    shown = text
    while not fits_a_cell(shown):
        text = text[: len(text) * 3 // 4]
        shown = f"{text} […the rest is in your file]"
    return shown
