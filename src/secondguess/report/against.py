"""`tables --against RUN`: each run minus that one, and each recipe minus its recipe."""

from contextlib import suppress
from functools import cache, partial

import pandas as pd

from secondguess.data.copies import clusters
from secondguess.errors import SecondguessError
from secondguess.evaluation.bootstrap import Resampled, resample
from secondguess.evaluation.comparison import Comparison, compare, holm
from secondguess.evaluation.metrics import METRICS
from secondguess.evaluation.scores import Score, confidence_scores
from secondguess.report.differences import COMPARABLE, DRAWS, INTERVALS, SHOWN, difference, paired, paired_cells
from secondguess.report.recipes import Recipe, data_digest, label, settings_digest
from secondguess.report.results import run_metric
from secondguess.report.sweep_tables import MetricRow, metric_table
from secondguess.report.table import Table, with_interval
from secondguess.store.runs import MANIFEST, Run

LEVEL = 0.05
BOTH, ROWS_ALONE = "rows and seeds", "rows alone"  # what an interval covers
COLUMNS = ["recipe", "metric", "difference", "low", "high", "p_value", "uncorrected_p_value", "seeds", "covers"]


def against_table(recipes: list[Recipe], other: Run, asked: list[str] | None) -> Table:
    """Each run's calibrated score minus that of `other`. The recipes were tested on the same rows as it."""
    metrics = _metrics(asked)
    theirs = confidence_scores(other.predictions)["calibrated"]
    labels = label(recipes)
    rows: list[MetricRow] = []
    for recipe, names in labels.cells.items():
        bold = False if settings_digest(recipe.first) == settings_digest(other) else None
        for run, scores in zip(recipe.runs, recipe.scores, strict=True):
            if run.folder.samefile(other.folder):
                continue
            same = _answers([run]) == _answers([other])
            cells = paired_cells(partial(difference, other, [(scores["calibrated"], theirs)]), metrics, same, bold)
            rows.append(([*names, str(run.config["seed"]), "same" if same else "different"], cells))
    if not rows:
        raise SecondguessError(
            f"--against: no other run was tested on the same rows as {other.folder}. Name a run of the same dataset."
        )
    notes = [
        *labels.notes,
        COMPARABLE,
        f"{INTERVALS} It compares two trained models, and does not cover the choice of seed.",
        "The same recipe at another seed is never bold. The table against_recipe compares recipes.",
    ]
    title = f"Each run minus {'/'.join(other.folder.resolve().parts[-2:])}"
    return metric_table(title, [*labels.header, "seed", "predictions"], rows, notes, keep_empty=bool(asked))


def recipe_table(recipes: list[Recipe], other: Run, asked: list[str] | None) -> Table:
    """Each other recipe's calibrated score minus that of `other`'s recipe, across their seeds."""
    reference = _recipe_of(other, recipes)
    rivals = [recipe for recipe in recipes if settings_digest(recipe.first) != settings_digest(other)]
    labels = label([*rivals, reference])
    wanted = [(recipe, metric) for recipe in rivals for metric in _metrics(asked)]
    fair = [
        (recipe, metric)
        for recipe, metric in wanted
        if METRICS[metric].across_predictions or _answers(recipe.runs) == _answers(reference.runs)
    ]
    found = _compared(wanted if asked else fair, reference, labels.names)

    rows = []
    for row in found.itertuples():
        bold = row.covers == BOTH and row.p_value < LEVEL
        cell = with_interval((row.difference, row.low, row.high), 4, bold=bold)
        p_value = f"{row.p_value:.3f}" if row.p_value >= 0.001 else "< 0.001"
        rows.append([row.recipe, str(row.seeds), METRICS[row.metric].title, cell, p_value, row.covers])

    notes = [
        *labels.notes,
        f"The reference has the seeds {', '.join(map(str, sorted(reference.by_seed)))}.",
        "Brackets hold a 95% interval for that difference alone. The p-values have Holm's correction for the whole "
        f"table, and a difference is bold if its p-value is under {LEVEL}.",
    ]
    if not rivals:
        notes.append("No other recipe was tested on the same rows.")
    if ROWS_ALONE in found["covers"].tolist():
        notes.append(
            "Where a recipe has one seed, the interval covers the choice of test rows alone, and nothing is bold. "
            "Run both recipes with seed=0,1,2."
        )
    if fair != wanted:
        notes.append(COMPARABLE if asked else f"{COMPARABLE} They are shown only if --metrics names them.")
    header = ["recipe", "seeds", "metric", "difference", "p-value", "interval covers"]
    return Table(f"Each recipe minus {labels.names[reference]}", header, rows, notes, csv=found.to_dict("list"))


def _compared(wanted: list[tuple[Recipe, str]], reference: Recipe, names: dict[Recipe, str]) -> pd.DataFrame:
    """A row of `COLUMNS` for each recipe and metric, unless the metric is undefined for a seed."""
    by_seed = cache(_resampled)
    rows = []
    for recipe, metric in wanted:
        ours, theirs = by_seed(recipe, metric), by_seed(reference, metric)
        if ours and theirs:
            covers = BOTH if min(len(ours), len(theirs)) > 1 else ROWS_ALONE
            rows.append((names[recipe], metric, *compare(ours, theirs), len(ours), covers))
    found = pd.DataFrame(rows, columns=["recipe", "metric", *Comparison._fields, "seeds", "covers"])
    return found.assign(uncorrected_p_value=found["p_value"], p_value=holm(found["p_value"].tolist()))[COLUMNS]


def _resampled(recipe: Recipe, name: str) -> list[Resampled]:
    """Each seed's metric on bootstrap samples, which are the same for runs with the same test rows."""
    metric = run_metric(recipe.first, name)
    groups = clusters(recipe.first.predictions)

    def drawn(score: Score) -> Resampled | None:
        return resample(lambda rows: score.take(rows).measure(metric), len(groups), DRAWS, groups)

    found = [drawn(scores["calibrated"]) for scores in recipe.scores]
    return list(filter(None, found)) if all(found) else []


def _recipe_of(run: Run, recipes: list[Recipe]) -> Recipe:
    """The run and its repeats at other seeds, from among the recipes and from its own sweep."""
    candidates = [run, *(repeat for recipe in recipes for repeat in recipe.runs)]
    if run.manifest.get("sweep"):
        for manifest in sorted(run.folder.resolve().parent.glob(f"*/{MANIFEST}")):
            with suppress(SecondguessError):
                candidates.append(Run.open(manifest.parent))
    settings, data = settings_digest(run), data_digest(run)
    by_seed: dict[int, Run] = {}
    for candidate in candidates:
        if settings_digest(candidate) == settings and data_digest(candidate) == data:
            by_seed.setdefault(candidate.config["seed"], candidate)
    return Recipe(list(by_seed.values()))


def _metrics(asked: list[str] | None) -> list[str]:
    if metrics := paired(asked or SHOWN):
        return metrics
    raise SecondguessError(f"--against pairs test rows, so --metrics must name one of {', '.join(paired([*METRICS]))}.")


def _answers(runs: list[Run]) -> set[tuple[str, ...]]:
    return {tuple(run.predictions["prediction"]) for run in runs}
