"""A table of text, and its forms: Markdown, CSV, LaTeX and the terminal's. In each, a cell stays text."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import rich.box
import rich.table
from rich.text import Text

from secondguess.console import printable
from secondguess.files.writing import write_csv

HEADER_WIDTH, CELL_WIDTH, PAGE_LINES = 12, 26, 44  # in LaTeX: characters in a line of a cell, and lines in a float
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "†": r"\dag{}",
}


class NumberCell(str):
    """The text of a number. A CSV file holds the unrounded `numbers` instead: `value`, `sd`, `low` and `high`."""

    numbers: Mapping[str, float] = {}
    bold = False


MISSING: str = NumberCell("–")


def numeric(text: str, bold: bool = False, **numbers: float) -> NumberCell:
    cell = NumberCell(text)
    cell.bold = bold
    cell.numbers = {part: float(value) for part, value in numbers.items()}
    return cell


def number(value: float | None, digits: int = 3) -> str:
    return MISSING if value is None else mean_and_spread([value], digits)


def mean_and_spread(values: Sequence[float] | np.ndarray, digits: int = 3) -> str:
    """The mean and the sample standard deviation. One NaN leaves the cell empty."""
    mean = float(np.mean(values))
    if np.isnan(mean):
        return MISSING
    if len(values) == 1:
        return numeric(f"{mean:.{digits}f}", value=mean)
    spread = float(np.std(values, ddof=1))
    return numeric(f"{mean:.{digits}f} ± {spread:.{digits}f}", value=mean, sd=spread)


def with_interval(found: Sequence[float] | None, digits: int = 3, scale: float = 1, bold: bool | None = None) -> str:
    """A value and its interval, by default in bold if that excludes zero. A plain 0 is no difference at all."""
    if found is None:
        return MISSING
    value, low, high = (scale * part for part in found)
    if bold is None:
        bold = low > 0 or high < 0
    text = f"{value:+.{digits}f} [{low:+.{digits}f}, {high:+.{digits}f}]".replace("-", "−")
    return numeric(text if any(found) else "0", bold, value=value, low=low, high=high)


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    csv: Mapping[str, Sequence[object]] | None = None  # the columns of the CSV file, if it has a layout of its own

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join(f"| {' | '.join(map(_markdown, line))} |" for line in lines)
        return "\n\n".join([f"## {_markdown(self.title)}", body, *map(_markdown, self.notes)]) + "\n"

    def latex(self, label: str) -> str:
        """It needs the packages booktabs and graphicx.

        Long cells are folded, and a long table continues in further floats. What is still wider than the line shrinks.
        """
        header = _latex_row([_folded(name, HEADER_WIDTH) for name in self.header], align="b")
        caption = rf"\caption{{{_latex(self.title)}}}\label{{tab:{label}}}"
        pages = _latex_pages(self.rows)
        lines = []
        for page, rows in enumerate(pages, 1):
            lines += [
                r"\begin{table}[htbp]\centering",
                caption if page == 1 else rf"Table~\ref{{tab:{label}}}, continued",
                r"\par\smallskip\small\setlength{\tabcolsep}{4pt}\sbox0{%",
                rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}}\resizebox{\ifdim\wd0>\linewidth\linewidth\else\wd0\fi}{!}{\usebox0}",
            ]
            if page == len(pages):
                lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_latex(' '.join(self.notes))}}}")
            lines.append(r"\end{table}")
        return "\n".join(lines) + "\n"

    def terminal(self) -> rich.table.Table:
        table = rich.table.Table(
            title=Text(printable(self.title)),
            title_justify="left",
            box=rich.box.SIMPLE_HEAD,
            collapse_padding=True,
            pad_edge=False,
            min_width=len(self.title),
        )
        for index, name in enumerate(self.header):
            table.add_column(Text(printable(name)), justify="right" if index else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(printable(cell), "bold" if _is_bold(cell) else "") for cell in row))
        return table

    def save(self, stem: Path) -> None:
        stem.with_suffix(".md").write_text(self.markdown(), encoding="utf-8")
        stem.with_suffix(".tex").write_text(self.latex(stem.name), encoding="utf-8")
        names, columns = zip(*(self.csv.items() if self.csv else self._csv_columns()), strict=True)
        with stem.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(file, names, [list(zip(*columns, strict=True))])

    def _csv_columns(self) -> list[tuple[str, Sequence[object]]]:
        """A column of words stays. A column of numbers, such as AURC, becomes `AURC value`, `AURC sd` and so on."""
        columns: list[tuple[str, Sequence[object]]] = []
        for name, *cells in zip(self.header, *self.rows, strict=True):
            words = ["" if isinstance(cell, NumberCell) else cell for cell in cells]
            if any(words):
                columns.append((name, words))
            numbers = [cell.numbers if isinstance(cell, NumberCell) else {} for cell in cells]
            for part in ("value", "sd", "low", "high"):
                if any(part in found for found in numbers) or (part == "value" and not any(words)):
                    columns.append((f"{name} {part}", [found.get(part, "") for found in numbers]))
        return columns


def _is_bold(cell: str) -> bool:
    return isinstance(cell, NumberCell) and cell.bold


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _markdown(cell: str) -> str:
    text = re.sub(r"([\\`*|<>&$~]|\](?=[(\[])|(?<!\w)_|_(?!\w))", r"\\\1", _one_line(cell))
    return f"**{text}**" if _is_bold(cell) else text


def _latex(text: str) -> str:
    """pdflatex stops at a character that it has no glyph for, so those are written as code points."""
    escaped = "".join(_LATEX.get(character, character) for character in _one_line(text))
    return re.sub("[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ý]", lambda match: f"U+{ord(match[0]):04X}", escaped)


def _folded(cell: str, width: int) -> list[str]:
    """A cell's lines in LaTeX. An interval goes under its value."""
    parts = re.split(r"(?<=\d) (?=\[[+−])", cell)
    lines = [_latex(line) for part in parts for line in textwrap.wrap(part, width, break_long_words=False)]
    if _is_bold(cell):
        return [rf"\textbf{{{line}}}" for line in lines]
    return lines or [""]


def _latex_row(cells: list[list[str]], align: str) -> str:
    stack = r"\begin{tabular}[%s]{@{}l@{}}%s\end{tabular}"
    return " & ".join(stack % (align, r"\\".join(lines)) if lines[1:] else lines[0] for lines in cells) + r" \\"


def _latex_pages(rows: list[list[str]]) -> list[list[str]]:
    pages: list[list[str]] = [[]]
    used = 0
    for row in rows:
        cells = [_folded(cell, CELL_WIDTH) for cell in row]
        height = max(map(len, cells))
        if used + height > PAGE_LINES:
            pages.append([])
            used = 0
        pages[-1].append(_latex_row(cells, align="t"))
        used += height
    return pages
