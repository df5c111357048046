"""The metrics on dev, by which to choose among runs, and on the test split under each shift."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.confidence.standard import standard_scores
from secondguess.data.dataset import Dataset
from secondguess.data.shifts import shifted_texts
from secondguess.data.splits import folds
from secondguess.evaluation.callbacks import Metrics
from secondguess.evaluation.decisions import decisions
from secondguess.evaluation.loop import evaluate
from secondguess.evaluation.metrics import MEASURES
from secondguess.experiment.calibration import calibrate
from secondguess.experiment.config import Experiment
from secondguess.experiment.fit import Fitted
from secondguess.experiment.predictions import prediction_table
from secondguess.experiment.run_metrics import is_new

FOLDS = 5
FEWEST_DEV_ROWS = 10
MOST_FOLD_ROWS = 10_000  # that help to fit each fold's calibrator, where the training split is cross-fitted


def dev_metrics(experiment: Experiment, fitted: Fitted, dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Each fold of dev is scored by a fusion, a calibrator and a HUQ that were fitted without it."""
    standard, unseen = fitted.standard, fitted.standard.unseen
    dev, others = unseen.take(standard.dev), np.flatnonzero(~unseen.is_dev)
    others, tables = np.random.default_rng(0).permutation(others)[:MOST_FOLD_ROWS], []
    if len(dev.rows) < FEWEST_DEV_ROWS or len(masks := folds(dev.rows, FOLDS, False, dataset.key)) < 2:
        return {}
    for fold in masks:
        held, rest = dev.take(fold), unseen.take(np.append(standard.dev[~fold], others))
        calibrated = calibrate(experiment, fitted.parts, rest, fitted.judge)
        pipeline = replace(fitted.pipeline, calibrator=calibrated.calibrator)
        outputs = calibrated.classifier.combine(held.outputs)
        columns = {
            "correct": fitted.judge.correct(outputs.answers, held.rows.labels),
            "confidence": pipeline.score_outputs(held.rows.texts, outputs).confidence,
            "baseline": outputs.posterior,
        }
        columns |= {"consensus": outputs.probability} if len(outputs.parts) > 1 else {}
        columns |= {} if pipeline.classifier.fixed_answers else standard_scores(outputs)
        if distances := {name: values[fold] for name, values in standard.dev_distances.items()}:
            huq = standard.huq(~fold).uncertainty(1 - outputs.posterior, distances["mahalanobis"])
            columns |= distances | {"huq": huq}
        tables.append(pd.DataFrame(columns))
    callbacks = [Metrics(names=list(MEASURES)), *experiment.measuring]  # Any measure may be the objective.
    return {"dev": evaluate(pd.concat(tables, ignore_index=True), callbacks, folder)}


def shift_metrics(experiment: Experiment, fitted: Fitted, dataset: Dataset, folder: Path) -> dict[str, Any]:
    found, pipeline = {}, fitted.pipeline
    for name in experiment.shifts:
        rows, split = replace(dataset.test, texts=shifted_texts(dataset, name)), f"test ({name})"
        results = fitted.score(rows, split)
        found[name] = evaluate(prediction_table(fitted, rows, results, split), experiment.measuring, folder)
        if pipeline.guarantee:
            scored = fitted.judged(rows, results)
            found[name]["guarantee"] = decisions(pipeline.guarantee, scored, is_new(dataset, scored), pipeline.labels)
    return {"shifts": found} if found else {}
