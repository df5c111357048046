"""Lines such as `the invoice is wrong@billing`: a text and a label, with no quoting and often no header."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from secondguess.files.streams import TextFile
from secondguess.files.table import Row

USUAL = (",", ";", "|", "\t")
SAMPLE = 1000  # lines
_MARK = re.compile(r""" - |(?<= )[^\w\s.]{2,}(?= )|([^\w\s.,'"?!()])\1*""")


def top_lines(file: TextFile) -> list[str]:
    return [line.rstrip("\r\n") for line in islice(filter(str.strip, file.lines()), SAMPLE)]


def label_side(lines: Sequence[str], separator: str) -> int | None:
    """0 if the lines are a label, the separator and a text; 1 if the label comes last; None if neither."""
    parts = [line.split(separator) for line in lines]
    widths = [len(one) for one in parts]
    if not parts or sum(width > 1 for width in widths) < 0.9 * len(parts) or min(widths) > 2:
        return None
    for side in (1, 0):
        labels = [one[-side].strip() for one in parts if len(one) > 1]
        short = sum(map(len, labels)) < sum(map(len, lines)) / 2 and max(len(one.split()) for one in labels) <= 5
        if short and any(labels) and (len(lines) < 20 or 1 < len(set(labels)) <= len(labels) / 2):
            return side
    return None


def split_rows(file: TextFile, separator: str, side: int | None) -> Iterator[Row]:
    """With the label's `side`, a text may hold the separator too."""
    for number, line in enumerate(file.lines(), 1):
        if (line := line.rstrip("\r\n")).replace(separator, "").strip():
            cells = line.rsplit(separator, 1) if side else line.split(separator, -1 if side is None else 1)
            yield Row(f"line {number}", cells, number)


def unusual_separator(file: TextFile, has_columns: bool) -> str | None:
    """One that a refusal can propose: a mark that is in every line, and splits off a label or gives regular columns.

    If a usual one already `has_columns`, that takes a label, and a mark that dates and times do not hold.
    """
    if len(lines := top_lines(file)) < 10 or lines[0].lstrip().startswith(("{", "[")):
        return None
    for mark in sorted(dict.fromkeys(match[0] for match in _MARK.finditer(lines[0])), key=len, reverse=True):
        counts, in_dates = {line.count(mark) for line in lines}, mark in "-/:"
        if 0 in counts or mark in USUAL or (has_columns and in_dates):
            continue
        if label_side(lines, mark) is not None or (len(counts) == 1 and not (in_dates or has_columns)):
            return mark
    return None
