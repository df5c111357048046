import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax
from scipy.stats import binom, binomtest
from sklearn.ensemble import GradientBoostingRegressor

from secondguess import SecondguessError
from secondguess.confidence.calibrators.base import Calibrator, Scores
from secondguess.confidence.calibrators.fallback import fit_calibrator, out_of_fold
from secondguess.confidence.calibrators.gbdt import BoostedTrees
from secondguess.confidence.calibrators.isotonic import Isotonic
from secondguess.confidence.calibrators.logistic import Logistic
from secondguess.confidence.calibrators.temperature import Temperature
from secondguess.confidence.guarantee import Guarantee, upper_bound
from secondguess.confidence.novelty import Novelty
from secondguess.evaluation.metrics import brier, ece


def overconfident(count, seed=0):
    """The truth follows softmax(logits), and the model says softmax(3 logits)."""
    random = np.random.default_rng(seed)
    logits = 2 * random.normal(size=(count, 3))
    truth = (softmax(logits, 1).cumsum(1) < random.random((count, 1))).sum(1)
    classes = pd.DataFrame(log_softmax(3 * logits, 1), columns=list("abc"))
    rows = pd.DataFrame({"baseline": np.exp(classes.max(axis=1)), "label": classes.columns[truth]})
    features = pd.DataFrame({"posterior": rows["baseline"], "noise": random.random(count)})
    return Scores(rows.assign(correct=logits.argmax(1) == truth), features, classes, features)


@pytest.mark.parametrize("kind", [BoostedTrees, Logistic, Isotonic, Temperature])
def test_it_mends_overconfidence_and_survives_saving(kind, tmp_path):
    calibrator, test = fit_calibrator(kind(), overconfident(4000))[0], overconfident(4000, 1)
    confidence = calibrator.confidence(test)
    assert ece(confidence, test.correct) < 0.03 < 0.1 < ece(test.probability, test.correct)
    assert 0 <= confidence.min() <= confidence.max() <= 1
    calibrator.save(tmp_path)
    assert np.array_equal(Calibrator.load(tmp_path).confidence(test), confidence)


def test_the_temperature_is_recovered():
    assert fit_calibrator(Temperature(), overconfident(8000))[0]._state["temperature"] == pytest.approx([3], rel=0.05)


def test_the_trees_are_scikit_learns():
    scores = overconfident(600)
    scores.features["posterior"] = scores.features["posterior"].rank()  # scikit-learn ties values within 1e-7
    ours = fit_calibrator(BoostedTrees(), scores)[0]
    theirs = GradientBoostingRegressor(random_state=0).fit(scores.features, scores.correct)
    assert ours.predict(scores) == pytest.approx(theirs.predict(scores.features), abs=1e-4)
    assert list(ours.importance(["a", "b"]).values()) == pytest.approx(theirs.feature_importances_, abs=0.01)


@pytest.mark.parametrize(("errors", "used"), [(15, "logistic"), (5, "temperature"), (0, "uncalibrated")])
def test_few_errors_get_a_simpler_calibrator(errors, used):
    calibrator, notes = fit_calibrator(
        BoostedTrees(), overconfident(200).with_columns(correct=np.arange(200) >= errors)
    )
    assert calibrator.kind == f"calibrators.{used}"
    assert f"{errors} wrong" in notes[0]


def test_out_of_fold_scores_cannot_learn_noise():
    scores = overconfident(300).with_columns(correct=np.random.default_rng(5).random(300) < 0.5)
    inside = fit_calibrator(BoostedTrees(), scores)[0].confidence(scores)
    assert brier(inside, scores.correct) < 0.2 < 0.25 < brier(out_of_fold(BoostedTrees(), scores), scores.correct)


def test_novelty_is_a_rank_among_dev():
    novelty = Novelty.fit(pd.DataFrame({"a": np.arange(101.0), "b": 1000 * np.arange(101.0)}))
    assert novelty.predict(pd.DataFrame({"a": [5, 100, -9], "b": [5000, 0, -9000]})) == pytest.approx(
        [0.95, 0.5, 1], abs=1e-5
    )


def test_the_bound_is_clopper_and_pearsons():
    assert upper_bound(np.array(0), np.array(299), 0.95) < 0.01 < upper_bound(np.array(0), np.array(298), 0.95)
    assert upper_bound(np.array(7), np.array(90), 0.9) == pytest.approx(
        binomtest(7, 90, alternative="less").proportion_ci(0.9).high
    )
    assert upper_bound(np.array([0, 3]), np.array([0, 3]), 0.95).tolist() == [1, 1]


def test_the_search_stops_at_the_first_failure():
    guarantee = Guarantee(0.95, 100, [0.9, 0.8, 0.7, 0.6], [0.1, 0.2, 0.3, 0.4], [0.0101, 0.015, 0.03, 0.018])
    assert [guarantee.threshold(rate) for rate in (0.01, 0.02, 0.03)] == [None, 0.8, 0.6]
    assert guarantee.lowest_rate == 0.011


@pytest.mark.parametrize("rate", [0.02, 0.05])
def test_the_guarantee_holds_as_often_as_it_says(rate):
    random = np.random.default_rng(0)
    confidence = random.beta(6, 0.5, 100_000)
    correct = (random.random(100_000) < confidence**1.3).astype(float)
    thresholds = []
    for _ in range(200):
        dev, certify = ((confidence[rows], correct[rows]) for rows in random.integers(100_000, size=(2, 1500)))
        thresholds.append(Guarantee.fit(dev, certify, 0.95).threshold(rate))
    true_rates = [1 - correct[confidence >= threshold].mean() for threshold in thresholds if threshold]
    assert sum(true > rate for true in true_rates) <= binom.ppf(0.99, 200, 0.05)
    assert len(true_rates) > 160
    assert np.mean(true_rates) > rate / 3  # It is not bought by accepting next to nothing.


def test_without_errors_the_consensus_is_the_confidence():
    scores = overconfident(50).with_columns(correct=True, consensus=0.99)
    assert set(fit_calibrator(Logistic(), scores)[0].confidence(scores)) == {0.99}


def test_rounding_cannot_jump_across_the_copies_of_a_text():
    novelty = Novelty.fit(pd.DataFrame({"a": [*range(100), *(50 + 1e-7 * np.arange(100))]}))
    assert np.ptp(novelty.predict(pd.DataFrame({"a": [50 - 2e-5, 50 + 2e-5]}))) < 1e-4


def test_a_subclass_cannot_pass_for_its_parent():
    class Mine(Logistic):
        pass

    with pytest.raises(SecondguessError, match="Mine needs a name"):
        Mine().describe()
