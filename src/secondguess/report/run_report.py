"""A run's figures and its report.html: first what to act on, then the mistakes, then the researcher's metrics."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from secondguess.confidence.pipeline import Pipeline
from secondguess.data.copies import text_hashes
from secondguess.explain.explainer import explain
from secondguess.explain.heatmap import caption
from secondguess.pages import render
from secondguess.report import findings, guarantee_text, run_tables
from secondguess.report.canvas import save_figures
from secondguess.report.confidence_figures import acceptance_figure, importance_figure, reliability_figure, risk_figure
from secondguess.report.shifts import shift_figure, shift_table
from secondguess.store.runs import Run

MISTAKES, DOUBTFUL = 10, 5
LONGEST_EXPLAINED = 3000  # characters


def write_report(run: Run, pipeline: Pipeline, sections: list[str]) -> None:
    """`sections` hold further HTML, from `render`."""
    guarantee, rows = run.metrics.get("guarantee"), run.predictions
    rate = max((one["max_error"] for one in guarantee_text.certified_rates(guarantee)), default=None)
    accepted = findings.accepted_rows(rows, pipeline.guarantee, rate)
    errors = [findings.period_table(rows, accepted, rate)]
    if pipeline.labels:
        errors = [findings.class_table(rows, accepted, rate, pipeline.labels), *errors, findings.confusion_table(rows)]
    confidence = run_tables.confidence_table(run)
    grave = [note for note in run.manifest["notes"] if note.startswith("Warning: ")]
    page = render(
        "report.html",
        name=run.dataset_name,
        test_name=run.test_name,
        manifest=run.manifest,
        notes=[note for note in run.manifest["notes"] if note not in grave],
        warnings=list(dict.fromkeys(guarantee_text.contradictions(guarantee) + grave + findings.dominant_text(rows))),
        accuracy=findings.accuracy(run),
        audit=findings.audit(run),
        answers=guarantee_text.certified_sentences(guarantee) + guarantee_text.class_sentences(guarantee),
        certified=rate is not None,
        unproven=findings.unproven_table(guarantee),
        conditions=guarantee_text.conditions(guarantee),
        figures=save_figures(_figures(run, pipeline), run.folder / "figures"),
        errors=list(filter(None, errors)),
        mistakes=_distinct(rows[~rows["correct"]].sort_values("confidence", ascending=False, kind="stable"), MISTAKES),
        doubtful=_doubtful(rows, pipeline),
        caption=caption,
        facts=run_tables.facts(run),
        sections=sections,
        confidence=confidence,
        terms=run_tables.terms(confidence, "audit" in run.metrics),
        tables=[*run_tables.novelty_table(run), *filter(None, [shift_table([run])])],
    )
    (run.folder / "report.html").write_text(page, encoding="utf-8", errors="replace")


def _figures(run: Run, pipeline: Pipeline) -> dict[str, Figure]:
    """Only those that have something to show."""
    rows, scores, importance = run.predictions, run.metrics["confidence"], run.metrics["importance"]
    figures = {"acceptance": acceptance_figure(rows, pipeline.guarantee)}
    if not rows["correct"].all():
        figures["risk_coverage"] = risk_figure(rows)
    bins = {name: scores[name].get("reliability") or [] for name in ("baseline", "calibrated")}
    if bins := {name: found for name, found in bins.items() if len(found) > 1}:
        figures["reliability"] = reliability_figure({"": bins})
    if sum(share >= 0.02 for share in importance.values()) > 1:
        figures["importance"] = importance_figure({"": importance})
    if shifts := shift_figure([run]):
        figures["shifts"] = shifts
    return figures


def _distinct(rows: pd.DataFrame, count: int) -> list[dict[str, Any]]:
    return rows[~pd.Series(text_hashes(rows["text"])).duplicated().to_numpy()][:count].to_dict("records")


def _doubtful(rows: pd.DataFrame, pipeline: Pipeline) -> list[dict[str, Any]]:
    """Explained, unless the answer is an audited model's, or the text so long that it would stall the run."""
    doubtful, sampling = _distinct(rows.sort_values("confidence", kind="stable"), DOUBTFUL), pipeline.sampling
    linear = sampling.model_copy(update={"decomposition": "additive"})
    for row in doubtful:
        explicable = pipeline.labels and "suggestion" not in row and len(row["text"]) <= LONGEST_EXPLAINED
        row["explanation"] = explain(pipeline, row["text"], sampling=linear) if explicable else None
    return doubtful
