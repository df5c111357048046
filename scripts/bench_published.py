#!/usr/bin/env python
"""Do the confidence paper's trees beat a published model's own confidence, on texts that it never saw?

The --reviews shortest IMDB test reviews get the paper's 13 features, with --passes dropout passes for an ensemble.
Each fifth of them is scored by calibrators that were fitted on the other four, with their default settings.
"""

import time
from functools import partial

import numpy as np
from benchmarking import arguments, report

from secondguess.classifiers.outputs import class_numbers
from secondguess.confidence.calibrators.base import Inputs, Targets
from secondguess.data.copies import duplicate_key
from secondguess.data.public import Imdb
from secondguess.data.splits import folds
from secondguess.evaluation.bootstrap import interval, mean_interval
from secondguess.evaluation.metrics import MEASURES
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CALIBRATORS = ("gbdt", "logistic", "temperature")
METRICS = ("auroc", "aurc", "prr", "aupr", "brier", "nll", "pearson", "pas", "soft_f1")


def gain(metric: str, ours: np.ndarray, own: np.ndarray, correct: np.ndarray, rows: np.ndarray) -> float:
    return MEASURES[metric](ours[rows], correct[rows]) - MEASURES[metric](own[rows], correct[rows])


def main() -> None:
    options = arguments(__doc__, model=MODEL, reviews=1000, passes=3)
    audit = ["dataset=log", "dataset.path=unread", "model=pretrained", f"model.name={options.model}"]
    audit.append(f"model.passes={options.passes}")
    recipes = {name: build_experiment(composed(*audit, f"calibrator={name}")) for name in CALIBRATORS}
    test = Imdb(name="imdb").read("classification").test
    test = test.take(np.unique(test.hashes, return_index=True)[1])
    rows = test.take(np.argsort([len(text) for text in test.texts], kind="stable")[: options.reviews])

    model = recipes["gbdt"].model.for_data(sorted(set(rows.labels)), text_columns=1)
    started = time.process_time()
    outputs = model.classify_rows(rows, gradients=True, description="Reviews")
    seconds = time.process_time() - started
    classes = class_numbers(model.labels, rows.labels)
    correct = (outputs.predicted == classes).astype(float)
    inputs = Inputs.of(rows.texts, outputs, list(recipes["gbdt"].features.values()))

    scores = {name: np.empty(len(rows)) for name in CALIBRATORS}
    for fold in folds(rows, 5, False, duplicate_key):
        for name, recipe in recipes.items():
            calibrator = recipe.calibrator.model_copy(deep=True)
            calibrator.fit(inputs.take(~fold), Targets(correct, classes).take(~fold))
            scores[name][fold] = calibrator.confidence(inputs.take(fold))

    own = outputs.posterior
    result = {
        "model": options.model,
        "reviews": len(rows),
        "most_characters": max(map(len, rows.texts)),
        "passes": options.passes,
        "errors": int((1 - correct).sum()),
        "accuracy": mean_interval(correct),
        "processor_seconds": seconds,
        "own": {metric: MEASURES[metric](own, correct) for metric in METRICS},
        "gain": {
            name: {metric: interval(partial(gain, metric, ours, own, correct), len(rows)) for metric in METRICS}
            for name, ours in scores.items()
        },
    }
    report(result, options.json)


if __name__ == "__main__":
    main()
