"""Which labels are probably wrong: those that models which never saw the row find least likely."""

import numpy as np

from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.fused import class_scores, fuse
from secondguess.classifiers.outputs import class_numbers
from secondguess.classifiers.weighting import fit_weights
from secondguess.console import track
from secondguess.data.copies import copy_key, duplicate_key
from secondguess.data.rows import Rows
from secondguess.data.splits import folds
from secondguess.errors import SecondguessError
from secondguess.experiment.config import Experiment

FOLDS = 10


def out_of_fold_probabilities(experiment: Experiment, rows: Rows) -> tuple[list[str], np.ndarray]:
    """The classes, and their probabilities [N, C] from the second opinions together. No network is trained."""
    models = {} if experiment.model.offering(Ensemble) else {experiment.model.role: experiment.model}
    models |= experiment.opinions
    if not models:
        raise SecondguessError("check-labels needs a second opinion. Use the default features, or features=encoder.")
    labels = sorted(set(rows.labels))
    count = experiment.calibration.folds or FOLDS
    masks = folds(rows, count, True, copy_key if getattr(experiment.dataset, "fold_digits", False) else duplicate_key)
    if len(masks) < min(count, 5):  # Nearly all the texts differ only in their numbers.
        masks = folds(rows, count, True, duplicate_key)
    scores: dict[str, np.ndarray] = {}
    for held in track(masks, "Cross-fitting"):
        others = rows.take(~held)
        present = sorted(set(others.labels))
        if len(present) < 2:
            raise SecondguessError("Too few distinct texts to check. Give several for each label.")
        parts = {}
        for name, model in models.items():
            fitted = model.for_labels(present)
            fitted.use_device(experiment.trainer.scoring_device())
            fitted.fit_rows(others)
            parts[name] = fitted.classify_rows(rows.take(held))
        for name, values in class_scores(parts).items():
            whole = np.repeat(values.min(1, keepdims=True), len(labels), 1)  # for a class with no other text
            whole[:, class_numbers(labels, present)] = values
            scores.setdefault(name, np.empty((len(rows), len(labels))))[held] = whole
    return labels, np.exp(fuse(scores, fit_weights(scores, class_numbers(labels, rows.labels))))
