"""The sheets that a person fills in. One that holds anything is moved aside when it has been read, never deleted."""

import itertools
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from secondguess.console import note
from secondguess.data.copies import duplicate_key
from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.labels import label_key
from secondguess.files.reading import open_table
from secondguess.files.spreadsheets import MAX_CELL_CHARACTERS, write_spreadsheet
from secondguess.files.table import FORMULA_ERRORS, literal
from secondguess.files.writing import inert, write_file
from secondguess.labelling.progress import PAGE, RESULTS, SHEETS, TYPED
from secondguess.labelling.rounds import Labelling
from secondguess.labelling.source import UNSURE, Source
from secondguess.store.files import replacing

HEADER = ["line", "text", "label"]
_LINE, _TEXT, _LABEL = (ColumnSpec("", None, (name,), optional=name == "text") for name in HEADER)


def next_sheet(labelling: Labelling, sheet: Path) -> np.ndarray:
    """Take the labels from the folder's sheets, write the rows to review now into `sheet`, and return those rows.

    Each step can be repeated, so a kill at any moment loses nothing.
    """
    folder, source, pending = sheet.parent, labelling.source, None
    while True:  # again, if a sheet was saved while we were planning
        found = {path: read_sheet(path, source) for name in SHEETS if (path := folder / name).exists()}
        filled = [path for path, labels in found.items() if any(labels.values())]
        if pending is not None and not filled:
            break
        if found and not filled:
            note(f"No label has been saved in the column 'label' of {next(iter(found))} yet.")
        if len(filled) > 1:
            first, second = (found[path] for path in filled)
            for row in first.keys() & second.keys():
                _agreed(first[row], second[row], f"{filled[0]} and {filled[1].name}", source.lines[row])
        synchronise(labelling, {row: label for path in filled for row, label in found[path].items()})
        for path in filled:
            set_aside(path)
        pending = labelling.pending()
    for path, labels in found.items():
        if path != sheet or labels.keys() != set(pending.tolist()) or not len(pending):
            set_aside(path)
    if len(pending) and not sheet.exists():
        rows = [(source.lines[row], source.rows.texts[row], "") for row in pending.tolist()]
        if sheet.suffix == ".csv":
            write_file(sheet, HEADER, [rows])
        else:
            shown = ([line, _fitting(text), label] for line, text, label in rows)
            with replacing(sheet) as scratch:
                write_spreadsheet(scratch, HEADER, shown, [*source.classes(labelling.labels), UNSURE])
    return pending


def synchronise(labelling: Labelling, typed: dict[int, str] | None = None) -> None:
    """Record any corrections in the folder's list of all labels, and then `typed`. Write that list again."""
    folder, source, progress = labelling.folder, labelling.source, labelling.progress
    listed = read_sheet(folder / TYPED, source) if folder and (folder / TYPED).exists() else {}
    given = listed | {row: label for row, label in (typed or {}).items() if label}
    if changed := {row: label for row, label in given.items() if label and label != progress.typed.get(row)}:
        for stale in (folder / name for name in (*RESULTS, PAGE)) if folder else ():
            set_aside(stale)
        labelling.record(changed)
    if folder and listed != progress.typed:
        rows = [[source.lines[row], source.rows.texts[row], label] for row, label in progress.typed.items()]
        write_file(folder / TYPED, HEADER, [rows])


def read_sheet(path: Path, source: Source) -> dict[int, str]:
    """Each row's label, or "". The rows may be in any order, and among other columns."""
    rows, labels = {str(line): row for row, line in enumerate(source.lines)}, dict[int, str]()
    shown: list[tuple[str, int, str]] = []
    with TemporaryDirectory() as scratch:
        # Only lines and labels are taken, so it does no harm if Excel saved the texts in another encoding.
        content, copy = path.read_bytes(), Path(scratch) / path.name
        copy.write_bytes(content.decode(errors="replace").encode() if path.suffix == ".csv" else content)
        with open_table(copy, [_LINE, _LABEL, _TEXT], name=str(path)) as table:
            line, label, text = (spec.matches(table.header) for spec in (_LINE, _LABEL, _TEXT))
            if len(line) != 1 or len(label) != 1:
                raise SecondguessError(
                    f"{path} needs one column 'line' and one column 'label'. Restore its header, and save it as an "
                    "Excel workbook or as CSV UTF-8, whichever its name says."
                )
            for record in table.rows:
                number, given = table.text(record, line[0]), _unquoted(table.text(record, label[0]))
                given = "" if given in FORMULA_ERRORS else given
                where, row = f"{path}, {record.where}", rows.get(label_key(number).replace(",", ""))
                if "\ufffd" in given and "\ufffd".encode() not in content:
                    raise SecondguessError(f"{where}: the label is not UTF-8 text. Save the sheet as CSV UTF-8.")
                if row is not None:
                    labels[row] = _agreed(labels.get(row, ""), given, where, source.lines[row])
                    shown += [(where, row, _unquoted(literal(record.cells[index]))) for index in text[:1] if given]
                elif given:
                    raise SecondguessError(
                        f"{where}: {number[:20]!r} is no line of {source.name}. Restore that cell, or delete the row."
                    )
    own = {row: duplicate_key(source.rows.texts[row]) for row in labels}
    texts = set(own.values()) - {""}
    for where, row, one in shown:
        if (key := duplicate_key(one)) != own[row] and key in texts:
            raise SecondguessError(
                f"{where}: this is not the text of line {source.lines[row]}. Was one column sorted without the "
                "others? Undo that, so that each text stands beside its line again."
            )
    return labels


def set_aside(path: Path) -> None:
    """Move it, if it exists, into the folder `earlier`, under a number."""
    if path.exists():
        (earlier := path.parent / "earlier").mkdir(exist_ok=True)
        names = (earlier / f"{number:02}-{path.name}" for number in itertools.count(1))
        try:
            path.rename(next(name for name in names if not name.exists()))
        except PermissionError as error:
            raise SecondguessError(f"{path} cannot be moved. Close it, and run the same command again.") from error


def _agreed(first: str, second: str, where: str, line: int) -> str:
    if first and second and label_key(first) != label_key(second):
        raise SecondguessError(f"{where}: line {line} has two labels, {first[:60]!r} and {second[:60]!r}. Keep one.")
    return first or second


def _unquoted(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running a cell."""
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell


def _fitting(text: str) -> str:
    """A workbook's cell has a limit, and spells some characters with two places or seven."""
    most = MAX_CELL_CHARACTERS // (2 if "".join(text.split()).isprintable() and "\r" not in text else 7) - 1000
    return text if len(text) <= most else f"{text[:most]} […the rest is in your file]"
