"""The metrics on dev, by which to choose among runs, and on the test split under each shift."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.confidence.calibrators.base import Inputs
from secondguess.data.dataset import Dataset
from secondguess.data.shifts import shifted_texts
from secondguess.data.splits import folds
from secondguess.evaluation.callbacks import Evaluation, Metrics
from secondguess.evaluation.metrics import MEASURES
from secondguess.experiment.calibration import calibrate
from secondguess.experiment.config import Experiment
from secondguess.experiment.fit import Fitted
from secondguess.experiment.predictions import own_probabilities, prediction_table, with_scores
from secondguess.guarantee import outcomes

FOLDS = 5
FEWEST_DEV_ROWS = 10
MOST_FOLD_ROWS = 10_000  # that help to fit each fold's calibrator, where the training split is cross-fitted


def dev_metrics(experiment: Experiment, fitted: Fitted, dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Each fold of dev is scored by a fusion, a calibrator and scores that were fitted without it."""
    standard = fitted.standard
    unseen = standard.unseen
    dev = unseen.take(standard.dev)
    masks = folds(dev.rows, FOLDS, False, dataset.key) if len(dev.rows) >= FEWEST_DEV_ROWS else []
    if len(masks) < 2:
        return {}
    others = np.random.default_rng(0).permutation(np.flatnonzero(~unseen.is_dev))[:MOST_FOLD_ROWS]
    tables = []
    for fold in masks:
        held = dev.take(fold)
        rest = unseen.take(np.append(standard.dev[~fold], others))
        calibrated = calibrate(experiment, fitted.parts, rest, fitted.judge)
        outputs = calibrated.classifier.combine(held.outputs)
        inputs = Inputs.of(held.rows.texts, outputs, fitted.pipeline.features)
        columns = {
            "correct": fitted.judge.correct(outputs.answers, held.rows.labels),
            "confidence": calibrated.calibrator.confidence(inputs),
        }
        scores = standard.on_dev(fold, outputs)
        tables.append(with_scores(fitted, pd.DataFrame(columns), own_probabilities(outputs), scores))
    callbacks = [Metrics(names=list(MEASURES)), *experiment.measuring]  # Any measure may be the objective.
    return {"dev": fitted.evaluate(Evaluation(pd.concat(tables, ignore_index=True), folder, dataset), callbacks)}


def shift_metrics(experiment: Experiment, fitted: Fitted, dataset: Dataset, folder: Path) -> dict[str, Any]:
    found = {}
    for name in experiment.shifts:
        rows = replace(dataset.test, texts=shifted_texts(dataset, name))
        split = f"test ({name})"
        outputs = fitted.classify(rows, split)
        scored = fitted.score(rows, outputs)
        evaluation = Evaluation(prediction_table(fitted, rows, outputs, scored, split), folder, dataset)
        found[name] = fitted.evaluate(evaluation, experiment.measuring)
        if fitted.certificate:
            found[name]["guarantee"] = outcomes.summary(fitted.certificate, scored, False, fitted.pipeline.labels)
    return {"shifts": found} if found else {}
