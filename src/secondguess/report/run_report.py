"""A run's figures and its report.html."""

from pathlib import Path

from matplotlib.figure import Figure

from secondguess.api import Model
from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.data.files.writing import write_csv
from secondguess.explain.heatmap import PALETTES
from secondguess.papers.word_level import Findings
from secondguess.report import run_tables
from secondguess.report.canvas import save_figures
from secondguess.report.confidence_figures import compared, importance_figure, reliability_figure, risk_figure
from secondguess.report.pages import explanation_page, render
from secondguess.report.word_figures import reading_figures, scatter_figure, text_figure
from secondguess.store.runs import Run

MISTAKES, DOUBTFUL = 10, 5
TERMS = {
    "calibrated": "The confidence that this run gives.",
    "baseline": "The ensemble's posterior for the answer given.",
    "ensemble": "The ensemble on its own, without second opinions: its posterior for its own answer.",
    "consensus": "The probability that the ensemble and the second opinions together give the answer, uncalibrated.",
    "first_member": "One network's softmax for its own answer.",
    "mc_dropout": "The mean posterior of the dropout passes, for their own answer.",
    "length_normalised": "The geometric mean of the probabilities of the rewrite's words.",
}


def write_report(run: Run, model: Model, findings: Findings | None) -> None:
    metrics, predictions = run.metrics, run.predictions
    scores, figures = metrics["confidence"], {"risk_coverage": risk_figure(predictions)}
    if "reliability" in scores["calibrated"]:
        figures["reliability"] = reliability_figure(
            {"": {name: scores[name]["reliability"] for name in compared(scores)}}
        )
    if metrics["importance"]:
        figures["importance"] = importance_figure({"": metrics["importance"]})
    tables, extremes = [run_tables.confidence_table(run)], []
    if routing := metrics.get("routing"):
        tables.append(run_tables.routing_table("Routing against the partner", routing, routing["thresholds"]))
    if findings:
        figures |= _study_figures(findings, len(model.labels))
        tables = [*run_tables.study_tables(findings.numbers).values(), *tables]
        extremes = [
            run_tables.extreme_words(findings.words, f"Words that {verb} the most doubt", sign)
            for verb, sign in (("add", 1), ("remove", -1))
        ]
        _write_words(findings, run.folder / "words")

    doubtful, explanations = predictions.nsmallest(DOUBTFUL, "confidence"), []
    if model.sampling.passes:  # Additive, so that a long test text can neither stall the run nor be refused.
        linear = model.sampling.model_copy(update={"decomposition": "additive"})
        sampler = Sampler(model.scorer.ensemble.networks, linear, model.seed)
        explanations = [model.explain(text, sampler=sampler) for text in doubtful["text"]]
    page = render(
        "report.html",
        name=run.dataset_name,
        manifest=run.manifest,
        accuracy=run_tables.percent(metrics["accuracy"]),
        answers=run_tables.answers(run),
        certified_at=model.guarantee and run_tables.percent(model.guarantee.confidence),
        facts=run_tables.facts(run),
        figures=save_figures(figures, run.folder / "figures"),
        classes=run_tables.class_table(predictions) if model.labels else None,
        mistakes=predictions[~predictions["correct"]].nlargest(MISTAKES, "confidence").to_dict("records"),
        doubtful=doubtful.to_dict("records"),
        explanations=explanations,
        findings=findings,
        extremes=extremes,
        tables=tables,
        terms={name: TERMS[name] for name in scores},
    )
    (run.folder / "report.html").write_text(page, encoding="utf-8", errors="replace")


def _study_figures(findings: Findings, classes: int) -> dict[str, Figure]:
    figures = dict(zip(("figure_1a", "figure_1b"), reading_figures(findings.joined, findings.boundary), strict=True))
    figures["figure_2a"] = scatter_figure(findings.words, "aleatoric", classes)
    figures["figure_2b"] = scatter_figure(findings.words, "epistemic", classes)
    for palette in PALETTES:
        suffix = "" if palette == "paper" else f"_{palette}"
        figures[f"figure_3a{suffix}"] = text_figure(findings.sentence, "relevance", palette)
        figures[f"figure_3b{suffix}"] = text_figure(findings.sentence, "total", palette)
    return figures


def _write_words(findings: Findings, folder: Path) -> None:
    folder.mkdir()
    (folder / "figure_3.html").write_text(explanation_page(findings.sentence), encoding="utf-8")
    with (folder / "statistics.csv").open("w", encoding="utf-8", newline="") as file:
        write_csv(file, list(findings.words), [findings.words.to_numpy().tolist()])
