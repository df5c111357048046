"""Fit a calibrator, or a simpler one where there are too few mistakes to learn from."""

import numpy as np

from secondguess.confidence.calibrators.base import Calibrator, Scores
from secondguess.confidence.calibrators.logistic import Logistic
from secondguess.confidence.calibrators.softmax import Uncalibrated
from secondguess.confidence.calibrators.temperature import Temperature


def fit_calibrator(wanted: Calibrator, scores: Scores) -> tuple[Calibrator, list[str]]:
    """The fitted calibrator, and a note if it is not the one that was asked for."""
    right = int(scores.correct.sum())
    wrong = len(scores.correct) - right
    chosen = next(
        candidate
        for candidate in (wanted.model_copy(), Logistic(), Temperature(), Uncalibrated())
        if min(right, wrong) >= candidate.min_errors and (scores.classes.shape[1] or not candidate.needs_classes)
    )
    chosen.fit(scores)
    if chosen.kind == wanted.kind:
        return chosen, []
    asked, used = (calibrator.kind.rpartition(".")[2] for calibrator in (wanted, chosen))
    return chosen, [
        f"The calibration rows hold {wrong} wrong and {right} right answers, and calibrator={asked} needs "
        f"{wanted.min_errors} of each. A simpler confidence was used: {used}."
    ]


def out_of_fold(wanted: Calibrator, scores: Scores, folds: int = 5) -> np.ndarray:
    """Each row's confidence from a calibrator that has not seen it: the fair way to compare recipes on dev."""
    fold = np.random.default_rng(0).permutation(len(scores.rows)) % folds
    confidence = np.empty(len(fold))
    for held in (fold == number for number in np.unique(fold)):
        confidence[held] = fit_calibrator(wanted, scores.take(~held))[0].confidence(scores.take(held))
    return confidence
