"""A `.txt` file: a table, fastText's labelled lines, or one text a line."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from secondguess.files.columns import ANY_LABEL, ColumnSpec
from secondguess.files.delimited import best_separator, read_delimited
from secondguess.files.headers import HEADER_WITHIN
from secondguess.files.pairs import label_side, top_lines
from secondguess.files.streams import TextFile
from secondguess.files.table import InputTable, Row

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def read_text(file: TextFile, specs: Sequence[ColumnSpec]) -> InputTable:
    fit, name, given = best_separator(file, specs)[1], file.name, file.separator
    needs_columns = sum(column.required for column in specs) > 1
    # A first line such as "question, if I may" is no header, unless the lines below it have columns too.
    labelled = best_separator(file, [specs[0], ANY_LABEL])[1].names > 1
    has_header = fit.names and fit.several and (needs_columns or labelled or (fit.regular and fit.agreeing > 1))
    separated = given and ("separator" not in file.dialect.inherited or label_side(top_lines(file), given) is not None)
    if has_header or separated or any(column.position for column in specs):
        table = read_delimited(file, specs)
        if has_header and not needs_columns:
            table.notes.append(f"{name} has columns, so it was read as a table and not as one text a line.")
        return table
    top = list(islice(filter(str.strip, file.lines()), HEADER_WITHIN))
    if 2 * sum(bool(_FASTTEXT_LABEL.search(line)) for line in top) > len(top):
        return InputTable(name, ["text", "label"], _fasttext_rows(file))
    if needs_columns:
        return read_delimited(file, specs)
    # Blank lines count too, so that output lines match input lines.
    rows = (Row(f"line {number}", [line], number) for number, line in enumerate(file.lines(), 1))
    table = InputTable(name, [specs[0].chosen or specs[0].obvious[0]], rows)
    if len(top) > 1 and all("\t" in line.strip() for line in top):
        table.notes.append(f"{name}: each line was read as one text, tabs and all. For a table, add --format tsv.")
    return table


def _fasttext_rows(file: TextFile) -> Iterator[Row]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            labels = _FASTTEXT_LABEL.findall(line)
            label = labels if len(labels) > 1 else "".join(labels)
            yield Row(f"line {number}", [_FASTTEXT_LABEL.sub("", line).strip(), label], number)
