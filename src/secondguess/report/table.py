"""A table of text, and its forms: Markdown, CSV, LaTeX and the terminal's. In each, a cell stays text."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import rich.box
import rich.table
from rich.text import Text

from secondguess.console import printable
from secondguess.files.writing import write_csv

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
MISSING = "–"
PARTS = ("value", "sd", "low", "high")
HEADER_WIDTH, CELL_WIDTH, PAGE_LINES = 12, 26, 44  # in LaTeX: characters in a line of a cell, and lines in a float


class Cell(str):
    """A cell's text, with the unrounded numbers that it shows: any of `PARTS`."""

    numbers: Mapping[str, float] = {}


class Bold(Cell):
    """A cell to be set in bold."""

    bold = True


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    csv: list[list[Any]] | None = None  # the header and rows of the CSV file, if it has a layout of its own

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join(f"| {' | '.join(map(markdown_text, line))} |" for line in lines)
        return "\n\n".join([f"## {markdown_text(self.title)}", body, *map(markdown_text, self.notes)]) + "\n"

    def latex(self, label: str) -> str:
        """It needs the packages booktabs and graphicx.

        Long cells are folded, and a long table continues in further floats. What is still wider than the line shrinks.
        """
        header = _latex_row([_folded(name, HEADER_WIDTH) for name in self.header], "b")
        pages: list[list[str]] = [[]]
        height = 0
        for row in self.rows:
            cells = [_folded(cell, CELL_WIDTH) for cell in row]
            if (height := height + max(map(len, cells))) > PAGE_LINES:
                pages.append([])
                height = max(map(len, cells))
            pages[-1].append(_latex_row(cells, "t"))
        title, notes, lines = _latex_text(self.title), _latex_text(" ".join(self.notes)), []
        for page, rows in enumerate(pages, 1):
            lines += [
                r"\begin{table}[htbp]\centering",
                rf"\caption{{{title}}}\label{{tab:{label}}}" if page == 1 else rf"Table~\ref{{tab:{label}}}, continued",
                r"\par\smallskip\small\setlength{\tabcolsep}{4pt}\sbox0{%",
                rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}}\resizebox{\ifdim\wd0>\linewidth\linewidth\else\wd0\fi}{!}{\usebox0}",
                *[rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}"] * (page == len(pages)),
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"

    def terminal(self) -> rich.table.Table:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, title=Text(printable(self.title)), title_justify="left")
        for index, name in enumerate(self.header):
            table.add_column(Text(printable(name)), justify="right" if index else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(printable(cell), "bold" if isinstance(cell, Bold) else "") for cell in row))
        table.collapse_padding, table.pad_edge, table.min_width = True, False, len(self.title)
        return table

    def save(self, stem: Path) -> None:
        stem.with_suffix(".md").write_text(self.markdown(), encoding="utf-8")
        stem.with_suffix(".tex").write_text(self.latex(stem.name), encoding="utf-8")
        with stem.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
            header, *rows = self.csv or self._with_numbers()
            write_csv(file, header, [rows])

    def _with_numbers(self) -> list[list[Any]]:
        """The header and the cells. Further columns, such as `AURC low`, hold the cells' numbers."""
        lines: list[list[Any]] = [list(line) for line in (self.header, *self.rows)]
        for (name, *cells), part in product(zip(self.header, *self.rows, strict=True), PARTS):
            numbers = [cell.numbers.get(part, "") if isinstance(cell, Cell) else "" for cell in cells]
            if any(one != "" for one in numbers):
                for line, added in zip(lines, [f"{name} {part}", *numbers], strict=True):
                    line.append(added)
        return lines


def markdown_text(cell: str) -> str:
    text = re.sub(r"([\\`*|<>&$~]|\](?=[(\[])|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(printable(cell).split()))
    return f"**{text}**" if isinstance(cell, Bold) else text


def _folded(cell: str, width: int) -> list[str]:
    """A cell's lines in LaTeX. An interval goes under its value."""
    parts = re.split(r"(?<=\d) (?=\[[+−])", cell)
    lines = [line for part in parts for line in textwrap.wrap(part, width, break_long_words=False)] or [""]
    return [_latex_text(Bold(line) if isinstance(cell, Bold) else line) for line in lines]


def _latex_row(cells: list[list[str]], align: str) -> str:
    stack = r"\begin{tabular}[%s]{@{}l@{}}%s\end{tabular}"
    return " & ".join(stack % (align, r"\\".join(lines)) if lines[1:] else lines[0] for lines in cells) + r" \\"


def _latex_text(cell: str) -> str:
    """pdflatex stops at a character that it has no glyph for, so those are written as code points."""
    text = "".join(
        _LATEX.get(one, one if one.isascii() or re.fullmatch("[À-ÏÑ-ÖØ-Ýß-ïñ-öø-ý]", one) else f"U+{ord(one):04X}")
        for one in " ".join(printable(cell).split())
    )
    return rf"\textbf{{{text}}}" if isinstance(cell, Bold) else text


def number(value: float | None, digits: int = 3) -> str:
    return MISSING if value is None else f"{value:.{digits}f}"


def numeric(text: str, bold: bool = False, **numbers: float) -> Cell:
    cell = Bold(text) if bold else Cell(text)
    cell.numbers = {part: float(one) for part, one in numbers.items()}
    return cell


def with_interval(found: Sequence[float] | None, digits: int = 3, scale: float = 1, bold: bool = True) -> str:
    """A value and its interval, in bold if that excludes zero. A plain 0 is no difference at all."""
    if found is None:
        return MISSING
    value, low, high = (scale * one for one in found)
    text = f"{value:+.{digits}f} [{low:+.{digits}f}, {high:+.{digits}f}]".replace("-", "−") if any(found) else "0"
    return numeric(text, bold and (low > 0 or high < 0), value=value, low=low, high=high)
