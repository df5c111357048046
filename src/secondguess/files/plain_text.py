"""What a text file holds: a table, pairs of a text and a label, fastText's labelled lines, or one text a line."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.columns import (
    ANY_LABEL,
    HEADER_WITHIN,
    ColumnSpec,
    filled,
    find_header,
    looks_like_data,
    under_header,
)
from secondguess.files.options import option
from secondguess.files.streams import TextFile
from secondguess.files.table import MAX_CHARACTERS, MAX_COLUMNS, InputTable, Row, new_row

USUAL = (",", ";", "|", "\t")  # separators. Texts are less likely to hold the later ones.
_MARK = re.compile(r""" - |(?<= )[^\w\s.]{2,}(?= )|([^\w\s.,'"?!()])\1*""")  # what an unusual separator can be
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
SAMPLE = 1000  # rows by which a file is judged
MANY_LINES = 10  # So many in one cell are not all as wide as a row by chance.


class Fit(NamedTuple):
    """How well a separator explains the top of a file."""

    separator: str
    names: int  # required columns in the header
    has_columns: bool  # whether the header has more than one
    agreeing: int  # rows as wide as the header, itself included
    regular: bool  # whether those are all the rows


def read_delimited(file: TextFile, specs: Sequence[ColumnSpec]) -> InputTable:
    """A `.csv` or `.tsv` file."""
    fit = _best_fit(file, specs)
    if not fit.names or (_needs_columns(specs) and not fit.has_columns):
        _refuse_unusual_separator(file, fit)
    label_side = _label_side(file, fit.separator) if fit.separator == file.separator else None
    text = Delimited(file, fit.separator)

    # With a tab or an unusual separator, spreadsheets quote cells, but most programs write quotes as they come.
    may_be_plain = fit.separator not in (",", ";", "|")
    has_quotes = not may_be_plain or text.has_quoted_cells()
    quotes_are_text = may_be_plain and has_quotes and text.has_bad_quotes()
    if has_quotes and not quotes_are_text and len(fit.separator) == 1:
        rows = text.quoted_rows()
    else:
        rows = text.plain_rows(None if fit.separator in USUAL else label_side)

    if label_side is None or fit.names:
        table = under_header(file.name, rows, specs)
    else:
        table = _read_pairs(file.name, rows, label_side, specs)
    if quotes_are_text:
        table.note(f"{file.name}: quotes were read as part of the text, and each line as a row.")
    return table


def read_text(file: TextFile, specs: Sequence[ColumnSpec]) -> InputTable:
    """A `.txt` file."""
    if _has_header(file, specs):
        table = read_delimited(file, specs)
        if not _needs_columns(specs):
            table.note(f"{file.name} has columns, so it was read as a table and not as one text a line.")
        return table
    if _is_separated(file) or any(spec.position for spec in specs):
        return read_delimited(file, specs)
    top = file.top_lines(HEADER_WITHIN)
    if sum(bool(_FASTTEXT_LABEL.search(line)) for line in top) > len(top) / 2:
        return InputTable(file.name, ["text", "label"], _fasttext_rows(file))
    if _needs_columns(specs):
        return read_delimited(file, specs)
    if len(top) > 1 and all("\t" in line.strip() for line in top):
        raise SecondguessError(
            f"{file.name} has a tab in every line. If those are part of the texts, replace them with spaces. "
            f"If it is a table, add:\n  {option('separator', 'tab', file.dialect.form)}"
        )
    # Blank lines count too, so that output lines match input lines.
    rows = (Row(f"line {number}", [line.rstrip("\r\n")], number) for number, line in enumerate(file.lines(), 1))
    return InputTable(file.name, [specs[0].chosen or specs[0].obvious[0]], rows)


def _needs_columns(specs: Sequence[ColumnSpec]) -> bool:
    return sum(spec.required for spec in specs) > 1


def _has_header(file: TextFile, specs: Sequence[ColumnSpec]) -> bool:
    """A first line such as "question, if I may" is no header, unless the lines below it have columns too."""
    fit = _best_fit(file, specs)
    if not (fit.names and fit.has_columns):
        return False
    names_a_label = _best_fit(file, [specs[0], ANY_LABEL]).names > 1
    return _needs_columns(specs) or names_a_label or (fit.regular and fit.agreeing > 1)


def _is_separated(file: TextFile) -> bool:
    """Whether a separator was given for this file, or is inherited and splits off a label here too."""
    if not file.separator:
        return False
    return "separator" not in file.dialect.inherited or _label_side(file, file.separator) is not None


def _best_fit(file: TextFile, specs: Sequence[ColumnSpec]) -> Fit:
    """A separator that was given for this file is used. An inherited one competes with the usual ones."""
    if file.separator and "separator" not in file.dialect.inherited:
        return _fit(file, file.separator, specs)
    fits = [_fit(file, separator, specs) for separator in (*USUAL, file.separator) if separator]
    with_columns = [fit for fit in reversed(fits) if fit.has_columns]  # Of two equal ones, the rarer comes first.
    best = max([*with_columns, *fits], key=lambda fit: (fit.names, fit.has_columns, fit.agreeing))
    return fits[-1] if not best.names and _is_separated(file) else best


def _fit(file: TextFile, separator: str, specs: Sequence[ColumnSpec]) -> Fit:
    top = Delimited(file, separator).top_rows(HEADER_WITHIN)
    header = find_header(top, specs)
    widths = [len(row.cells) for row in top[header.place :]] or [0]
    return Fit(
        separator,
        names=header.names,
        has_columns=widths[0] > 1,
        agreeing=widths.count(widths[0]),
        regular=len(set(widths)) == 1,
    )


def _refuse_unusual_separator(file: TextFile, fit: Fit) -> None:
    """Propose a mark that is in every line, and splits off a label or gives regular columns."""
    lines = file.top_lines(SAMPLE)
    if len(lines) < 10 or lines[0].lstrip().startswith(("{", "[")):
        return
    is_table = fit.has_columns and fit.regular
    marks = dict.fromkeys(match[0] for match in _MARK.finditer(lines[0]))
    for mark in sorted(marks, key=len, reverse=True):
        counts = {line.count(mark) for line in lines}
        is_in_dates = mark in "-/:"
        if 0 in counts or mark in USUAL or (is_table and is_in_dates):
            continue
        gives_columns = len(counts) == 1 and not is_in_dates and not is_table
        if gives_columns or _label_side(file, mark) is not None:
            if mark == fit.separator:
                return
            remedy = option("separator", mark, file.dialect.form)
            raise SecondguessError(f"{file.name} seems to have {mark!r} between its cells. Add:\n  {remedy}")


def _label_side(file: TextFile, separator: str) -> int | None:
    """For lines such as `the invoice is wrong@billing`, the label's index: 0 or -1. None for any other lines."""
    lines = file.top_lines(SAMPLE)
    rows = [line.split(separator) for line in lines]
    split = [row for row in rows if len(row) > 1]
    if not lines or len(split) < 0.9 * len(lines) or all(len(row) > 2 for row in rows):
        return None
    for side in (-1, 0):
        labels = [row[side].strip() for row in split]
        are_short = sum(map(len, labels)) < sum(map(len, lines)) / 2 and all(len(name.split()) <= 5 for name in labels)
        repeat = len(lines) < 20 or 1 < len(set(labels)) <= len(labels) / 2
        if any(labels) and are_short and repeat:
            return side
    return None


def _read_pairs(name: str, rows: Iterator[Row], label_side: int, specs: Sequence[ColumnSpec]) -> InputTable:
    """Two columns that have no header are the text and the label."""
    top = list(islice(rows, SAMPLE))
    if not top or len(top[0].cells) != 2 or not looks_like_data(top[0].cells, top[1:]):
        return under_header(name, chain(top, rows), specs)
    text = specs[0].obvious[0]
    header = ["label", text] if label_side == 0 else [text, "label"]
    table = under_header(name, chain([Row("", header, 0)], top, rows), specs)
    table.note(f"{name} has no header, so each line was read as a {header[0]} and then a {header[1]}.")
    return table


def _fasttext_rows(file: TextFile) -> Iterator[Row]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            labels = _FASTTEXT_LABEL.findall(line)
            label = labels if len(labels) > 1 else "".join(labels)
            yield Row(f"line {number}", [_FASTTEXT_LABEL.sub("", line).strip(), label], number)


class BadQuotes(SecondguessError):
    """The file's quotes cannot be quoting."""


@dataclass(frozen=True)
class Delimited:
    """Each way of reading gives the rows that are not blank."""

    file: TextFile
    separator: str

    def plain_rows(self, label_side: int | None = None) -> Iterator[Row]:
        """Each line is a row, and quotes are part of its text. With a `label_side`, so are further separators."""
        for number, ended in enumerate(self.file.lines(), 1):
            line = ended.rstrip("\r\n")
            if not line.replace(self.separator, "").strip():
                continue
            if label_side is None:
                cells = line.split(self.separator)
            else:
                cells = line.rsplit(self.separator, 1) if label_side == -1 else line.split(self.separator, 1)
            yield Row(f"line {number}", cells, number)

    def quoted_rows(self) -> Iterator[Row]:
        """As a spreadsheet writes them: a quoted cell may hold separators and line breaks."""
        return self._parse(strict=True, skip_spaces=self._has_spaces_before_quotes())

    def top_rows(self, count: int) -> list[Row]:
        """Whatever the quotes are like, since the separator may be a wrong guess."""
        top = []
        with suppress(BadQuotes):
            for row in islice(self._parse(strict=False, skip_spaces=True), count):
                top.append(row._replace(cells=row.cells[:MAX_COLUMNS]))
        return top

    def has_quoted_cells(self) -> bool:
        return self._holds(f'"(?<![^{self._cell_ends}]")') or self._has_spaces_before_quotes()

    def has_bad_quotes(self) -> bool:
        try:
            for _ in self.quoted_rows():
                pass
        except BadQuotes:
            return True
        return False

    def _has_spaces_before_quotes(self) -> bool:
        """As in `7, "late, again"`. In any other file, the spaces at the start of a cell belong to the cell."""
        ends = self._cell_ends
        after_cell_start = f'(?<![^ {ends}] ")'
        opens_a_cell = f'(?:"")*+[^"{ends}]|"[{ends}]'  # Within a quoted cell, a quote is doubled or the last.
        return self._holds(f' "{after_cell_start}(?:{opens_a_cell})')

    @property
    def _cell_ends(self) -> str:
        return re.escape(self.separator) + "\r\n"

    def _holds(self, pattern: str) -> bool:
        """The search is quick only if the pattern starts with fixed characters, so ours look behind for the rest."""
        return any('"' in block and re.search(pattern, block) for block in self.file.blocks())

    def _parse(self, strict: bool, skip_spaces: bool) -> Iterator[Row]:
        if len(self.separator) > 1 or self.separator in '"\r\n':  # The csv module takes none of these.
            yield from self.plain_rows()
            return
        csv.field_size_limit(MAX_CHARACTERS + 1)
        reader = csv.reader(self.file.lines(), delimiter=self.separator, skipinitialspace=skip_spaces, strict=strict)
        line = 1
        try:
            for cells in reader:
                last_line = reader.line_num
                if strict and last_line > line and self._joins_rows(cells):
                    raise BadQuotes(
                        f"{self.file.name}, line {line}: a stray quote here and another on line {last_line} join whole "
                        "rows into one cell. Remove both. If that cell really is one text, save the table as .xlsx or "
                        ".jsonl instead."
                    )
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield new_row((f"line {line}", cells, line))
                line = last_line + 1
        except csv.Error as error:
            raise BadQuotes(
                f"{self.file.name}, line {line}: {error}. A quoted text must be closed right before the separator, "
                f"with no space between, have its own quotes doubled, and be at most {MAX_CHARACTERS:,} characters "
                "long."
            ) from error

    def _joins_rows(self, cells: Sequence[str]) -> bool:
        """Whether a record of several lines is really several rows, and not one row with line breaks in a text."""
        record = self.separator.join(cells)
        if len(cells) < 2 or record.count(self.separator) < 2 * (len(cells) - 1):
            return False
        lines = (line.split(self.separator) for line in re.split("[\r\n]", record))
        rows = [row for row in lines if "".join(row).strip()]
        if len(rows) < 2 or any(len(row) != len(cells) for row in rows):
            return False
        labels = {
            index: values | {cells[index].strip()} for index, values in self._labels.items() if index < len(cells)
        }

        def has_label(row: list[str]) -> bool:
            return any(row[index].strip() in values for index, values in labels.items())

        def is_prose(row: list[str]) -> bool:
            return any(cell.startswith(" ") for cell in row) and not has_label(row)

        if labels and len(rows) < MANY_LINES:  # A swallowed row brings its label along.
            likely = [row for row in rows if has_label(row)]
        elif self.separator == ",":  # Two lines prove nothing, as one may hold a number like 1,000.
            likely = [row for row in rows if len(rows) > 2 and not is_prose(row)]
        else:
            likely = rows
        return sum(filled(row) > 1 for row in likely) > len(rows) / 2

    @cached_property
    def _labels(self) -> dict[int, set[str]]:
        """At the top of the file, the values of each column that has only a few."""
        top = [row.cells for row in self.top_rows(SAMPLE)]
        rows = [cells for cells in top if len(cells) == len(top[-1])][1:]
        columns = [{cell.strip() for cell in column} for column in zip(*rows, strict=True)]
        return {index: values for index, values in enumerate(columns) if 1 < len(values) <= len(rows) / 2}
