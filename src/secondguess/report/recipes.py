"""Recipe against recipe, across seeds: the table `against_recipe`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from secondguess.errors import SecondguessError
from secondguess.evaluation.bootstrap import Resampled
from secondguess.evaluation.comparison import compare, holm
from secondguess.report.collection import Group, data_digest, recipe_digest, rows_digest, varied
from secondguess.report.differences import COMPARABLE, paired_metrics
from secondguess.report.measuring import ACROSS_PREDICTIONS, TITLES, resampled
from secondguess.report.table import Bold, Table, with_interval
from secondguess.store.runs import MANIFEST, Run

LEVEL = 0.05
COLUMNS = ("recipe", "metric", "difference", "low", "high", "p_value", "uncorrected_p_value", "seeds", "covers")


def recipe_table(groups: list[Group], other: Run, metrics: Sequence[str] | None) -> Table:
    """For each other recipe with the same test rows, its calibrated score's metrics minus those of `other`'s recipe."""
    reference, rows = _recipe_of(other, groups), rows_digest(other)
    rivals = [
        group
        for group in groups
        if rows_digest(group.first) == rows and recipe_digest(group.first) != recipe_digest(other)
    ]
    theirs = cache(lambda name: _by_seed(reference, name))
    (*labels, own), notes = _names([*rivals, reference])
    found = [
        (label, group, name, compare(ours, theirs(name)))
        for label, group in zip(labels, rivals, strict=True)
        for name in paired_metrics(metrics)
        if metrics or _comparable(name, group, reference)
        if theirs(name) and (ours := _by_seed(group, name))
    ]
    lines: list[list[str]] = []
    records: list[list[object]] = [[*COLUMNS]]
    for (label, group, name, one), p_value in zip(found, holm([one.p_value for *_, one in found]), strict=True):
        across_seeds = min(len(group.runs), len(reference.runs)) > 1
        covers, cell = "rows and seeds" if across_seeds else "rows alone", with_interval(one[:3], 4, bold=False)
        cell = Bold(cell) if across_seeds and p_value < LEVEL else cell
        shown = f"{p_value:.3f}" if p_value >= 0.001 else "< 0.001"
        lines.append([label, str(len(group.runs)), TITLES[name], cell, shown, covers])
        records.append([label, name, *one[:3], p_value, one.p_value, len(group.runs), covers])

    notes += [
        f"The reference has the seeds {', '.join(map(str, sorted(reference.by_seed)))}.",
        "Brackets hold a 95% interval for that difference alone. The p-values have Holm's correction for the whole "
        f"table, and a difference is bold if its p-value is under {LEVEL}.",
    ]
    if not rivals:
        notes.append("No other recipe was tested on the same rows.")
    if any(line[-1] == "rows alone" for line in lines):
        notes.append(
            "Where a recipe has one seed, the interval covers the choice of test rows alone, and nothing is bold. "
            "Run both recipes with seed=0,1,2."
        )
    if not all(_comparable(name, group, reference) for group in rivals for name in paired_metrics(metrics)):
        notes.append(COMPARABLE + " They are shown only if --metrics names them." * (not metrics))
    header = ["recipe", "seeds", "metric", "difference", "p-value", "interval covers"]
    return Table(f"Each recipe minus {own}", header, lines, notes, records)


def _recipe_of(run: Run, groups: list[Group]) -> Group:
    """The run and its repeats at other seeds, from among the groups and from its own sweep."""
    candidates = [run, *(one for group in groups for one in group.runs)]
    for manifest in sorted(run.folder.resolve().parent.glob(f"*/{MANIFEST}")) if run.manifest.get("sweep") else ():
        with suppress(SecondguessError):
            candidates.append(Run.open(manifest.parent))
    recipe, data, by_seed = recipe_digest(run), data_digest(run), dict[int, Run]()
    for one in candidates:
        if recipe_digest(one) == recipe and data_digest(one) == data:
            by_seed.setdefault(one.config["seed"], one)
    return Group(list(by_seed.values()))


def _by_seed(group: Group, name: str) -> list[Resampled]:
    """Empty if the metric is undefined for any seed."""
    found = [resampled(run, scores["calibrated"], name) for run, scores in zip(group.runs, group.scores, strict=True)]
    return [one for one in found if one] if all(found) else []


def _names(groups: list[Group]) -> tuple[list[str], list[str]]:
    """The overrides that tell the recipes apart, or else their folders, with notes on what those hold."""
    keys, labels, notes = varied(groups)
    if keys == ["run"]:
        return [label[0] for label in labels], notes
    given = (" ".join(f"{key}={one.overrides[key]}" for key in keys if key in one.overrides) for one in groups)
    return [name or "the defaults" for name in given], notes


def _comparable(metric: str, *groups: Group) -> bool:
    answers = {frozenset(tuple(run.predictions["prediction"]) for run in group.runs) for group in groups}
    return metric in ACROSS_PREDICTIONS or len(answers) == 1
