"""A run held against a new table: drift and estimated accuracy, and with labels its metrics and promises."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from secondguess.confidence.certification import Reference
from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Scored
from secondguess.console import track
from secondguess.data.labels import label_key, spellings
from secondguess.data.layout import RowReader
from secondguess.data.user import UserFiles
from secondguess.errors import EXPECTED, SecondguessError
from secondguess.evaluation import metrics
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.evaluation.monitor import Monitor
from secondguess.store.runs import Run


class Evaluation(NamedTuple):
    summary: dict[str, Any]  # what `evaluate --json` prints
    monitor: Monitor


def evaluate_table(run: Run, pipeline: Pipeline, reader: RowReader) -> Evaluation:
    monitor, table = Monitor(reference(run), pipeline.guarantee, pipeline.labels), reader.table
    judge, spelling, baselines = SameLabel() if pipeline.labels else SameWords(), spellings(pipeline.labels), []
    for batch, _ in track(reader.batches(), "Evaluating"):
        batch = replace(batch, labels=[spelling.get(label_key(one), one) for one in batch.labels])
        found = pipeline.score(batch)
        correct = np.where(batch.labelled, judge.correct(found.outputs.answers, batch.labels), np.nan)
        monitor.add(batch.texts, found.scored(batch, correct), batch.labels, batch.columns["line"].tolist())
        baselines.append(found.outputs.posterior)
    if not baselines:
        raise SecondguessError(f"{table.name} has no rows.")

    summary, rows = monitor.summary(), monitor.rows
    counted = ~monitor.reference.was_fitted(rows) & ~np.isnan(rows.correct)
    if counted.any():
        scores = {"calibrated": rows.confidence, "baseline": np.concatenate(baselines)}
        rated = {name: counted & ~np.isnan(values) for name, values in scores.items()}
        summary["confidence"] = {
            name: _measured(scores[name][mask], rows.correct[mask]) for name, mask in rated.items() if mask.any()
        }
    if counted.any() and "tagger" in run.metrics:
        summary["notes"].append("Here a rewrite must match exactly, which is stricter than the run's own NLU judge.")
    if reader.label is None:
        summary["notes"].append("There is no label column, so accuracy is only estimated and no rate is checked.")
    return Evaluation(summary | {"notes": table.notes + summary["notes"]}, monitor)


def _measured(confidence: np.ndarray, correct: np.ndarray) -> dict[str, Any]:
    values = metrics.measure(metrics.MEASURES | metrics.reliability_measures(), confidence, correct)
    return {"rows": len(correct), "accuracy": float(correct.mean())} | values


def reference(run: Run) -> Reference:
    """If the run saved none, its test predictions serve, and its data file if that is still there and the same."""
    with run.reading():
        if saved := Reference.load(run.folder / "model"):
            return saved
        test, fitted = run.predictions, None
        rows = Scored.of(test["text"], test["confidence"], test["correct"], novelty=test.get("novelty"))
    settings = {key: value for key, value in run.config["dataset"].items() if key != "_target_"}
    if "path" in settings:
        with suppress(*EXPECTED, ValueError, TypeError):
            paths = {key: settings[key] and str(Path(run.manifest["directory"], settings[key])) for key in _FILES}
            dataset = UserFiles.model_validate(settings | paths).load(run.manifest["task"])
            fitted = dataset.fitted if dataset.checksums == run.manifest["data"]["checksums"] else None
    return Reference(rows, fitted)


_FILES = ("path", "dev", "test")
