"""predictions.parquet: a row for each text, with every score."""

from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.classifiers.base import HasDropout
from secondguess.confidence.pipeline import Results
from secondguess.confidence.standard import STANDARD
from secondguess.console import note
from secondguess.data.rows import Rows
from secondguess.evaluation.scores import ALONE
from secondguess.experiment.fit import Fitted


def prediction_table(fitted: Fitted, rows: Rows, found: Results, split: str) -> pd.DataFrame:
    classifier = fitted.pipeline.classifier
    outputs, fused = found.outputs, len(found.outputs.parts) > 1
    columns: dict[str, Any] = {
        "text": rows.texts,
        "label": rows.labels,
        "prediction": found.shown,
        "correct": fitted.judge.correct(outputs.answers, rows.labels),
        "confidence": found.confidence,
        "baseline": outputs.posterior,
        "novelty": found.novelty,
        "eligible": found.eligible,
        "line": rows.columns.get("line"),
        "group": rows.groups,
        "time": rows.columns["time"] if rows.time_column else None,
        "answer": outputs.answers if classifier.fixed_answers else None,
        "suggestion": outputs.suggestions if classifier.fixed_answers else None,
        "consensus": outputs.probability if fused else None,
        "length_normalised": outputs.signals.get("length_normalised"),
    }
    others = {  # These are held to their own answers.
        ALONE + name: classifier.alone(name, part)
        for name, part in outputs.parts.items()
        if fused and part.verbatim is None
    }
    if classifier.decides and "ensemble" in outputs.parts:
        others["ensemble"] = outputs.parts["ensemble"]
    if first := fitted.main.first_member():
        several = len(fitted.main.jobs) > 1
        others["first_member"] = (
            first.classify(rows, f"{split} texts (first member)") if several else outputs.parts["ensemble"]
        )
    for name, own in others.items():
        correct = fitted.judge.correct(own.answers, rows.labels)
        columns |= {name: own.posterior, f"{name}_prediction": own.answers, f"{name}_correct": correct}
    columns |= fitted.standard.of(rows.texts, outputs) | _mc_dropout(fitted, rows)
    columns = {name: values for name, values in columns.items() if values is not None}
    features = {"feature_" * (name in (*columns, *STANDARD)) + name: one for name, one in found.features.items()}
    return pd.DataFrame(columns | features, index=range(len(rows)))


def _mc_dropout(fitted: Fitted, rows: Rows) -> dict[str, pd.Series]:
    """The passes' mean posterior for the rows, or for a sample of `mc.max_texts` of them."""
    pipeline, sampling = fitted.pipeline, fitted.pipeline.sampling
    if not (sampling.passes and (classifier := pipeline.classifier.offering(HasDropout))):
        return {}
    sample = rows.take(chosen := rows.sample(sampling.max_texts or len(rows)))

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
