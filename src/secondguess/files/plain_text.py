"""What a text file holds: a table, pairs of a text and a label, fastText's labelled lines, or one text a line."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from secondguess.errors import SecondguessError
from secondguess.files.columns import (
    ANY_LABEL,
    HEADER_WITHIN,
    ColumnSpec,
    find_header,
    looks_like_data,
    under_header,
)
from secondguess.files.delimited import SAMPLE, Delimited
from secondguess.files.options import option
from secondguess.files.streams import TextFile
from secondguess.files.table import InputTable, Row

USUAL = (",", ";", "|", "\t")  # separators. Texts are less likely to hold the later ones.
_MARK = re.compile(r""" - |(?<= )[^\w\s.]{2,}(?= )|([^\w\s.,'"?!()])\1*""")  # what an unusual separator can be
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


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
