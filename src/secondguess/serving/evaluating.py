"""A run held against a new table: drift and estimated accuracy, and with labels its metrics and promises."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from secondguess.confidence.held_out import Reference, Scored
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import track
from secondguess.data.files.table import InputTable
from secondguess.data.labels import label_key, spellings
from secondguess.data.user import UserFiles
from secondguess.errors import EXPECTED, SecondguessError
from secondguess.evaluation import metrics
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.evaluation.monitor import Monitor
from secondguess.serving.batches import batches
from secondguess.store.runs import Run


class Evaluation(NamedTuple):
    summary: dict[str, Any]  # what `evaluate --json` prints
    monitor: Monitor


def evaluate_table(run: Run, pipeline: Pipeline, table: InputTable, text: int, label: int | None) -> Evaluation:
    monitor = Monitor(reference(run), pipeline.guarantee, pipeline.labels)
    judge, read = (SameLabel(), table.label) if pipeline.labels else (SameWords(), table.text)
    spelling, baselines = spellings(pipeline.labels), []
    for batch in track(batches(run, pipeline, table, [text] if label is None else [text, label]), "Evaluating"):
        found = batch.assess(pipeline)[0]
        labels = [""] * len(batch.rows) if label is None else [read(row, label) for row in batch.rows]
        labels = [spelling.get(label_key(one), one) for one in labels]
        correct = np.where([bool(one) for one in labels], judge.correct(found.outputs.answers, labels), np.nan)
        monitor.add(batch.texts, found.scored(batch.texts, labels, correct), labels, [row.number for row in batch.rows])
        baselines.append(found.outputs.posterior)
    if not baselines:
        raise SecondguessError(f"{table.name} has no rows.")

    summary, rows = monitor.summary(), monitor.rows
    counted = ~monitor.reference.was_fitted(rows.hashes) & ~np.isnan(rows.correct)
    if counted.any():
        scores = {"calibrated": rows.confidence, "baseline": np.concatenate(baselines)}
        rated = {name: counted & ~np.isnan(values) for name, values in scores.items()}
        summary["confidence"] = {
            name: _measured(scores[name][mask], rows.correct[mask]) for name, mask in rated.items() if mask.any()
        }
    if counted.any() and "tagger" in run.metrics:
        summary["notes"].append("Here a rewrite must match exactly, which is stricter than the run's own NLU judge.")
    if label is None:
        summary["notes"].append("There is no label column, so accuracy is only estimated and no rate is checked.")
    return Evaluation(summary | {"notes": table.notes + summary["notes"]}, monitor)


def _measured(confidence: np.ndarray, correct: np.ndarray) -> dict[str, Any]:
    values = metrics.measure(metrics.MEASURES | metrics.reliability_measures(), confidence, correct)
    return {"rows": len(correct), "accuracy": float(correct.mean())} | values


def reference(run: Run) -> Reference:
    """Format 1 saved none. Its test predictions serve, and its data file, if that is still there and the same."""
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
