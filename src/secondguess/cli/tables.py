"""`secondguess tables`: it reads finished runs, and trains nothing."""

import re
from argparse import Namespace

from secondguess.console import note, printable
from secondguess.errors import SecondguessError
from secondguess.experiment.compose import planned_jobs
from secondguess.papers import confidence_tables as paper_tables
from secondguess.papers.traffic_tables import traffic_figures, traffic_tables
from secondguess.papers.word_tables import word_level_table
from secondguess.report.canvas import save_figures
from secondguess.report.collection import Group, collect
from secondguess.report.differences import against_table, gains_table
from secondguess.report.measuring import TITLES, saved_metrics
from secondguess.report.recipes import recipe_table
from secondguess.report.shifts import shift_figure, shift_table
from secondguess.report.sweep_tables import scores_table, sweep_table
from secondguess.report.table import Table
from secondguess.store.files import digest, write_text
from secondguess.store.runs import Run

LATEX = (
    "\\documentclass{article}\n\\usepackage[margin=1.5cm]{geometry}\n\\usepackage{booktabs,graphicx}\n"
    "\\begin{document}\n%s\\end{document}\n"
)


def main(arguments: Namespace) -> None:
    root, output = arguments.folder, arguments.output or arguments.folder / "tables"
    groups, problems = collect(root, planned_jobs(root))
    metrics = None if arguments.metrics is None else _metrics(arguments.metrics, groups)
    tables: dict[str, Table] = {}
    if arguments.against:
        other = Run.open(arguments.against)
        tables["against"], unpaired = against_table(groups, other, metrics)
        tables["against_recipe"] = recipe_table(groups, other, metrics)
        problems += unpaired
    output.mkdir(parents=True, exist_ok=True)

    chosen, lacking = paper_tables.choose(groups)
    if chosen:
        tables |= {"table_1": paper_tables.table_1(chosen), "table_2": paper_tables.table_2(chosen)}
        tables["table_2_baselines"] = paper_tables.baselines_table(chosen)
        if len(scores := paper_tables.routing_scores(chosen)):
            scores.to_parquet(output / "table_3_scores.parquet")
            tables["table_3"] = paper_tables.table_3(scores)
        save_figures(paper_tables.figures(chosen), output)
    if studied := [group for group in groups if "word_level" in group.first.metrics]:
        tables["word_level"] = word_level_table(studied)
    if traffic := [group for group in groups if "traffic" in group.first.metrics]:
        tables |= traffic_tables(traffic)
        save_figures(traffic_figures(traffic), output)

    sweeps: dict[str, list[Group]] = {}
    for group in groups:
        if "word_level" not in group.first.metrics:
            sweeps.setdefault("/".join(group.first.folder.relative_to(root).parts[:-1]), []).append(group)
    for name, members in sweeps.items():
        suffix = f"_{name}".rstrip("_") if re.fullmatch(r"[a-z0-9_-]*", name) else f"_{digest(name)[:8]}"
        for stem, make in (("sweep", sweep_table), ("gains", gains_table), ("scores", scores_table)):
            if table := make(name or root.resolve().name, members, metrics):
                tables[stem + suffix] = table
        runs = [run for group in members for run in group.runs]
        if (table := shift_table(runs)) and (figure := shift_figure(runs)):
            tables[f"shifts{suffix}"] = table
            save_figures({f"shifts{suffix}": figure}, output)

    for name, table in tables.items():
        table.save(output / name)
    write_text(output / "all.tex", LATEX % "".join(f"\\input{{{name}}}\\clearpage\n" for name in tables))
    problems += lacking
    write_text(output / "problems.txt", "".join(f"{printable(line)}\n" for line in problems))
    print("\n".join(table.markdown() for table in tables.values()))
    for problem in problems:
        note(problem)
    note(f"Wrote {output}")


def _metrics(asked: str, groups: list[Group]) -> list[str]:
    """The names asked for. Each is one of our metrics, or a number that a user's callback saved."""
    saved = (item for group in groups for item in saved_metrics(group.first, "calibrated").items())
    known = dict.fromkeys([*TITLES, *(name for name, value in saved if isinstance(value, float))])
    names = list(dict.fromkeys(name.strip() for name in asked.split(",")))
    if unknown := [name for name in names if name not in known]:
        raise SecondguessError(f"--metrics: there is no metric '{unknown[0]}'. Choose among {', '.join(known)}.")
    return names
