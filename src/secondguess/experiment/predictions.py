"""predictions.parquet: a row for each text, with every score."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.classifiers.base import HasDropout
from secondguess.classifiers.outputs import Outputs
from secondguess.confidence.calibrators.base import Inputs
from secondguess.confidence.scored import Scored
from secondguess.confidence.standard import STANDARD
from secondguess.console import note
from secondguess.data.rows import Rows
from secondguess.evaluation.scores import ALONE
from secondguess.experiment.fit import Fitted


def prediction_table(fitted: Fitted, rows: Rows, outputs: Outputs, scored: Scored, split: str) -> pd.DataFrame:
    columns: dict[str, Any] = {
        "text": rows.texts,
        "label": rows.labels,
        "prediction": outputs.shown,
        "correct": ~scored.wrong,
        "confidence": scored.confidence,
        "baseline": scored.baseline,
        "novelty": scored.novelty if fitted.pipeline.novelty else None,
        "eligible": scored.eligible,
        "line": rows.columns.get("line"),
        "hash": rows.hashes,
        "group": None if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1],
        "time": rows.columns["time"] if rows.time_column else None,
    }
    if outputs.audited:
        columns |= {"answer": outputs.answers, "suggestion": outputs.suggestions}
    if len(outputs.parts) > 1:
        columns["consensus"] = outputs.probability
    columns["length_normalised"] = outputs.signals.get("length_normalised")
    for name, own in _other_answers(fitted, rows, outputs, split).items():
        correct = fitted.judge.correct(own.answers, rows.labels)
        columns |= {name: own.posterior, f"{name}_prediction": own.answers, f"{name}_correct": correct}
    columns |= fitted.standard.of(rows.texts, outputs) | _mc_dropout(fitted, rows)
    columns = {name: values for name, values in columns.items() if values is not None}
    for name, values in Inputs.of(rows.texts, outputs, fitted.pipeline.features).features.items():
        columns[f"feature_{name}" if name in columns or name in STANDARD else name] = values
    return pd.DataFrame(columns, index=range(len(rows)))


def _other_answers(fitted: Fitted, rows: Rows, outputs: Outputs, split: str) -> dict[str, Outputs]:
    """The scores that are held to answers of their own."""
    classifier = fitted.pipeline.classifier
    others = {}
    if len(outputs.parts) > 1:
        others = {
            ALONE + name: classifier.alone(name, part) for name, part in outputs.parts.items() if not part.audited
        }
    if classifier.decides and "ensemble" in outputs.parts:
        others["ensemble"] = outputs.parts["ensemble"]
    first = fitted.main.first_member()
    if first and len(fitted.main.jobs) > 1:
        others["first_member"] = first.classify(rows, f"{split} texts (first member)")
    elif first:
        others["first_member"] = outputs.parts["ensemble"]
    return others


def _mc_dropout(fitted: Fitted, rows: Rows) -> dict[str, pd.Series]:
    """The passes' mean posterior for the rows, or for a sample of `mc.max_texts` of them."""
    pipeline = fitted.pipeline
    sampling = pipeline.sampling
    classifier = pipeline.classifier.offering(HasDropout)
    if not (sampling.passes and classifier):
        return {}
    chosen = rows.sample(sampling.max_texts or len(rows))
    sample = rows.take(chosen)

    def build(folder: Path) -> None:
        note(f"Sampling {sampling.passes} dropout passes for {len(sample):,} texts")
        top = classifier.sample(sample.texts, sampling, pipeline.seed).probability.max(1)
        pd.DataFrame({"posterior": top.values, "class": top.indices}).to_parquet(folder / "top.parquet")

    folder = fitted.main.cached(
        "passes", build, sampling.model_dump(exclude={"decomposition"}), pipeline.seed, sample.texts
    )
    top = pd.read_parquet(folder / "top.parquet").set_axis(chosen)
    predicted = top["class"].map(pipeline.labels.__getitem__)
    correct = (predicted == sample.labels).astype("boolean")
    return {"mc_dropout": top["posterior"], "mc_dropout_prediction": predicted, "mc_dropout_correct": correct}
