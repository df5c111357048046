from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, hypergeom

from secondguess.labelling.class_shares import class_shares
from secondguess.labelling.finite_population import allowed_errors, best_check, cut, error_budget, errors_left


def failures(rows, size, budget, allowed):
    """For every way to place errors among the rows, the share of all samples that leave more than the budget."""
    samples = np.array([np.isin(range(rows), one) for one in combinations(range(rows), size)])
    rates = []
    for wrong in map(np.array, product([False, True], repeat=rows)):
        ends = np.array([cut(rows, np.flatnonzero(wrong & sample), allowed) for sample in samples])
        rates.append(np.mean((wrong & ~samples & (np.arange(rows) < ends[:, None])).sum(1) > budget))
    return np.array(rates)


@pytest.mark.parametrize(("size", "budget", "assurance"), [(3, 2, 0.75), (4, 2, 0.62), (5, 1, 0.9), (2, 1, 0.9)])
def test_every_sample_of_every_small_file_keeps_the_promise_and_one_more_error_would_not(size, budget, assurance):
    allowed = allowed_errors(7, size, budget, assurance)
    assert failures(7, size, budget, allowed).max() <= 1 - assurance < failures(7, size, budget, allowed + 1).max()


@given(st.integers(1, 120), st.floats(0, 1), st.floats(0, 0.4), st.sampled_from([0.81, 0.951, 0.991]))
def test_allowed_errors_follow_their_definition(rows, sampled, rate, assurance):
    size, budget, expected = int(sampled * rows), int(rate * rows), -1
    for j in range(size + 1):
        if budget + j + 1 <= rows and hypergeom.cdf(j, rows, budget + j + 1, size) > 1 - assurance:
            break
        expected = j
    assert allowed_errors(rows, size, budget, assurance) == expected


@given(st.integers(1, 120), st.floats(0, 1), st.floats(0, 1), st.sampled_from([0.81, 0.951, 0.991]))
def test_the_errors_left_follow_their_definition(rows, sampled, wrong, assurance):
    size = int(sampled * rows)
    found = int(wrong * size)
    possible = range(found, rows - size + found + 1)
    most = max(errors for errors in possible if not size or hypergeom.cdf(found, rows, errors, size) > 1 - assurance)
    assert errors_left(rows, size, found, assurance) == most - found


def test_the_budget_is_of_the_rate_as_written():
    assert [error_budget(0.29, 100), error_budget(0.05, 2299), error_budget(1e-05, 99_999)] == [29, 114, 0]


def test_the_best_check_forecasts_its_cost_and_beats_other_sizes():
    random, doubt = np.random.default_rng(0), np.linspace(0, 0.7, 2000) ** 2
    check = best_check(doubt, 100, 0.95)

    def cost(size):
        allowed, reviews = allowed_errors(2000, size, 100, 0.95), []
        for _ in range(300):
            sample = random.choice(2000, size, replace=False)
            end = cut(2000, sample[random.random(size) < doubt[sample]], allowed)
            reviews.append(2000 - end + np.sum(sample < end))
        return np.mean(reviews)

    assert check.reviews == pytest.approx(cost(check.size), rel=0.02)
    assert cost(check.size) < min(cost(check.size // 3), cost(check.size * 3))


def test_a_check_of_few_rows_leaves_the_budget_unread():
    assert best_check(np.full(5, 0.9), 5, 0.95) == (0, 0, 0)
    assert best_check(np.full(30, 0.9), 1, 0.95) == (29, 29, 29)


def test_shares_worked_by_hand():
    """Of 10 sampled rows, one answered 0 is a 1. So a tenth of the 100 unreviewed rows move."""
    answers, labels = np.array([0] * 6 + [1] * 4), np.array([0] * 5 + [1] * 5)
    shares = class_shares(np.array([50, 40, 10]), np.array([60, 40, 0]), answers, labels, 0.95)
    assert shares.share == pytest.approx([0.5, 0.45, 0.05])
    more_gained, fewer_lost = 1 - 0.05**0.1, 0.1 - beta.ppf(0.025, 1.5, 9.5)
    assert shares.high[0] == pytest.approx((100 + np.hypot(more_gained, fewer_lost) * np.sqrt(100 * 110)) / 200)
    assert shares.low[2] == 0.05  # what the reviewed rows prove


@pytest.mark.parametrize(
    ("classes", "error", "size"), [(2, 0.3, 300), (2, 0.1, 90), (3, 0.02, 150), (77, 0.1, 300), (5, 0.9, 300)]
)
@pytest.mark.parametrize("one_sided", [False, True])
def test_intervals_cover_after_the_sample_has_chosen_the_cut(classes, error, size, one_sided):
    random, rows = np.random.default_rng(1), 2000
    answers = random.integers(one_sided, classes, rows)  # If one-sided, all errors are of a class that it never says.
    mistaken = 0 if one_sided else (answers + random.integers(1, classes, rows)) % classes
    labels = np.where(random.random(rows) < np.linspace(0, 2 * error, rows), mistaken, answers)
    truth, allowed, covered = np.bincount(labels, minlength=classes) / rows, allowed_errors(rows, size, 100, 0.95), []
    for _ in range(400):
        sampled = random.permutation(rows) < size
        before = np.arange(rows) <= cut(rows, np.flatnonzero(sampled & (labels != answers)), allowed)
        kept, used = before & ~sampled, before & sampled
        counts = np.bincount(labels[~kept], minlength=classes), np.bincount(answers[kept], minlength=classes)
        shares = class_shares(*counts, answers[used], labels[used], 0.95)
        assert shares.share.sum() == pytest.approx(1)
        covered.append((shares.low <= truth) & (truth <= shares.high))
    assert np.mean(covered, axis=0).min() >= 0.92
