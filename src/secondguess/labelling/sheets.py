"""The sheets that people fill in. A label counts only beside the line and the text of a row that we asked about."""

import codecs
import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from secondguess.data.copies import duplicate_key
from secondguess.errors import SecondguessError
from secondguess.files.columns import plain
from secondguess.files.labels import label_key
from secondguess.files.spreadsheets import MAX_CELL_CHARACTERS, fits_a_cell, sheet_rows, worksheets, write_spreadsheet
from secondguess.files.table import FORMULA_ERRORS, MAX_CHARACTERS, Row, literal, unpacking
from secondguess.files.writing import write_file
from secondguess.labelling.classes import UNSURE
from secondguess.labelling.rounds import Labelling
from secondguess.store.files import replacing

HEADER = ["line", "text", "label"]
FORMATS = (".csv", ".tsv", ".txt", ".xlsx")

# CSV cells that would not come back as they are, unless an apostrophe comes first: "- late again", 007, "May 3", NA.
_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,9})(\.\d{0,5}[1-9])?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_VALUE = rf"(?=.*\d)(?:[\W\d]|{_MONTH}|[ap]m|[et])++|#?n/?a|nan|null|none"
_CONVERTED = re.compile(rf"(?!{_PLAIN_NUMBER}$)(\s*[=+\-@＝＋－＠]|({_VALUE})$)", re.IGNORECASE)
_NOT_WESTERN = re.compile("[^\x00-\u02ff\u2000-\u2122\ufffd]")  # what a text saved as cp1252 cannot hold


class Answer(NamedTuple):
    row: int
    label: str  # or ""
    origin: str  # its cell in the column `from`, which only the list of typed labels has


class Tab(NamedTuple):
    """A sheet as it came back."""

    origin: str
    answers: list[Answer]
    has_own_columns: bool


class SheetReader:
    def __init__(self, labelling: Labelling) -> None:
        source = labelling.source
        asked = set().union(*labelling.progress.sheets)
        self._labelling = labelling
        self._classes = {*map(label_key, labelling.labels), *labelling.classes.listed}
        self._rows = {str(source.lines[row]): row for row in asked}
        self._texts = {row: _text_key(source.rows.texts[row]) for row in asked}
        self._all_texts = set(self._texts.values()) - {""}
        self._remains = Counter(map(_ascii_part, self._all_texts))

    def read(self, path: Path) -> list[Tab]:
        """The tabs that are sheets. Their rows may be in any order, under titles and among other columns."""
        tabs = []
        for origin, rows, is_unicode in _grids(path):
            name = str(path.parent / origin)
            place = next((place for place, row in enumerate(rows) if _is_header(row.cells)), None)
            if any(self._is_of_a_sheet(row.cells) for row in rows[:place]):
                raise SecondguessError(
                    f"{name} has rows to label, but no header above them with one column 'line', one 'text' and one "
                    "'label'. Restore those columns and that header. If it is no sheet, move it out of the folder."
                )
            if place is not None:
                answers = list(self._answers(name, rows[place:], is_unicode))
                has_own_columns = any(any(row.cells[len(HEADER) + 1 :]) for row in rows)
                tabs.append(Tab(origin, answers, has_own_columns))
        return tabs

    def _is_of_a_sheet(self, cells: Sequence[str]) -> bool:
        has_a_text = len(cells) > 1 and not self._all_texts.isdisjoint(map(_text_key, cells))
        return has_a_text or {"line", "label"} <= set(map(plain, cells))

    def _answers(self, name: str, rows: list[Row], is_unicode: bool) -> Iterator[Answer]:
        """The first of `rows` is the header, which comes again where sheets were joined."""
        for where, cells, _ in rows:
            if _is_header(cells):
                header = [*map(plain, cells)]
                continue
            named = defaultdict(str, zip(header, cells, strict=False))
            line, text, typed = (named[column] for column in HEADER)
            label = "" if typed in FORMULA_ERRORS else _unguarded(typed)
            row = self._rows.get(label_key(line).replace(",", "").lstrip("0"))
            if label and (row is None or not self._is_text_of(row, text)):
                raise SecondguessError(f"{name}, {where}: {self._mismatch(row, line, text)} No label was taken.")
            may_be_garbled = "??" in label or not (is_unicode or label.isascii())
            if may_be_garbled and self._labelling.classes.key(label) not in self._classes:
                raise SecondguessError(f"{name}, {where}: the label {label[:60]!r} is garbled. Save it as CSV UTF-8.")
            if row is not None:
                yield Answer(row, label, named["from"])

    def _is_text_of(self, row: int, text: str) -> bool:
        """Another encoding may have garbled it. What remains must then be most of that text, and fit no other."""
        own = self._texts[row]
        seen = _text_key(text)
        if seen == own:
            return True
        remains = _ascii_part(own)
        is_telling = 2 * len(remains) > len(own) and self._remains[remains] == 1
        return is_telling and remains == _ascii_part(seen) and not _NOT_WESTERN.search(text)

    def _mismatch(self, row: int | None, line: str, text: str) -> str:
        name = self._labelling.source.name
        foreign = "If the sheet belongs to another labelling, move it out of the folder."
        if row is None:
            return f"{line[:20]!r} is no line of {name} that was asked. Restore that cell or delete the row. {foreign}"
        problem = f"this is not the text of line {line} of {name}."
        if _text_key(text) in self._all_texts:
            return f"{problem} Was one column sorted without the others? Undo that. {foreign}"
        own = self._labelling.source.rows.texts[row]
        return f"{problem} If it was edited or garbled, restore {own[:60]!r} or delete the row. {foreign}"


def decoded(content: bytes) -> tuple[str, bool]:
    """A text as a spreadsheet or an editor saved it, and whether that was in Unicode."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_utf16 else "utf-8-sig"), True
    except UnicodeError:
        return content.decode("cp1252", errors="replace"), False


def write_sheet(path: Path, labelling: Labelling, rows: list[int]) -> None:
    source = labelling.source
    shown = [(source.lines[row], _shortened(source.rows.texts[row]), "") for row in rows]
    if path.suffix == ".csv":
        write_file(path, HEADER, [[(line, _guarded(text), label) for line, text, label in shown]])
    else:
        with replacing(path) as scratch:
            write_spreadsheet(scratch, HEADER, shown, choices=[*labelling.classes.among(labelling.labels), UNSURE])


def write_typed(path: Path, labelling: Labelling) -> None:
    """Every typed label, and where it came from."""
    source = labelling.source
    origins = labelling.progress.origins()
    rows = []
    for row, label in labelling.typed.items():
        rows.append((source.lines[row], _guarded(_shortened(source.rows.texts[row])), _guarded(label), origins[row]))
    write_file(path, [*HEADER, "from"], [rows])


def _grids(path: Path) -> Iterator[tuple[str, list[Row], bool]]:
    """Each tab's name, its rows as text, and whether it was saved in Unicode."""
    if path.suffix.lower() == ".xlsx":
        for tab in worksheets(path, str(path)):
            rows = [
                row._replace(cells=[literal(cell).strip() for cell in row.cells]) for row in sheet_rows(tab, str(path))
            ]
            yield f"{path.name}, tab '{tab.title}'", rows, True
        return
    text, is_unicode = decoded(path.read_bytes())
    header = re.search(r"(?i)\bline\b\W*?([,;\t])|([,;\t])\W*?\bline\b", text)
    separator = header[1] or header[2] if header else max(",;\t", key=text.count)
    csv.field_size_limit(MAX_CHARACTERS + 1)
    with unpacking(str(path), "CSV"):
        records = enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=separator), 1)
        rows = [Row(f"row {number}", [cell.strip() for cell in cells], number) for number, cells in records]
    yield path.name, rows, is_unicode


def _is_header(cells: Sequence[str]) -> bool:
    names = [plain(cell) for cell in cells]
    return all(names.count(name) == 1 for name in HEADER)


def _text_key(text: str) -> str:
    return duplicate_key(_shortened(_unguarded(text)).lstrip("'"))


def _ascii_part(text: str) -> str:
    """Without the question marks, which may stand for anything."""
    return re.sub("[^!->@-~]", "", text)


def _guarded(text: str) -> str:
    return f"'{text}" if _CONVERTED.match(text) else text


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _CONVERTED.match(cell[1:]) else cell


def _shortened(text: str) -> str:
    """So that it fits a spreadsheet's cell."""
    shown = text
    while len(shown) > MAX_CELL_CHARACTERS // 7 and not fits_a_cell(shown):
        text = text[: len(text) * 3 // 4]
        shown = f"{text} [...the rest is in your file]"
    return shown
