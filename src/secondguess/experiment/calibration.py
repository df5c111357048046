"""Fitting the fusion and the calibrator, on rows that the classifiers were not trained on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from secondguess.classifiers.fused import Fused, Parts
from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.classifiers.weighting import fit_fusion
from secondguess.confidence.calibrators.base import Calibrator, Inputs, Targets
from secondguess.confidence.calibrators.fallback import fit_calibrator
from secondguess.data.rows import Rows
from secondguess.evaluation.judges import SameLabel
from secondguess.experiment.config import Experiment
from secondguess.experiment.training import TrainedParts
from secondguess.messages import Message
from secondguess.seeds import generator


@dataclass(frozen=True)
class Unseen:
    """Dev, and then any folds of the training split, each classified by models that were not trained on it."""

    rows: Rows
    outputs: Parts
    is_dev: np.ndarray  # Where there is no dev split, the folds stand in.

    def take(self, selection: np.ndarray) -> "Unseen":
        outputs = {name: Outputs.join([part], selection) for name, part in self.outputs.items()}
        return Unseen(self.rows.take(selection), outputs, self.is_dev[selection])


class Calibrated(NamedTuple):
    classifier: Fused
    calibrator: Calibrator
    outputs: Outputs  # of all the unseen rows
    correct: np.ndarray
    inputs: Inputs  # of those that the calibrator was fitted on
    targets: Targets
    notes: list[Message]


def calibrate(experiment: Experiment, trained: TrainedParts, unseen: Unseen, judge: SameLabel) -> Calibrated:
    """The fusion's few weights are fitted on dev, and the calibrator on all the unseen rows."""
    rows = unseen.rows
    classes = class_numbers(trained.main.classifier.labels, rows.labels)
    may_fall_back = experiment.fusion and experiment.fusion_fallback and bool(trained.main.jobs)
    dev = unseen.take(unseen.is_dev).outputs
    weights, fusion_notes = fit_fusion(dev, classes[unseen.is_dev], may_fall_back)
    rivals = [name for name, part in dev.items() if part.audited][1:]
    if rivals:  # An explanation has only the opinions that read texts.
        reading = {name: part for name, part in dev.items() if name not in rivals}
        weights |= fit_fusion(reading, classes[unseen.is_dev], may_fall_back=False)[0]
    classifier = Fused.of(trained.classifiers, weights, experiment.fusion)
    outputs = classifier.combine(unseen.outputs)
    correct = judge.correct(outputs.answers, rows.labels).astype(float)

    limit = experiment.calibration.rows
    chosen = generator(experiment.seed).permutation(len(rows))[:limit] if limit else np.arange(len(rows))
    inputs = Inputs.of(rows.texts, outputs, list(experiment.features.values())).take(chosen)
    targets = Targets(correct, classes).take(chosen)
    calibrator, calibrator_notes = fit_calibrator(experiment.calibrator, inputs, targets)
    return Calibrated(
        classifier=classifier,
        calibrator=calibrator,
        outputs=outputs,
        correct=correct,
        inputs=inputs,
        targets=targets,
        notes=[Message(note) for note in (*fusion_notes, *calibrator_notes)],
    )
