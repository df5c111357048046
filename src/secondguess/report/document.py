"""The folder that `secondguess tables` writes."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from secondguess.console import printable
from secondguess.report.against import against_table, recipe_table
from secondguess.report.canvas import save_figures
from secondguess.report.differences import gains_table
from secondguess.report.recipes import Recipe, caveats, rows_digest
from secondguess.report.results import Results
from secondguess.report.shifts import Shifts
from secondguess.report.sweep_tables import scores_table, sweep_table
from secondguess.report.table import Table
from secondguess.store.files import digest, write_text
from secondguess.store.runs import Run

LATEX = r"""\documentclass{article}
\usepackage[margin=1.5cm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
%s\end{document}
"""


@dataclass
class Document:
    """Tables, figures and the frames behind them, each under the name of its file. `metrics` are the user's choice."""

    metrics: list[str] | None = None
    problems: list[str] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    frames: dict[str, pd.DataFrame] = field(default_factory=dict)

    def add_comparisons(self, results: Results, other: Run) -> None:
        rows = rows_digest(other)
        paired = []
        for recipe in results.recipes:
            if rows_digest(recipe.first) == rows:
                paired.append(recipe)
                continue
            for run in recipe.runs:
                self.problems.append(f"{run.folder} is not compared with {other.folder}: the test rows differ.")
        self.tables["against"] = against_table(paired, other, self.metrics)
        self.tables["against_recipe"] = recipe_table(paired, other, self.metrics)

    def add_sweeps(self, results: Results, root: Path) -> None:
        """Each folder of runs under `root` gets tables of its own. A word-level study has the paper's instead."""
        sweeps: dict[str, list[Recipe]] = {}
        for recipe in results.recipes:
            if "word_level" not in recipe.first.metrics:
                folder = "/".join(recipe.first.folder.relative_to(root).parts[:-1])
                sweeps.setdefault(folder, []).append(recipe)
        for folder, recipes in sweeps.items():
            sweep = results.only(recipes)
            suffix = f"_{folder}".rstrip("_") if re.fullmatch(r"[a-z0-9_-]*", folder) else f"_{digest(folder)[:8]}"
            for name, query in (("sweep", sweep_table), ("gains", gains_table), ("scores", scores_table)):
                if table := query(sweep, folder or root.resolve().name, self.metrics):
                    self.tables[name + suffix] = table
            shifts = Shifts(sweep)
            if shifts.cases:
                self.tables[f"shifts{suffix}"] = shifts.table()
                self.figures[f"shifts{suffix}"] = shifts.figure()
            if len(recipes) > 1:  # The tables say so too, but their CSV files have no notes.
                self.problems += caveats({recipe: recipe.name for recipe in recipes})

    def markdown(self) -> str:
        return "\n".join(table.markdown() for table in self.tables.values())

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            table.save(folder / name)
        for name, frame in self.frames.items():
            frame.to_parquet(folder / f"{name}.parquet")
        save_figures(self.figures, folder)
        write_text(folder / "all.tex", LATEX % "".join(f"\\input{{{name}}}\\clearpage\n" for name in self.tables))
        write_text(folder / "problems.txt", "".join(f"{printable(line)}\n" for line in self.problems))
