"""A run's figures and its report.html: first what to act on, then the mistakes, then the researcher's metrics."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from secondguess.confidence.pipeline import Pipeline
from secondguess.data.copies import hashes_in
from secondguess.explain.explainer import explain
from secondguess.explain.heatmap import caption
from secondguess.guarantee.certificate import Certificate
from secondguess.pages import render
from secondguess.report import findings, guarantee_text, run_tables
from secondguess.report.canvas import save_figures
from secondguess.report.confidence_figures import acceptance_figure, importance_figure, reliability_figure, risk_figure
from secondguess.report.shifts import Shifts
from secondguess.store.runs import Run

MISTAKES, DOUBTFUL = 10, 5
LONGEST_EXPLAINED = 3000  # characters
SUPPORT_CHARACTERS = 60_000  # Up to about 100 words, each is deleted alone.


def write_report(run: Run, pipeline: Pipeline, certificate: Certificate | None, sections: list[str]) -> None:
    """`sections` hold further HTML, from `render`."""
    guarantee = run.metrics.get("guarantee")
    rows = run.predictions
    rate = max((rate["max_error"] for rate in guarantee_text.certified_rates(guarantee)), default=None)
    accepted = findings.accepted_rows(rows, certificate, rate)
    errors = [findings.period_table(rows, accepted, rate)]
    if pipeline.labels:
        errors = [
            findings.class_table(rows, accepted, rate, pipeline.labels),
            *errors,
            *findings.mistake_tables(run.metrics.get("mistakes")),
        ]
    confidence = run_tables.confidence_table(run)
    tables = run_tables.novelty_table(run)
    if "shifts" in run.metrics:
        tables.append(Shifts.of_run(run).table())
    grave = run.manifest["warnings"]
    page = render(
        "report.html",
        name=run.dataset_name,
        test_name=run.test_name,
        manifest=run.manifest,
        notes=[note for note in run.manifest["notes"] if note not in grave],
        warnings=list(dict.fromkeys(findings.doubts(run) + grave)),
        accuracy=findings.accuracy(run),
        audit=findings.audit(run),
        answers=guarantee_text.certified_sentences(guarantee) + guarantee_text.class_sentences(guarantee),
        certified=rate is not None,
        unproven=findings.unproven_table(guarantee),
        conditions=guarantee_text.conditions(guarantee),
        figures=save_figures(_figures(run, certificate), run.folder / "figures"),
        errors=list(filter(None, [findings.model_table(run), *errors])),
        mistakes=_distinct(rows[~rows["correct"]].sort_values("confidence", ascending=False, kind="stable"), MISTAKES),
        doubtful=_doubtful(rows, pipeline),
        caption=caption,
        facts=run_tables.facts(run),
        sections=sections,
        confidence=confidence,
        terms=run_tables.terms(confidence, "audit" in run.metrics),
        tables=tables,
    )
    (run.folder / "report.html").write_text(page, encoding="utf-8", errors="replace")


def _figures(run: Run, certificate: Certificate | None) -> dict[str, Figure]:
    """Only those that have something to show."""
    rows = run.predictions
    scores = run.metrics["confidence"]
    importance = run.metrics["importance"]
    figures = {"acceptance": acceptance_figure(rows, certificate)}
    if not rows["correct"].all():
        figures["risk_coverage"] = risk_figure(rows)
    bins = {name: scores[name].get("reliability") or [] for name in ("baseline", "calibrated")}
    if bins := {name: found for name, found in bins.items() if len(found) > 1}:
        figures["reliability"] = reliability_figure({"": bins})
    if sum(share >= 0.02 for share in importance.values()) > 1:
        figures["importance"] = importance_figure({"": importance})
    if "shifts" in run.metrics:
        figures["shifts"] = Shifts.of_run(run).figure()
    return figures


def _distinct(rows: pd.DataFrame, count: int) -> list[dict[str, Any]]:
    return rows[~pd.Series(hashes_in(rows)).duplicated().to_numpy()][:count].to_dict("records")


def _doubtful(rows: pd.DataFrame, pipeline: Pipeline) -> list[dict[str, Any]]:
    """Explained, unless the answer is an audited model's, or the text so long that it would stall the run."""
    doubtful = _distinct(rows.sort_values("confidence", kind="stable"), DOUBTFUL)
    linear = pipeline.sampling.model_copy(update={"decomposition": "additive"})
    for row in doubtful:
        explicable = pipeline.labels and "suggestion" not in row and len(row["text"]) <= LONGEST_EXPLAINED
        row["explanation"] = explain(pipeline, row["text"], None, linear, SUPPORT_CHARACTERS) if explicable else None
    return doubtful
