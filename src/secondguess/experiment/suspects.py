"""Which labels are probably wrong: those that models which never saw the row find least likely."""

import numpy as np
import pandas as pd

from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.fused import class_scores, fuse
from secondguess.classifiers.outputs import class_numbers
from secondguess.classifiers.weighting import fit_weights
from secondguess.console import track
from secondguess.data.copies import duplicate_key
from secondguess.data.splits import slots
from secondguess.errors import SecondguessError
from secondguess.experiment.config import Experiment

FOLDS = 10


def out_of_fold_probabilities(experiment: Experiment, rows: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """The classes, and their probabilities [N, C] from the second opinions together. No network is trained."""
    models = {} if isinstance(experiment.model, Ensemble) else {experiment.model.role: experiment.model}
    if not (models := models | experiment.opinions):
        raise SecondguessError("check-labels needs a second opinion. Use the default features, or features=encoder.")
    texts, labels = np.array(rows["text"], dtype=object), sorted(set(rows["label"]))
    classes = class_numbers(labels, rows["label"].tolist())
    fold = (slots(rows, True, duplicate_key)[0] * (experiment.calibration.folds or FOLDS)).astype(int)
    scores: dict[str, np.ndarray] = {}
    for held in track([fold == number for number in np.unique(fold)], "Cross-fitting"):
        present, numbers = np.unique(classes[~held], return_inverse=True)
        if len(present) < 2:
            raise SecondguessError("Too few distinct texts to check. Give several for each label.")
        parts = {}
        for name, model in models.items():
            fitted = model.for_labels([labels[index] for index in present])
            fitted.fit(texts[~held].tolist(), numbers)
            parts[name] = fitted.outputs(texts[held].tolist())
        for name, values in class_scores(parts).items():
            whole = np.repeat(values.min(1, keepdims=True), len(labels), 1)  # for a class with no other text
            whole[:, present] = values
            scores.setdefault(name, np.empty((len(rows), len(labels))))[held] = whole
    return labels, np.exp(fuse(scores, fit_weights(scores, classes)))
