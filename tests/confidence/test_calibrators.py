from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from scipy.stats import rankdata
from sklearn.ensemble import GradientBoostingRegressor

from secondguess import SecondguessError
from secondguess.confidence.calibrators.base import Calibrator, Inputs, Targets
from secondguess.confidence.calibrators.fallback import fit_calibrator
from secondguess.confidence.calibrators.gbdt import BoostedTrees
from secondguess.confidence.calibrators.isotonic import Isotonic
from secondguess.confidence.calibrators.logistic import Logistic
from secondguess.confidence.calibrators.temperature import Temperature
from secondguess.evaluation.metrics import ece


def overconfident(count, seed=0):
    """The truth follows softmax(logits), and the model says softmax(3 logits)."""
    random = np.random.default_rng(seed)
    logits = 2 * random.normal(size=(count, 3))
    truth = (softmax(logits, 1).cumsum(1) < random.random((count, 1))).sum(1)
    said, predicted = log_softmax(3 * logits, 1), logits.argmax(1)
    posterior = np.exp(said.max(1))
    inputs = Inputs({"posterior": posterior, "noise": random.random(count)}, posterior, posterior, said, predicted)
    return inputs, Targets((predicted == truth).astype(float), truth)


@pytest.mark.parametrize("kind", [BoostedTrees, Logistic, Isotonic, Temperature])
def test_it_mends_overconfidence_and_survives_saving(kind, tmp_path):
    calibrator, (test, (correct, _)) = fit_calibrator(kind(), *overconfident(4000))[0], overconfident(4000, 1)
    confidence = calibrator.confidence(test)
    assert ece(confidence, correct) < 0.03 < 0.1 < ece(test.probability, correct)
    assert 0 <= confidence.min() <= confidence.max() <= 1
    calibrator.save(tmp_path)
    assert np.array_equal(Calibrator.load(tmp_path).confidence(test), confidence)


def test_many_errors_loosen_the_logistic_penalty_and_few_do_not():
    def telling(count, seed):
        """A feature knows far more than the model's own probability."""
        inputs, targets = overconfident(count, seed)
        hint = 4 * targets.correct + np.random.default_rng(seed).normal(size=count)
        return replace(inputs, features={"hint": hint}), targets

    test, (correct, _) = telling(4000, 1)

    def confidences(rows):
        fitted = (fit_calibrator(Logistic(c=0.02, loosen_after=after), *telling(rows, 0))[0] for after in (20, None))
        return [one.confidence(test) for one in fitted]

    loose, tight = confidences(1300)
    assert ece(loose, correct) < ece(tight, correct) / 2
    assert np.array_equal(*confidences(55))


def test_the_temperature_is_recovered():
    assert fit_calibrator(Temperature(), *overconfident(8000))[0]._state["temperature"] == pytest.approx([3], rel=0.05)


def test_the_trees_are_scikit_learns_clipped():
    inputs, targets = overconfident(600)
    inputs.features["posterior"] = rankdata(inputs.posterior)  # scikit-learn ties values within 1e-7
    ours = fit_calibrator(BoostedTrees(), inputs, targets)[0]
    theirs = GradientBoostingRegressor(random_state=0).fit(inputs.matrix, targets.correct)
    assert theirs.predict(inputs.matrix).max() > 1.001
    assert ours.confidence(inputs) == pytest.approx(theirs.predict(inputs.matrix).clip(0, 1), abs=1e-4)
    assert list(ours.importance(["a", "b"]).values()) == pytest.approx(theirs.feature_importances_, abs=0.01)


@pytest.mark.parametrize(("errors", "used"), [(15, "logistic"), (5, "temperature"), (0, "uncalibrated")])
def test_few_errors_get_a_simpler_calibrator(errors, used):
    inputs, targets = overconfident(200)
    calibrator, notes = fit_calibrator(
        BoostedTrees(), inputs, targets._replace(correct=1.0 * (np.arange(200) >= errors))
    )
    assert type(calibrator).__name__.lower() == used
    assert f"{errors} wrong" in notes[0]


def test_without_errors_the_consensus_is_the_confidence():
    inputs, targets = overconfident(50)
    inputs = replace(inputs, probability=np.full(50, 0.99))
    assert set(fit_calibrator(Logistic(), inputs, targets._replace(correct=np.ones(50)))[0].confidence(inputs)) == {
        0.99
    }


def test_a_subclass_cannot_pass_for_its_parent():
    class Mine(Logistic):
        pass

    with pytest.raises(SecondguessError, match="Mine needs a name"):
        Mine().describe()
