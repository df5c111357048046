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
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.files.columns import ColumnSpec
from secondguess.files.headers import HEADER_WITHIN, find_header, under_header
from secondguess.files.table import MAX_COLUMNS, InputTable, Row, ZeroPadded, literal, unpacking

MAX_SHEET_ROWS, MAX_CELL_CHARACTERS, EXACT_BELOW = 1_048_576, 32_767, 10**15
WIDTH_WITHIN = 1000  # rows that are not blank

# A workbook spells the characters that XML lacks as _x000D_, and the first underscore of such a text as _x005F_.
_ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_TO_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def read_spreadsheet(path: Path, name: str, specs: Sequence[ColumnSpec]) -> InputTable:
    """The first sheet that has the wanted columns, and a visible one if there is a choice."""
    from openpyxl import load_workbook

    def rank(sheet: Any) -> tuple[int, bool, bool]:
        top = list(islice(_rows(sheet, name), HEADER_WITHIN))
        return find_header(top, specs)[1], sheet.sheet_state == "visible", bool(top)

    with unpacking(name, "xlsx"), warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        sheets = load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True).worksheets
    if not sheets:
        raise SecondguessError(f"{name} is empty.")
    sheet = max(sheets, key=rank)
    rows = _rows(sheet, name)
    top = list(islice(rows, WIDTH_WITHIN))
    width = max((len(row.cells) for row in top), default=0)
    even = (Row(where, [*cells[:width], *[None] * (width - len(cells))], n) for where, cells, n in chain(top, rows))
    table = under_header(name, even, specs)
    if len(sheets) > 1:
        table.notes.append(f"{name}: only the sheet '{sheet.title}' was read.")
    return table


def _rows(sheet: Any, name: str) -> Iterator[Row]:
    """The rows that are not blank, each up to its last filled cell."""
    with unpacking(name, "xlsx"):
        sheet.reset_dimensions()  # Some programs write them wrong.
        for number, cells in enumerate(islice(sheet.iter_rows(), MAX_SHEET_ROWS), 1):
            end = len(cells)
            while end and ((last := cells[end - 1].value) is None or not str(last).strip()):
                end -= 1
            if end:
                yield Row(f"row {number}", [_value(cell) for cell in cells[:end]], number)


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str) and "_x" in value:
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value).replace("\r\n", "\n")
    if type(value) is int and not cell.number_format.strip("0") and len(cell.number_format) > len(str(value)):
        return ZeroPadded(value)
    return value


def write_spreadsheet(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], choices: Sequence[str] | None = None
) -> None:
    """With `choices`, it is a form: the last column is to be filled in, and offers them in a drop-down list."""
    from openpyxl import Workbook
    from openpyxl.cell import Cell, WriteOnlyCell
    from openpyxl.styles import Alignment

    def too_much(what: str) -> SecondguessError:
        return SecondguessError(f"Excel holds at most {what}. Write a .csv, .jsonl or .parquet file instead.")

    def cell(value: Any, number: int) -> Any:
        if _is_native(value):
            return value
        text = _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", literal(value))
        if len(text.encode("utf-16-le")) > 2 * MAX_CELL_CHARACTERS:
            raise too_much(f"{MAX_CELL_CHARACTERS:,} characters in a cell, and row {number:,} has a longer one")
        if not text.startswith(("=", "#")):
            return text or None
        typed = WriteOnlyCell(sheet, text)
        typed.data_type = "s"  # not a formula, nor an error
        return typed

    def form_cell(value: Any, number: int) -> Any:
        value = cell(value, number)
        made = value if isinstance(value, Cell) else WriteOnlyCell(sheet, value)
        made.alignment = Alignment(wrap_text=True, vertical="top")
        if value is None:
            made.number_format = "@"  # What is typed stays text: Excel would make 7 of 007, and a date of 1/2.
        return made

    if len(header) > MAX_COLUMNS:
        raise too_much(f"{MAX_COLUMNS:,} columns")
    book = Workbook(write_only=True)
    with closing(book.create_sheet("results" if choices is None else "review")) as sheet:
        if choices is not None:
            _lay_out_form(book, sheet, len(header), [cell(choice, 1) for choice in choices])
        for number, row in enumerate(chain([header], rows), 1):
            if number > MAX_SHEET_ROWS:
                raise too_much(f"{MAX_SHEET_ROWS:,} rows in a sheet")
            sheet.append([(cell if choices is None else form_cell)(value, number) for value in row])
    book.save(path)


def _lay_out_form(book: Any, sheet: Any, columns: int, choices: list[Any]) -> None:
    """The choices get a sheet of their own, as a list written into the rule may have only 255 characters."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    before, last = get_column_letter(columns - 1), get_column_letter(columns)
    sheet.freeze_panes = "A2"
    sheet.column_dimensions[before].width, sheet.column_dimensions[last].width = 100, 35
    listed = book.create_sheet("classes")
    for choice in choices:
        listed.append([choice])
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
