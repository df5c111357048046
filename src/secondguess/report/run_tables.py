"""One run's results as tables and sentences, for both the terminal and the report."""

from typing import TYPE_CHECKING

from secondguess.evaluation import metrics
from secondguess.evaluation.scores import MEANINGS, confidence_scores, score_title
from secondguess.report.guarantee_text import percent
from secondguess.report.recipes import Recipe
from secondguess.report.table import Table, number
from secondguess.store.plugins import is_ours
from secondguess.store.runs import Run

if TYPE_CHECKING:
    from secondguess.report.results import Results

METRICS = {name: metric.title for name, metric in metrics.METRICS.items() if metric.headline}


def confidence_table(run: Run, standard: bool = True) -> Table:
    """With `standard`, also our scores that only rank the answers. A user's own are always shown."""
    results = _results(run)
    ranking = {name for name, score in confidence_scores(run.predictions).items() if not score.probability}
    hidden = set() if standard else ranking - set(own_scores(run))
    scores = [score for score in results.distinct("score", metric="accuracy") if score not in hidden]
    measured = results.distinct("metric", score="calibrated")
    shown = [name for name in METRICS if name in measured]
    total = len(run.predictions)
    undefined, partial = [], []
    for row in results.frame.query("shift == 'none' and score in @scores").itertuples():
        if row.undefined and row.metric in METRICS and row.score not in ranking:
            undefined.append(f"{METRICS[row.metric]} of {score_title(row.score)} is undefined: {row.undefined}.")
        if row.metric == "rows" and row.value < total:
            partial.append(f"{score_title(row.score)} is measured on {row.value:,.0f} of the rows.")
    header = ["score", *(METRICS[name] for name in shown)]
    title = f"Confidence on {total:,} test rows of {run.test_name}"
    return Table(title, header, _rows(results, scores, shown), undefined + partial)


def own_scores(run: Run) -> list[str]:
    """The names of the scores that the user wrote."""
    return [name for name, node in run.config.get("scores", {}).items() if not is_ours(node["_target_"])]


def novelty_table(run: Run) -> list[Table]:
    """One table, if the run had out-of-scope texts."""
    rows = _rows(_results(run), list(run.metrics.get("novelty", ())), ["novelty_auroc", "fpr95"])
    note = f"FPR95: {_meaning(metrics.METRICS['fpr95'])}"
    return [Table("Finding the out-of-scope texts", ["score", "AUROC", "FPR95"], rows, [note])] if rows else []


def terms(table: Table, audit: bool) -> dict[str, str]:
    """A line for each column and row of a `confidence_table`."""
    meanings = MEANINGS | {metric.title: _meaning(metric) for metric in metrics.METRICS.values()}
    if audit:
        meanings["baseline"] = "The audited model's own confidence, or 1 where it gives none."
    names = [*table.header, *(row[0].rpartition(" ")[2] for row in table.rows)]
    return {name: meanings[name] for name in names if name in meanings}


def facts(run: Run) -> list[str]:
    """Results that only some runs have."""
    saved = run.metrics
    found = []
    if "exact_match" in saved:
        copy = saved["copy_input"]
        found.append(
            f"Exact match {saved['exact_match']:.3f}. Copying the input unchanged has exact match "
            f"{copy['exact_match']:.3f} and accuracy {copy['accuracy']:.3f}."
        )
    if tagger := saved.get("tagger"):
        found.append(
            f"The NLU tagger that judges the rewrites has intent accuracy {tagger['intent_accuracy']:.3f} "
            f"and slot F1 {tagger['slot_f1']:.3f}."
        )
    if novelty := saved.get("novelty", {}).get("novelty"):
        found.append(f"Novelty tells out-of-scope texts from the others with AUROC {novelty['auroc']:.3f}.")
    if "vector_coverage" in saved:
        found.append(f"The word vectors cover {percent(saved['vector_coverage'])} of the vocabulary.")
    return found


def _results(run: Run) -> "Results":
    from secondguess.report.results import Results  # `explain` imports this module, and does without pandas.

    return Results.of([Recipe([run])])


def _rows(results: "Results", scores: list[str], names: list[str]) -> list[list[str]]:
    (recipe,) = results.recipes
    return [
        [score_title(score), *(number(results.values(recipe, score, name)[0]) for name in names)] for score in scores
    ]


def _meaning(metric: metrics.Metric) -> str:
    return f"{metric.meaning} {'Lower' if metric.lower_is_better else 'Higher'} is better."
