"""The entries of metrics.json that need more than the table of predictions."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from secondguess.classifiers.outputs import Columns
from secondguess.confidence.scored import Scored
from secondguess.data.copies import clusters
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.vectors import coverage
from secondguess.evaluation import metrics
from secondguess.evaluation.bootstrap import interval
from secondguess.evaluation.mistakes import mistakes
from secondguess.evaluation.rivals import ranking
from secondguess.experiment.fit import Fitted
from secondguess.guarantee import outcomes


def run_metrics(fitted: Fitted, dataset: Dataset, rows: pd.DataFrame, test: Scored) -> dict[str, Any]:
    pipeline = fitted.pipeline
    correct = fitted.targets.correct
    jobs = fitted.main.jobs
    found: dict[str, Any] = fitted.judge.summary(rows, dataset.test) | {
        "dev_accuracy": fitted.dev_accuracy,
        "calibration": {"rows": len(correct), "errors": int((1 - correct).sum())},
        "importance": pipeline.calibrator.importance(list(fitted.inputs.features)),
    }
    if pipeline.labels:
        commonest = Counter(sorted(dataset.train.labels)).most_common(1)[0][0]
        found["majority_accuracy"] = float((rows["label"] == commonest).mean())
    if fitted.certificate:
        found["guarantee"] = outcomes.summary(fitted.certificate, test, dataset.test_certifies, pipeline.labels)
        found["guarantee"]["audited"] = pipeline.classifier.main.fixed_answers
    found |= pipeline.classifier.summary()
    if pipeline.classifier.fixed_answers:
        found["audit"] |= _audit(rows, fitted)
    if len(dataset.train.answers) > 1:
        found["audit"]["models"] = _models(fitted, dataset)
    if pipeline.labels:
        found["mistakes"] = _mistakes(fitted, dataset)
    if jobs and jobs[0].vectors:
        found["vector_coverage"] = coverage(np.load(jobs[0].vectors))
    if pipeline.novelty and dataset.out_of_scope.get("test"):
        found["novelty"] = novelty_metrics(fitted, dataset, "test")
    return found


def novelty_metrics(fitted: Fitted, dataset: Dataset, split: str) -> dict[str, dict[str, float]]:
    """How well each score tells a split's out-of-scope texts from its others."""

    def trust(name: str, rows: Rows) -> Columns:
        outputs = fitted.classify(rows, name)
        scored = fitted.pipeline.score(rows, outputs)
        own = {"novelty": -scored.novelty, "calibrated": scored.confidence, "baseline": scored.baseline}
        return own | fitted.standard.of(rows, outputs) | outputs.typicality

    sides = {split: getattr(dataset, split), "out-of-scope": Rows.unlabelled(dataset.out_of_scope[split])}
    inside, outside = map(trust, sides, sides.values())
    in_scope = np.repeat([1.0, 0.0], [len(rows) for rows in sides.values()])
    joined = {name: np.concatenate([inside[name], outside[name]]) for name in inside}
    return {
        name: {"auroc": metrics.auroc(values, in_scope), "fpr95": metrics.fpr95(values, in_scope)}
        for name, values in joined.items()
        if not np.isnan(values).any()
    }


def _mistakes(fitted: Fitted, dataset: Dataset) -> dict[str, Any]:
    """On dev or the folds, on the certification rows and on the test rows. An audited model has seen no row at all."""
    splits = {"held-out": dataset.certify, "test": dataset.test}
    if fitted.pipeline.classifier.fixed_answers:
        splits["training"] = dataset.train
    parts = [(rows, fitted.classify(rows, name)) for name, rows in splits.items() if len(rows)]
    if "training" not in splits:
        parts.append((fitted.standard.unseen.rows, fitted.standard.calibrated.outputs))
    rows = Rows.join([rows for rows, _ in parts])
    answers = [answer for _, outputs in parts for answer in outputs.answers]
    confidence = np.nan_to_num(np.concatenate([outputs.posterior for _, outputs in parts]))
    return mistakes(rows, answers, ~fitted.judge.correct(answers, rows.labels), confidence)


def _models(fitted: Fitted, dataset: Dataset) -> dict[str, Any]:
    """Nothing is fitted for their ranking, so it takes every labelled row."""
    splits = [rows for rows in (dataset.train, dataset.certify, dataset.test) if len(rows)]
    models = [part.classifier for part in fitted.parts.parts.values() if part.classifier.needs_answers]
    correct = {
        name: np.concatenate([fitted.judge.correct(model.classify_rows(rows).answers, rows.labels) for rows in splits])
        for name, model in zip(dataset.train.answers, models, strict=True)
    }
    return ranking(correct, np.concatenate([rows.clusters for rows in splits]))


def _audit(rows: pd.DataFrame, fitted: Fitted) -> dict[str, Any]:
    """Our confidence against the model's own, on the rows that have one. A bare answer's own is constant."""
    rated = rows.dropna(subset="baseline")
    ours, own, correct = (rated[name].to_numpy(dtype=float) for name in ("confidence", "baseline", "correct"))
    gain = interval(
        lambda at: metrics.auroc(ours[at], correct[at]) - metrics.auroc(own[at], correct[at]),
        len(rated),
        groups=clusters(rated),
    )
    suggested = fitted.judge.correct(rows["suggestion"].tolist(), rows["label"].tolist())
    return {"auroc_gain": gain, "suggestion_accuracy": float(suggested.mean())}
