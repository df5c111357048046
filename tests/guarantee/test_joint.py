import numpy as np
import pytest
from scipy.stats import binom

from secondguess.guarantee.checks import errors_stop_dead, late_rows_worse, two_samples
from secondguess.guarantee.joint import Promise, joint_thresholds


def promise(rate, score, loss, member=None, of_all=False):
    member = np.ones(len(score), dtype=bool) if member is None else member
    return Promise(rate, score, member, loss.astype(float), member.astype(float), 0.001 * member, of_all)


def independent(count):
    return [(np.arange(count), np.arange(count))]


@pytest.mark.parametrize("members", [58, 59, 93, 200])
def test_recall_is_the_order_statistic_that_the_binomial_bound_allows(members):
    """Twenty members have another answer, with the scores 1 to 20, and so have 21 rows of other classes."""
    score = np.concatenate([np.arange(1.0, 21), np.full(members - 20, np.inf), np.arange(21) + 0.5])
    member = np.arange(len(score)) < members
    allowed = (binom.cdf(np.arange(20), members, 0.05) <= 0.05).sum() - 1
    (threshold,) = joint_thresholds(
        [promise(0.05, score, np.isfinite(score), member, True)], independent(len(score)), 0.95
    )
    assert threshold == (20.5 - allowed if allowed >= 0 else np.inf)


def test_the_overall_rate_is_tested_on_the_rows_that_the_joint_rule_accepts():
    """Alone, 6 errors in 700 rows pass 3%. Once the 500 easy rows go to review, 6 in 200 do not."""
    easy, score = np.arange(700) < 500, np.full(700, 0.9)
    loss, by_class = np.arange(700) >= 694, np.where(easy, score, np.inf)
    overall = promise(0.03, score, loss)
    assert joint_thresholds([overall], independent(700), 0.95) == [0.9]
    assert joint_thresholds([overall, promise(0.02, by_class, loss, easy)], independent(700), 0.95) == [0.9, 0.9]
    assert joint_thresholds([overall, promise(0.001, by_class, loss, easy)], independent(700), 0.95) == [np.inf] * 2


def test_one_failing_promise_fails_the_rule():
    first, score = np.arange(400) < 200, np.full(400, 0.9)
    promises = [promise(0.05, np.where(side, score, np.inf), np.arange(400) >= 350, side) for side in (first, ~first)]
    assert joint_thresholds(promises, independent(400), 0.95)[1] == np.inf


def test_every_view_must_pass():
    score, loss, rows = np.full(600, 0.9), np.arange(600) < 6, np.arange(600)
    assert joint_thresholds([promise(0.04, score, loss)], [(rows, rows)], 0.95) == [0.9]
    assert joint_thresholds([promise(0.04, score, loss)], [(rows, rows), (rows, rows // 6)], 0.95) == [np.inf]


def test_the_checks_keep_their_false_alarms_and_find_what_they_look_for():
    random, found = np.random.default_rng(0), []
    for _ in range(300):
        confidence, times = random.beta(3, 0.35, 1000), np.arange(1000)
        loss = random.random(1000) > confidence
        changed = loss | ((times >= 800) & (random.random(1000) < 0.2))
        found.append(
            [
                *(errors_stop_dead(confidence, one)[0] for one in (loss, loss & (confidence < 0.8))),
                *(late_rows_worse(times, one)[0] for one in (loss, changed)),
                *(two_samples(one, confidence[500:])[1] for one in (confidence[:500], confidence[:500] ** 3)),
            ]
        )
    alarms = np.mean(np.less(found, 0.01), axis=0)
    assert alarms[::2].max() <= 0.02
    assert alarms[1::2].min() > 0.9
