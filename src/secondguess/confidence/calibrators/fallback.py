"""Fit a calibrator, or a simpler one where there are too few mistakes to learn from."""

from secondguess.confidence.calibrators.base import Calibrator, Inputs, Targets
from secondguess.confidence.calibrators.logistic import Logistic
from secondguess.confidence.calibrators.softmax import Uncalibrated
from secondguess.confidence.calibrators.temperature import Temperature


def fit_calibrator(wanted: Calibrator, inputs: Inputs, targets: Targets) -> tuple[Calibrator, list[str]]:
    """The fitted calibrator, and a note if it is not the one that was asked for."""
    right = int(targets.correct.sum())
    wrong = len(targets.correct) - right
    has_classes = inputs.log_probabilities is not None
    simpler = [Logistic(), *([] if inputs.own else [Temperature()]), Uncalibrated()]
    chosen = next(
        candidate
        for candidate in (wanted.model_copy(deep=True), *simpler)
        if min(right, wrong) >= candidate.min_errors and (has_classes or not candidate.needs_classes)
    )
    chosen.fit(inputs, targets)
    if chosen.kind == wanted.kind:
        return chosen, []
    asked, used = (calibrator.kind.rpartition(".")[2] for calibrator in (wanted, chosen))
    used = "the model's own" if inputs.own and isinstance(chosen, Uncalibrated) else used
    return chosen, [
        f"The calibration rows hold {wrong} wrong and {right} right answers, and calibrator={asked} needs "
        f"{wanted.min_errors} of each. A simpler confidence was used: {used}."
    ]
