"""Paired differences on the same test rows: between a run's scores, between runs, and between recipes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pandas as pd

from secondguess.data.copies import clusters
from secondguess.errors import SecondguessError
from secondguess.evaluation.bootstrap import Comparison, Interval, Resampled, compare, holm, interval, resample
from secondguess.evaluation.metrics import METRICS, describe
from secondguess.evaluation.scores import ScoreColumn, confidence_scores, score_title
from secondguess.report.recipes import Recipe, data_digest, label, settings_digest
from secondguess.report.results import MetricRow, Results, metric_table, run_metric
from secondguess.report.run_tables import own_scores
from secondguess.report.table import MISSING, Table, with_interval
from secondguess.store.runs import MANIFEST, Run

DRAWS = 500
SHOWN = ["accuracy", "auroc", "aurc", "brier"]  # where the user names no metrics
INTERVALS = "A difference has a paired 95% bootstrap interval over test texts, and is bold only if that excludes zero."
COMPARABLE = (
    "Across different predictions, only these tell which is better: "
    f"{', '.join(metric.title for metric in METRICS.values() if metric.across_predictions)}. "
    "The other metrics can reward errors that are easy to foresee."
)

LEVEL = 0.05
BOTH, ROWS_ALONE = "rows and seeds", "rows alone"  # what an interval covers
COLUMNS = ["recipe", "metric", "difference", "low", "high", "p_value", "uncorrected_p_value", "seeds", "covers"]


def difference(run: Run, pairs: Sequence[tuple[ScoreColumn, ScoreColumn]], name: str) -> Interval | None:
    """The first score's metric minus the second's, on the rows that both rated, averaged over the pairs.

    One draw of the run's test texts serves both scores and every pair, so the interval is paired. It covers the choice
    of test texts, and not the spread over seeds.
    """
    metric = run_metric(run, name)
    both_rated = [~np.isnan(first.values + second.values) for first, second in pairs]

    def mean_gain(drawn: np.ndarray) -> float:
        gains = []
        for (first, second), rated in zip(pairs, both_rated, strict=True):
            rows = drawn[rated[drawn]]
            gains.append(first.take(rows).measure(metric) - second.take(rows).measure(metric))
        return float(np.mean(gains))

    return interval(mean_gain, len(run.predictions), DRAWS, clusters(run.predictions))


def gain(recipe: Recipe, of: str, over: str, metric: str) -> Interval | None:
    """The difference between two of a recipe's scores, averaged over its seeds."""
    if not all(of in scores and over in scores for scores in recipe.scores):
        return None
    return difference(recipe.first, [(scores[of], scores[over]) for scores in recipe.scores], metric)


def paired(metrics: list[str]) -> list[str]:
    """Those that follow from the test rows, so that their differences have intervals."""
    return [name for name in metrics if describe(name).measure]


def paired_cells(
    found: Callable[[str], Interval | None], metrics: list[str], same_answers: bool, bold: bool | None = None
) -> dict[str, str]:
    """Between different answers, a metric that does not tell which are better stays empty."""
    return {
        name: with_interval(found(name), 4, bold=bold) if same_answers or METRICS[name].across_predictions else MISSING
        for name in metrics
    }


def gains_table(results: Results, folder: str, asked: list[str] | None) -> Table | None:
    """A row for each step from the main classifier to the confidence, so that none is credited with another's gain."""
    steps = {recipe: _steps(recipe, results.parts(recipe)) for recipe in results.recipes}
    taken = {step for own in steps.values() for step in own}
    metrics = paired(asked or SHOWN)
    if not asked and "fusion" not in taken:
        metrics.remove("accuracy")  # No other step changes an answer.
    if not metrics:
        return None

    labels = label(results.recipes)
    rows: list[MetricRow] = []
    for recipe, names in labels.cells.items():
        for step, (of, over) in steps[recipe].items():
            cells = paired_cells(partial(gain, recipe, of, over), metrics, same_answers=step != "fusion")
            rows.append(([*names, step, f"{of} − {score_title(over)}"], cells))

    notes = [
        *labels.notes,
        "The baseline is the main classifier's probability of the final answer. "
        "The calibrator is compared with its own input, on the same predictions.",
    ]
    if "second opinions" in taken:
        notes.append("So is the consensus of the second opinions with the baseline.")
    if "fusion" in taken:
        notes.append(f"Fusion changes the predictions. {COMPARABLE}")
    header = [*labels.header, "gain of", "difference"]
    return metric_table(f"What each step adds in {folder}", header, rows, [*notes, INTERVALS], keep_empty=bool(asked))


def _steps(recipe: Recipe, parts: list[str]) -> dict[str, tuple[str, str]]:
    """For each step that the recipe takes, the score after it and the score before it."""
    audit = recipe.first.metrics.get("audit")
    steps = {}
    if parts and audit is None and any(_changes_an_answer(run, parts[0]) for run in recipe.runs):
        steps["fusion"] = "baseline", parts[0]
    calibrator_input = "baseline"
    if "consensus" in recipe.scores[0]:
        steps["second opinions"] = "consensus", "baseline"
        starts_from_logged_confidence = audit and audit.get("given")
        if not starts_from_logged_confidence and not all(map(_returns_the_baseline, recipe.scores)):
            calibrator_input = "consensus"
    steps["calibrator"] = "calibrated", calibrator_input
    for name in own_scores(recipe.first):
        steps[f"score {name}"] = name, "baseline"
    return steps


def _changes_an_answer(run: Run, main: str) -> bool:
    return (run.predictions[f"{main}_prediction"] != run.predictions["prediction"]).any()


def _returns_the_baseline(scores: dict[str, ScoreColumn]) -> bool:
    if "baseline" not in scores:
        return False
    rated = ~np.isnan(scores["baseline"].values)
    return np.array_equal(scores["calibrated"].values[rated].clip(0, 1), scores["baseline"].values[rated].clip(0, 1))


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

    def drawn(score: ScoreColumn) -> Resampled | None:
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
