"""Scoring the test split: a row for each text with every score, and the metrics that need more than those rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.classifiers.base import HasDropout, HasEmbeddings
from secondguess.classifiers.external import External
from secondguess.classifiers.outputs import Columns, Outputs, class_numbers
from secondguess.confidence.held_out import Reference, Scored
from secondguess.confidence.pipeline import Assessment
from secondguess.confidence.standard import STANDARD, Distances, standard_scores
from secondguess.console import note
from secondguess.data.dataset import Dataset
from secondguess.data.vectors import coverage
from secondguess.evaluation import metrics
from secondguess.evaluation.bootstrap import interval
from secondguess.evaluation.decisions import decisions
from secondguess.evaluation.scores import ALONE
from secondguess.experiment.fit import Fitted

INDEXED, CHARACTERS = 20_000, 3_000_000  # the most training texts behind the distance scores, and their length


def predictions(fitted: Fitted, dataset: Dataset) -> pd.DataFrame:
    """predictions.parquet"""
    test, scored = dataset.test.reset_index(drop=True), fitted.assess(dataset.test, "test")
    texts, labels, outputs = test["text"].tolist(), test["label"].tolist(), scored.outputs
    rows = test[["text", "label"]].assign(
        prediction=outputs.answers,
        correct=fitted.judge.correct(outputs.answers, labels),
        confidence=scored.confidence,
        baseline=outputs.posterior,
    )
    columns: dict[str, Any] = {} if scored.novelty is None else {"novelty": scored.novelty}
    columns |= {"eligible": scored.eligible} | ({"line": test["line"]} if "line" in test else {})
    if isinstance(main := fitted.parts.main.classifier, External):
        rows["prediction"] = [row.answer for row in test["logged"]]
        columns["suggestion"] = [main.labels[index] for index in scored.probabilities.argmax(1).tolist()]
    if outputs.consensus is not None and len(outputs.parts) > 1:
        columns["consensus"] = outputs.probability
    if "length_normalised" in outputs.signals:
        columns["length_normalised"] = outputs.signals["length_normalised"]

    others: dict[str, Outputs] = {  # They answer for themselves.
        f"{ALONE}{name}": part.combine({name: outputs.parts[name]}) for name, part in fitted.alone.items()
    }
    if fitted.pipeline.classifier.decides and "ensemble" in outputs.parts:
        others["ensemble"] = outputs.parts["ensemble"]
    if first := fitted.parts.main.first_member():
        only = len(fitted.parts.main.jobs) == 1
        others["first_member"] = (
            outputs.parts["ensemble"] if only else first.outputs(texts, "test texts (first member)")
        )
    for name, own in others.items():
        correct = fitted.judge.correct(own.answers, labels)
        columns |= {name: own.posterior, f"{name}_prediction": own.answers, f"{name}_correct": correct}

    columns |= _standard(fitted, dataset, texts, outputs) | _mc_dropout(fitted, test)
    taken = {*rows, *columns, *STANDARD}
    return rows.assign(**columns, **{"feature_" * (name in taken) + name: one for name, one in scored.features.items()})


def _standard(fitted: Fitted, dataset: Dataset, texts: list[str], outputs: Outputs) -> Columns:
    main = fitted.parts.main
    if not isinstance(classifier := main.classifier, HasEmbeddings):
        return {} if isinstance(classifier, External) else standard_scores(outputs)
    train = dataset.train.sample(min(len(dataset.train), INDEXED), random_state=0)
    train = train[train["text"].str.len().cumsum() <= CHARACTERS]
    indexed, classes = train["text"].tolist(), class_numbers(outputs.labels, train["label"].tolist())

    def embedded(some: list[str]) -> np.ndarray:
        path = main.cached("embeddings", lambda to: np.save(to / "vectors.npy", classifier.embed(some)), some)
        return np.load(path / "vectors.npy")

    return standard_scores(outputs) | Distances.fit(embedded(indexed), classes).scores(embedded(texts))


def _mc_dropout(fitted: Fitted, test: pd.DataFrame) -> dict[str, pd.Series]:
    """The passes' mean posterior for the test texts, or for a sample of `mc.max_texts` of them."""
    pipeline, main = fitted.pipeline, fitted.parts.main
    if not (pipeline.sampling.passes and isinstance(classifier := main.classifier, HasDropout)):
        return {}
    test = test.sample(min(len(test), pipeline.sampling.max_texts or len(test)), random_state=0)
    texts = test["text"].tolist()

    def build(folder: Path) -> None:
        note(f"Sampling {pipeline.sampling.passes} dropout passes for {len(texts):,} test texts")
        top = classifier.sample(texts, pipeline.sampling, pipeline.seed).probability.max(1)
        pd.DataFrame({"posterior": top.values, "class": top.indices}).to_parquet(folder / "top.parquet")

    settings = pipeline.sampling.model_dump(exclude={"decomposition"})
    top = pd.read_parquet(main.cached("passes", build, settings, pipeline.seed, texts) / "top.parquet")
    predicted = pd.Series([pipeline.labels[index] for index in top["class"]], index=test.index)
    return {
        "mc_dropout": top["posterior"].set_axis(test.index),
        "mc_dropout_prediction": predicted,
        "mc_dropout_correct": (predicted == test["label"]).astype("boolean"),
    }


def novelty_metrics(fitted: Fitted, dataset: Dataset, split: str) -> dict[str, dict[str, float]]:
    """How well each score tells a split's out-of-scope texts from its others."""

    def trust(texts: list[str], scored: Assessment) -> Columns:
        assert scored.novelty is not None
        standard = _standard(fitted, dataset, texts, scored.outputs)
        own = {"novelty": -scored.novelty, "calibrated": scored.confidence, "baseline": scored.outputs.posterior}
        return own | {name: STANDARD[name] * one for name, one in standard.items()} | scored.outputs.typicality

    sides = {split: getattr(dataset, split), "out-of-scope": pd.DataFrame({"text": dataset.out_of_scope[split]})}
    inside, outside = (trust(rows["text"].tolist(), fitted.assess(rows, name)) for name, rows in sides.items())
    in_scope = np.repeat([1.0, 0.0], [len(rows) for rows in sides.values()])
    joined = {name: np.concatenate([inside[name], outside[name]]) for name in inside}
    return {
        name: {"auroc": metrics.auroc(values, in_scope), "fpr95": metrics.fpr95(values, in_scope)}
        for name, values in joined.items()
        if not np.isnan(values).any()
    }


def further_metrics(fitted: Fitted, dataset: Dataset, rows: pd.DataFrame) -> dict[str, Any]:
    pipeline, correct, jobs = fitted.pipeline, fitted.targets.correct, fitted.parts.main.jobs
    found = fitted.judge.summary(rows, dataset.test) | {
        "dev_accuracy": fitted.dev_accuracy,
        "calibration": {"rows": len(correct), "errors": int((1 - correct).sum())},
        "importance": pipeline.calibrator.importance(list(fitted.inputs.features)),
    }
    if pipeline.labels:
        found["majority_accuracy"] = float((rows["label"] == dataset.train["label"].mode()[0]).mean())
    if pipeline.guarantee:
        found["guarantee"] = decisions(pipeline.guarantee, _scored(rows), dataset.test_certifies, dataset.fitted)
    if isinstance(main := pipeline.classifier.main, External):
        found["audit"] = _audit(rows, fitted, main)
    if pipeline.classifier.weights:
        found["consensus_weights"] = pipeline.classifier.weights
    if jobs and jobs[0].vectors:
        found["vector_coverage"] = coverage(np.load(jobs[0].vectors))
    if pipeline.novelty and dataset.out_of_scope.get("test"):
        novelty = novelty_metrics(fitted, dataset, "test")
        found |= {"novelty": novelty, "novelty_auroc": novelty["novelty"]["auroc"]}
    return found


def _audit(rows: pd.DataFrame, fitted: Fitted, main: External) -> dict[str, Any]:
    """Our confidence against the model's own, on the rows that have one. A bare answer's own is constant."""
    rated = rows.dropna(subset="baseline")
    ours, own, correct = (rated[name].to_numpy(dtype=float) for name in ("confidence", "baseline", "correct"))
    gain = interval(lambda at: metrics.auroc(ours[at], correct[at]) - metrics.auroc(own[at], correct[at]), len(rated))
    suggested = fitted.judge.correct(rows["suggestion"].tolist(), rows["label"].tolist())
    return {"given": main.scales, "auroc_gain": gain, "suggestion_accuracy": float(suggested.mean())}


def reference(fitted: Fitted, dataset: Dataset, rows: pd.DataFrame) -> Reference:
    """The rows that `evaluate` compares a later file with: those that certified, or else the test split's."""
    if fitted.certified_on is not None:
        return Reference(fitted.certified_on, dataset.fitted)
    test = _scored(rows)
    return Reference(test.take(~np.isin(test.hashes, dataset.fitted)), dataset.fitted)


def _scored(rows: pd.DataFrame) -> Scored:
    return Scored.of(rows["text"], rows["confidence"], rows["correct"], rows["eligible"], rows.get("novelty"))
