import numpy as np
import pytest
from made_up import FILES, TEXTS, certify, copies, scored
from scipy.stats import binom

from secondguess.guarantee.promises import Promise


def answered(answers, labels, confidence=0.9, **others):
    answers, labels = np.asarray(answers), np.asarray(labels)
    return scored(TEXTS[: len(answers)], confidence, answers == labels, answers=answers, labels=labels, **others)


@pytest.mark.parametrize("members", [58, 59, 93, 200])
def test_recall_reviews_all_the_misses_but_those_that_the_binomial_bound_allows(members):
    """Twenty rows of class 1 get the answer 0, each with another probability of their class."""
    answers, labels = np.repeat([0, 0, 1], [21, 20, members - 20]), np.repeat([0, 1], [21, members])
    probability = np.concatenate([np.arange(21), np.arange(20) + 0.5, np.zeros(members - 20)]) / 100
    top = {"top_classes": np.tile([0, 1], (len(labels), 1)), "top_probabilities": np.c_[1 - probability, probability]}
    rows = answered(answers, labels, 1 - probability, **top)
    allowed = (binom.cdf(np.arange(20), members, 0.05) <= 0.05).sum() - 1
    accepted = certify(rows).rule([Promise("recall", 0.05, 1)]).accepts(rows)
    assert [accepted[:21].sum(), accepted[21:41].sum()] == [allowed + 1, max(allowed, 0)]
    assert accepted[41:].all()


def test_the_overall_rate_is_tested_on_the_rows_that_the_joint_rule_accepts():
    """Alone, 6 errors in 700 rows pass 3%. Once the 500 easy rows go to review, 6 in 200 do not."""
    certificate = certify(answered(np.repeat([0, 1], [500, 200]), np.repeat([0, 1, 2], [500, 194, 6]), 0.999))
    overall = Promise("max_error", 0.03)
    assert certificate.rule([overall]).certified == [True]
    assert certificate.rule([overall, Promise("precision", 0.02, 0)]).certified == [True, True]
    assert certificate.rule([overall, Promise("precision", 0.001, 0)]).certified == [False, False]


def test_a_class_that_fails_its_precision_is_not_certified():
    certificate = certify(answered(np.repeat([0, 1], 200), np.repeat([0, 1, 0], [200, 150, 50])))
    assert certificate.rule([Promise("precision", 0.05, 0)]).certified == [True]
    assert not certificate.rule([Promise("precision", 0.05, label) for label in (0, 1)]).certified[1]


def test_a_promise_must_pass_by_groups_too():
    labels = np.arange(600) < 6
    for groups, certified in ((None, True), (np.arange(600) // 6, False)):
        certificate = certify(answered(np.zeros(600), labels, groups=groups))
        assert certificate.rule([Promise("precision", 0.04, 0)]).certified == [certified]


def test_a_promise_by_class_reviews_the_frequent_duplicates_that_it_restricts_and_rows_under_the_floor():
    certificate = certify(answered(np.arange(400) % 2, np.arange(400) % 2, baseline=0.9), copies("thanks", 300))
    new = scored(["thanks", "thanks", "x", "y"], 0.9, baseline=[0.9, 0.9, 0.9, 0.5], answers=[0, 1, 0, 0])
    assert certificate.at(0.05).accepts(new).tolist() == [True, True, True, False]
    both = certificate.rule([Promise("max_error", 0.05), Promise("precision", 0.1, 0)])
    assert both.accepts(new).tolist() == [False, True, True, False]


@pytest.mark.parametrize("kind", ["rare_classes", "clean"])
def test_a_lax_recall_costs_the_error_rate_nothing(kind):
    alone, both = FILES["simulate"](kind, 3000, 15, [{"max_error": 0.1}, {"max_error": 0.1, "recall": {2: 0.5}}])
    assert alone["accepted"] > 0.4
    assert both["accepted"] > alone["accepted"] - 0.03


def test_a_withheld_certificate_accepts_nothing_under_any_promise():
    asks = [{"max_error": 0.2}, {"precision": {1: 0.5}}, {"recall": {1: 0.5}}]
    assert [found["accepted"] for found in FILES["simulate"]("only_confident_labelled", 900, 5, asks)] == [0, 0, 0]
