"""predictions.parquet: a row for each text, with every score."""

from typing import Any

import numpy as np
import pandas as pd

from secondguess.classifiers.base import HasDropout
from secondguess.classifiers.outputs import Columns, Outputs
from secondguess.confidence.calibrators.base import Inputs
from secondguess.confidence.scored import Scored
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
    others = _other_answers(fitted, rows, outputs, split)
    for name, own in others.items():
        columns[f"{name}_prediction"] = own.answers
        columns[f"{name}_correct"] = fitted.judge.correct(own.answers, rows.labels)
    columns |= _mc_dropout(fitted, rows)
    columns = {name: values for name, values in columns.items() if values is not None}
    probabilities = own_probabilities(outputs) | {name: own.posterior for name, own in others.items()}
    if "mc_dropout" in columns:
        probabilities["mc_dropout"] = columns["mc_dropout"]
    ranking = fitted.standard.of(rows, outputs)
    for name, values in Inputs.of(rows.texts, outputs, fitted.pipeline.features).features.items():
        taken = name in columns or name in probabilities or name in fitted.standard.scores
        columns[f"feature_{name}" if taken else name] = values
    return with_scores(fitted, pd.DataFrame(columns, index=range(len(rows))), probabilities, ranking)


def own_probabilities(outputs: Outputs) -> Columns:
    """What the classifier itself says of its answers."""
    found = {"baseline": outputs.posterior}
    if len(outputs.parts) > 1:
        found["consensus"] = outputs.probability
    if "length_normalised" in outputs.signals:
        found["length_normalised"] = outputs.signals["length_normalised"]
    return found


def with_scores(fitted: Fitted, table: pd.DataFrame, probabilities: Columns, scores: Columns) -> pd.DataFrame:
    """With those columns, and with their description for `confidence_scores`. `scores` are the config's."""
    described: dict[str, dict[str, Any]] = {name: {} for name in probabilities}
    table = table.assign(**probabilities)
    for name, values in scores.items():
        score = fitted.standard.scores[name]
        described[name] = {"sign": score.sign, "probability": score.probability}
        table[name] = score.sign * values
    table.attrs["scores"] = dict(sorted(described.items(), key=lambda item: item[0].startswith(ALONE)))
    return table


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
    if not (sampling.passes and classifier and classifier.has_dropout()):
        return {}
    chosen = rows.sample(sampling.max_texts or len(rows))
    sample = rows.take(chosen)
    top = fitted.main.sample(sample.texts, sampling, pipeline.seed).set_axis(chosen)
    predicted = top["class"].map(pipeline.labels.__getitem__)
    correct = (predicted == sample.labels).astype("boolean")
    return {"mc_dropout": top["posterior"], "mc_dropout_prediction": predicted, "mc_dropout_correct": correct}
