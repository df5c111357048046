"""Excel workbooks, in and out. openpyxl is slow to import, so it waits until there is one."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondguess.errors import SecondguessError
from secondguess.files.columns import HEADER_WITHIN, ColumnSpec, find_header, under_header
from secondguess.files.table import MAX_COLUMNS, InputTable, Row, check_width, literal, unpacking

if TYPE_CHECKING:
    from openpyxl.cell import Cell
    from openpyxl.worksheet.worksheet import Worksheet

MAX_SHEET_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767
EXACT_BELOW = 10**15  # Excel rounds longer numbers.
WIDTH_WITHIN = 1000  # rows that are not blank

# A workbook may spell a character as _x000D_, and then spells the first underscore of such a text as _x005F_. Programs
# do so for control characters, punctuation and the halves of an emoji. Any other, as in img_x1024_y768, is plain text.
_ESCAPED = re.compile("_x(00[0-9A-F]{2}|D[89A-F][0-9A-F]{2}|FFF[EF])_", re.IGNORECASE)
_TO_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})[0-9]+"[^>/]*><[^/]')
_DIGITS_FORMAT = re.compile(r"0+(\\?[- ]0+)*")  # such as 000, or a postal code's 00000\-0000


def read_spreadsheet(path: Path, name: str, specs: Sequence[ColumnSpec]) -> InputTable:
    """The first sheet that has the wanted columns, and a visible one if there is a choice."""

    def rank(sheet: "Worksheet") -> tuple[int, bool, bool]:
        top = list(islice(sheet_rows(sheet, name), HEADER_WITHIN))
        return find_header(top, specs).names, sheet.sheet_state == "visible", bool(top)

    sheets = worksheets(path, name)
    sheet = max(sheets, key=rank)
    table = under_header(name, _at_one_width(sheet, name), specs)
    if len(sheets) > 1:
        table.note(f"{name}: only the sheet '{sheet.title}' was read.")
    return table


def worksheets(path: Path, name: str) -> list["Worksheet"]:
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):
        def read_strings(self) -> None:
            """As they are stored. openpyxl drops each x005F_, after which a typed _x0020_ would pass for a space."""
            if part := self.package.find(SHARED_STRINGS):
                for _, node in iterparse(self.archive.open(part.PartName[1:])):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()

    with unpacking(name, "xlsx"), warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        reader = Reader(BytesIO(path.read_bytes()), read_only=True, data_only=True)
        if "_rels/.rels" in reader.valid_files and b"purl.oclc.org/ooxml" in reader.archive.read("_rels/.rels"):
            raise SecondguessError(
                f"{name} is a Strict Open XML workbook, which cannot be read. In Excel, save it as 'Excel Workbook'."
            )
        reader.read()
    if not reader.wb.worksheets:
        raise SecondguessError(f"{name} is empty.")
    return reader.wb.worksheets


def sheet_rows(sheet: "Worksheet", name: str) -> Iterator[Row]:
    """The rows that are not blank, each up to its last filled cell."""
    with unpacking(name, "xlsx"):
        sheet.reset_dimensions()  # Some programs write them wrong.
        for number, cells in enumerate(islice(sheet.iter_rows(), MAX_SHEET_ROWS), 1):
            end = len(cells)
            while end and (cells[end - 1].value is None or not str(cells[end - 1].value).strip()):
                end -= 1
            if end:
                yield Row(f"row {number}", [_as_shown(cell) for cell in cells[:end]], number)


def _at_one_width(sheet: "Worksheet", name: str) -> Iterator[Row]:
    rows = sheet_rows(sheet, name)
    top = list(islice(rows, WIDTH_WITHIN))
    width = max((len(row.cells) for row in top), default=0)
    if len(top) == WIDTH_WITHIN:
        width = max(width, _last_column(sheet, name))
    check_width(name, width)
    for where, cells, number in chain(top, rows):
        yield Row(where, [*cells, *[None] * (width - len(cells))], number)


def _last_column(sheet: "Worksheet", name: str) -> int:
    """The last one that has a value in any row. A search of the sheet's XML is far quicker than reading it twice."""
    from openpyxl.utils import column_index_from_string

    letters: set[bytes] = set()
    with unpacking(name, "xlsx"), sheet._get_source() as source:
        block = b""
        while more := source.read(1 << 20):
            block = block[-200:] + more
            letters.update(_FILLED_CELL.findall(block))
    return max((column_index_from_string(column.decode()) for column in letters), default=0)


def _as_shown(cell: "Cell") -> Any:
    value = cell.value
    if isinstance(value, str) and "_x" in value:
        text = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value).replace("\r\n", "\n")
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # This joins an emoji's halves.
    if type(value) is int and value >= 0 and _DIGITS_FORMAT.fullmatch(cell.number_format):
        places = cell.number_format.replace("\\", "")
        digits = str(value).zfill(places.count("0"))
        shown = places.replace("0", "{}").format(*digits)
        if len(digits) == places.count("0") and shown != str(value):
            return shown
    return value


def write_spreadsheet(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], choices: Sequence[str] | None = None
) -> None:
    """With `choices`, it is a form: the last column is to be filled in, and offers them in a drop-down list."""
    from openpyxl import Workbook

    if len(header) > MAX_COLUMNS:
        raise _too_much(f"{MAX_COLUMNS:,} columns")
    book = Workbook(write_only=True)
    make_cell = _cell if choices is None else _form_cell
    with closing(book.create_sheet("results" if choices is None else "review")) as sheet:
        if choices is not None:
            _lay_out_form(sheet, len(header), choices)
        for number, row in enumerate(chain([header], rows), 1):
            if number > MAX_SHEET_ROWS:
                raise _too_much(f"{MAX_SHEET_ROWS:,} rows in a sheet")
            sheet.append([make_cell(sheet, value, number) for value in row])
    book.save(path)


def fits_a_cell(text: str) -> bool:
    """An emoji takes two places, and an escaped character seven."""
    return len(_escaped(text).encode("utf-16-le", "replace")) <= 2 * MAX_CELL_CHARACTERS


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _cell(sheet: "Worksheet", value: Any, row_number: int) -> Any:
    """What to append to `sheet`, so that Excel shows `value`."""
    if _is_native(value):
        return value
    text = literal(value)
    if len(text) > MAX_CELL_CHARACTERS // 7 and not fits_a_cell(text):
        raise _too_much(f"{MAX_CELL_CHARACTERS:,} characters in a cell, and row {row_number:,} has a longer one")
    if not text.startswith(("=", "#")):
        return _escaped(text) or None
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(sheet, _escaped(text))
    cell.data_type = "s"  # not a formula, nor an error
    return cell


def _form_cell(sheet: "Worksheet", value: Any, row_number: int) -> "Cell":
    from openpyxl.cell import Cell, WriteOnlyCell
    from openpyxl.styles import Alignment

    cell = _cell(sheet, value, row_number)
    if not isinstance(cell, Cell):
        cell = WriteOnlyCell(sheet, cell)
    cell.alignment = Alignment(wrap_text=True, vertical="top")
    if cell.value is None:
        cell.number_format = "@"  # What is typed stays text: Excel would make 7 of 007, and a date of 1/2.
    return cell


def _lay_out_form(sheet: "Worksheet", columns: int, choices: Sequence[str]) -> None:
    """The choices get a sheet of their own, as a list written into the rule may have only 255 characters."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    last = get_column_letter(columns)
    sheet.freeze_panes = "A2"
    sheet.column_dimensions[get_column_letter(columns - 1)].width = 100
    sheet.column_dimensions[last].width = 35
    listed = sheet.parent.create_sheet("classes")
    for number, choice in enumerate(choices, 1):
        listed.append([_cell(listed, choice, number)])
    rule = DataValidation("list", f"classes!$A$1:$A${len(choices)}", showErrorMessage=False)  # A new one may be typed.
    rule.add(f"{last}2:{last}{MAX_SHEET_ROWS}")
    sheet.data_validations.append(rule)


def _is_native(value: Any) -> bool:
    """Whether Excel holds this value as it is. It would round a long number, and knows no time zones."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < EXACT_BELOW
    return isinstance(value, date) and value.year >= 1900 and getattr(value, "tzinfo", None) is None


def _too_much(what: str) -> SecondguessError:
    return SecondguessError(f"Excel holds at most {what}. Write a .csv, .jsonl or .parquet file instead.")
