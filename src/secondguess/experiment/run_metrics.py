"""The entries of metrics.json that need more than the table of predictions."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from secondguess.classifiers.outputs import Columns
from secondguess.confidence.certification import Reference
from secondguess.confidence.scored import Scored
from secondguess.confidence.standard import STANDARD
from secondguess.data.copies import clusters
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.vectors import coverage
from secondguess.evaluation import metrics
from secondguess.evaluation.bootstrap import interval
from secondguess.evaluation.decisions import decisions
from secondguess.experiment.fit import Fitted


def run_metrics(fitted: Fitted, dataset: Dataset, rows: pd.DataFrame, test: Scored) -> dict[str, Any]:
    pipeline, correct, jobs = fitted.pipeline, fitted.targets.correct, fitted.main.jobs
    found: dict[str, Any] = fitted.judge.summary(rows, dataset.test) | {
        "dev_accuracy": fitted.dev_accuracy,
        "calibration": {"rows": len(correct), "errors": int((1 - correct).sum())},
        "importance": pipeline.calibrator.importance(list(fitted.inputs.features)),
    }
    if pipeline.labels:
        commonest = Counter(sorted(dataset.train.labels)).most_common(1)[0][0]
        found["majority_accuracy"] = float((rows["label"] == commonest).mean())
    if pipeline.guarantee:
        new = None if dataset.test_certifies else is_new(dataset, test)
        found["guarantee"] = decisions(pipeline.guarantee, test, new, pipeline.labels)
    found |= pipeline.classifier.summary()
    if "audit" in found:
        found["audit"] |= _audit(rows, fitted)
    if jobs and jobs[0].vectors:
        found["vector_coverage"] = coverage(np.load(jobs[0].vectors))
    if pipeline.novelty and dataset.out_of_scope.get("test"):
        novelty = novelty_metrics(fitted, dataset, "test")
        found |= {"novelty": novelty, "novelty_auroc": novelty["novelty"]["auroc"]}
    return found


def novelty_metrics(fitted: Fitted, dataset: Dataset, split: str) -> dict[str, dict[str, float]]:
    """How well each score tells a split's out-of-scope texts from its others."""

    def trust(name: str, rows: Rows) -> Columns:
        found = fitted.score(rows, name)
        assert found.novelty is not None
        standard = fitted.standard.of(rows.texts, found.outputs)
        own = {"novelty": -found.novelty, "calibrated": found.confidence, "baseline": found.outputs.posterior}
        return own | {name: STANDARD[name] * one for name, one in standard.items()} | found.outputs.typicality

    sides = {split: getattr(dataset, split), "out-of-scope": Rows.unlabelled(dataset.out_of_scope[split])}
    inside, outside = map(trust, sides, sides.values())
    in_scope = np.repeat([1.0, 0.0], [len(rows) for rows in sides.values()])
    joined = {name: np.concatenate([inside[name], outside[name]]) for name in inside}
    return {
        name: {"auroc": metrics.auroc(values, in_scope), "fpr95": metrics.fpr95(values, in_scope)}
        for name, values in joined.items()
        if not np.isnan(values).any()
    }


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


def reference(fitted: Fitted, dataset: Dataset, test: Scored) -> Reference:
    """The rows that `evaluate` compares a later file with: those that certified, or else the test split's."""
    rows = test if fitted.certified_on is None else fitted.certified_on
    return Reference(rows.take(is_new(dataset, rows)), dataset.fitted)


def is_new(dataset: Dataset, rows: Scored) -> np.ndarray:
    return Reference(rows, dataset.fitted).is_new(rows)
