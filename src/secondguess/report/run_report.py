"""A run's figures and its report.html."""

from secondguess.confidence.pipeline import Pipeline
from secondguess.explain.explainer import explain
from secondguess.explain.heatmap import caption
from secondguess.pages import render
from secondguess.report import run_tables
from secondguess.report.canvas import save_figures
from secondguess.report.confidence_figures import importance_figure, reliability_figure, risk_figure
from secondguess.store.runs import Run

MISTAKES, DOUBTFUL = 10, 5
LONGEST_EXPLAINED = 3000  # characters
TERMS = {
    "calibrated": "The confidence that this run gives.",
    "baseline": "The main classifier's own probability for the answer given.",
    "consensus": "The probability that it and the second opinions together give the answer, uncalibrated.",
    "first_member": "One network's softmax for its own answer.",
    "mc_dropout": "The mean posterior of the dropout passes, for their own answer.",
    "length_normalised": "The geometric mean of the probabilities of the rewrite's words.",
    "entropy": "Of the class probabilities. Like the scores below, it only ranks the answers.",
    "margin": "The answer's probability minus the next best.",
    "mutual_information": "How far the members disagree.",
    "energy": "The log-sum-exp of the logits.",
    "mahalanobis": "The distance to the nearest class, in the last hidden layer.",
    "neighbours": "The mean cosine to the nearest training texts, in that layer.",
}


def write_report(run: Run, pipeline: Pipeline, sections: list[str]) -> None:
    """`sections` hold further HTML, from `render`."""
    metrics, predictions = run.metrics, run.predictions
    scores, figures = metrics["confidence"], {"risk_coverage": risk_figure(predictions)}
    if scores["calibrated"].get("reliability"):
        bins = {name: scores[name]["reliability"] for name in ("baseline", "calibrated")}
        figures["reliability"] = reliability_figure({"": bins})
    if metrics["importance"]:
        figures["importance"] = importance_figure({"": metrics["importance"]})

    doubtful = predictions.nsmallest(DOUBTFUL, "confidence").to_dict("records")
    linear = pipeline.sampling.model_copy(update={"decomposition": "additive"})
    for row in doubtful:  # A long test text must neither stall the run nor be refused.
        fit_to_explain = pipeline.labels and len(row["text"]) <= LONGEST_EXPLAINED
        row["explanation"] = explain(pipeline, row["text"], sampling=linear) if fit_to_explain else None
    page = render(
        "report.html",
        name=run.dataset_name,
        manifest=run.manifest,
        accuracy=run_tables.percent(metrics["accuracy"]),
        answers=run_tables.answers(run),
        certified_at=pipeline.guarantee and run_tables.percent(pipeline.guarantee.confidence),
        facts=run_tables.facts(run),
        figures=save_figures(figures, run.folder / "figures"),
        classes=run_tables.class_table(predictions) if pipeline.labels else None,
        mistakes=predictions[~predictions["correct"]].nlargest(MISTAKES, "confidence").to_dict("records"),
        doubtful=doubtful,
        caption=caption,
        sections=sections,
        tables=[run_tables.confidence_table(run), *run_tables.novelty_table(run)],
        terms={name: meaning for name, meaning in TERMS.items() if name in scores},
    )
    (run.folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
