import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import average_precision_score, roc_auc_score

from secondguess.evaluation import metrics
from secondguess.evaluation.bootstrap import interval, mean_interval
from secondguess.evaluation.callbacks import Evaluation, Metrics, Reliability
from secondguess.evaluation.loop import ConfidenceMetric, run_in_lightning


def measured(confidence, correct, **binning):
    """By way of Lightning's loop and the callbacks, as in a run."""
    rows = pd.DataFrame({"confidence": confidence, "baseline": confidence, "correct": np.array(correct, bool)})
    callbacks = [Metrics(names=sorted(set(metrics.MEASURES) - {"ece"})), Reliability(**binning)]
    looped, direct = Evaluation(rows, None, None), Evaluation(rows, None, None)
    run_in_lightning(looped, callbacks)
    for callback in callbacks:
        callback.evaluate(direct)
    assert looped.results == direct.results
    return looped.results["confidence"]["calibrated"]


def test_the_worked_example():
    found = measured([0.9, 0.8, 0.6, 0.3, 1], [1, 1, 0, 0, 1])
    expected = {"pearson": 0.888235, "pas": 0.52, "soft_f1": 0.647059, "brier": 0.1, "auroc": 1, "ece": 0.24}
    expected |= {"aurc": (1 / 4 + 2 / 5) / 5, "coverage_at_1pct": 0.6}
    expected |= {"augrc": (1 / 5 + 2 / 5) / 5, "nll": -np.log(0.9 * 0.8 * 0.4 * 0.7) / 5}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_a_confidence_of_one_shares_the_last_bin():
    found = measured([0.95, 1.0], [1, 0])
    assert found["ece"] == pytest.approx(0.475)
    assert found["reliability"] == [{"low": 0.9, "high": 1.0, "rows": 2, "confidence": 0.975, "accuracy": 0.5}]


def test_equal_mass_bins():
    found = measured([0.1, 0.9, 0.96, 0.98], [0, 1, 1, 1], bins=2, equal_mass=True)
    assert [part["rows"] for part in found["reliability"]] == [2, 2]
    assert found["ece"] == pytest.approx(0.015)


def test_stray_scores_are_clipped_or_ranked_and_never_squashed():
    metric = ConfidenceMetric({"ece": metrics.ece})
    metric.update(torch.tensor([1.001]), torch.tensor([1]))
    metric.update(torch.tensor([0.25]), torch.tensor([0]))
    assert metric.compute()["ece"] == pytest.approx(0.125)
    assert metrics.auroc(np.arange(20.0, 32), np.repeat([0.0, 1], 6)) == 1


def test_undefined_metrics_are_null_with_the_reason():
    constant, flawless = measured([0.7] * 3, [1, 0, 1]), measured([0.7, 0.9], [1, 1])
    assert (constant["pearson"], constant["undefined"]) == (None, {"pearson": "the confidence is constant"})
    assert (flawless["auroc"], flawless["undefined"]["auroc"]) == (None, "there are no errors")


def test_one_error_in_5000_rows():
    correct = np.arange(5000) > 0
    confidence = 1 - np.where(correct, np.linspace(0, 1e-5, 5000), 1e-4)
    assert measured(confidence, correct)["pearson"] == pytest.approx(pearsonr(confidence, correct.astype(float))[0])


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans())))
def test_ties_enter_together(rows):
    c, y = np.array([*rows, (1, True), (2, False)], dtype=float).T
    assert metrics.auroc(c, y) == pytest.approx(roc_auc_score(y, c))
    assert metrics.aurc(c, y) == pytest.approx(np.mean([1 - y[c >= level].mean() for level in c]))
    accuracy = y.mean()  # Traub et al. relate the area to the AUROC. Their trapezoids leave out half of the last step.
    area = (1 - roc_auc_score(y, c)) * accuracy * (1 - accuracy) + (1 - accuracy) ** 2 / 2
    assert metrics.augrc(c, y) == pytest.approx(area + (1 - accuracy) / (2 * len(y)))


def test_an_error_at_full_confidence_has_a_finite_nll():
    assert measured([1.0, 1.0], [1, 0])["nll"] == pytest.approx(np.log(1e6) / 2)


def test_the_bootstrap_matches_the_normal_interval():
    values = np.random.default_rng(0).normal(size=900)
    half = 1.96 * values.std() / 30
    assert mean_interval(values) == pytest.approx(
        (values.mean(), values.mean() - half, values.mean() + half), abs=0.008
    )
    assert interval(lambda rows: metrics.pearson(values[rows], np.ones(900)), 900, 20) is None


def test_prr_by_hand():
    """The surest 1 to 4 rows have the accuracies 1, 1/2, 2/3 and 3/4. An oracle's are 1, 1, 1 and 3/4."""
    y = np.array([1.0, 0, 1, 1])
    assert metrics.prr(np.array([4.0, 3, 2, 1]), y) == pytest.approx((35 / 48 - 3 / 4) / (15 / 16 - 3 / 4))
    assert metrics.prr(y, y) == pytest.approx(1)
    assert metrics.prr(np.ones(4), y) == pytest.approx(0)


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_aupr_is_scikit_learns_average_precision_of_the_errors(digits):
    c, luck = np.random.default_rng(0).random((2, 300))
    y = 1.0 * (luck < c**0.3)
    assert metrics.aupr(c.round(digits), y) == pytest.approx(average_precision_score(1 - y, -c.round(digits)))
