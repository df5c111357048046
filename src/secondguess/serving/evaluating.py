"""A run held against a new table: drift and estimated accuracy, and with labels its metrics and promises."""

from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from secondguess.confidence.assumptions import MOST_COMPARED, near_copies
from secondguess.confidence.certification import Reference
from secondguess.confidence.scored import Scored
from secondguess.console import track
from secondguess.data.reader import RowReader
from secondguess.data.rows import Rows
from secondguess.data.user import UserFiles
from secondguess.errors import EXPECTED, SecondguessError
from secondguess.evaluation import metrics
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.evaluation.monitor import Monitor
from secondguess.files.labels import label_key, spellings
from secondguess.serving.promises import Promises
from secondguess.store.runs import Run


class Evaluation(NamedTuple):
    summary: dict[str, Any]  # what `evaluate --json` prints
    monitor: Monitor


def evaluate_table(run: Run, promises: Promises, reader: RowReader, certifying: bool = False) -> Evaluation:
    pipeline, table, keys, rule = promises.pipeline, reader.table, run.config["dataset"], promises.rule
    if not table.peek(1):
        raise SecondguessError(f"{table.name} has no rows.")
    monitor = Monitor(reference(run), pipeline.guarantee, pipeline.labels)
    judge, spelling = SameLabel() if pipeline.labels else SameWords(), spellings(pipeline.labels)
    certifying_ungrouped = certifying and not keys.get("group")
    if certifying or keys.get("group"):
        (monitor.warnings if keys.get("group") else table.notes).extend(map(str, reader.notes_before_certifying()))
    batches = reader.grouped_batches()
    kept, compared = [], list[str]()
    for batch in track(batches, "Evaluating"):
        batch = replace(batch, labels=[spelling.get(label_key(one), one) for one in batch.labels])
        found = pipeline.score(batch)
        correct = np.where(batch.labelled, judge.correct(found.outputs.answers, batch.labels), np.nan)
        scored = found.scored(batch, correct, by_class=reader.label is not None or bool(promises.recall))
        monitor.add(batch.texts, scored, batch.labels, batch.columns["line"].tolist())
        kept.append(replace(batch, texts=[""] * len(batch), answers={}))  # for its times
        if certifying_ungrouped and len(compared) < MOST_COMPARED:
            compared += compress(batch.texts, batch.labelled)
    if pipeline.labels and compared:
        monitor.warnings += near_copies(compared, "Keep one of each, or run again with dataset.group=similar")
    monitor.date(reader.finished(Rows.join(kept)))
    summary, rows = monitor.summary(certifying), monitor.labelled
    if len(rows):
        scores = {"calibrated": rows.confidence, "baseline": rows.baseline}
        rated = {name: ~np.isnan(values) for name, values in scores.items()}
        summary["confidence"] = {
            name: _measured(scores[name][mask], rows.correct[mask]) for name, mask in rated.items() if mask.any()
        }
    if promises:
        summary["promises"] = [
            {
                "promise": promises.describe(ask),
                "kind": ask.kind,
                "class": pipeline.labels[ask.label] if ask.label >= 0 else None,
            }
            | monitor.verdict(rule, ask, certified)
            for ask, certified in zip(promises.asks, promises.certified, strict=True)
        ]
        summary["notes"] += promises.warnings()
    if len(rows) and "tagger" in run.metrics:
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
            given = (key for key in ("path", "dev", "test") if settings[key])
            paths = {key: str(Path(run.manifest["directory"], settings[key])) for key in given}
            dataset = UserFiles.model_validate(settings | paths).load(run.manifest["task"])
            fitted = dataset.fitted if dataset.checksums == run.manifest["data"]["checksums"] else None
    return Reference(rows, fitted)
