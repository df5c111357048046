import numpy as np
import pytest
from scipy.stats import ttest_ind

from secondguess.evaluation.bootstrap import Resampled, compare, holm, interval, resample


def seeds(*values, draws=(0, 0)):
    return [Resampled(value, value + np.array(draws, dtype=float)) for value in values]


def test_with_no_variance_over_rows_it_is_welchs_test():
    first, second = (0.91, 0.93, 0.96), (0.90, 0.905, 0.89, 0.90)
    welch = ttest_ind(first, second, equal_var=False)
    expected = (np.mean(first) - np.mean(second), *welch.confidence_interval(), welch.pvalue)
    assert compare(seeds(*first), seeds(*second)) == pytest.approx(expected)


def test_with_one_seed_it_is_the_paired_normal_test():
    found = compare(seeds(2.96, draws=(4, 5, 6)), seeds(1, draws=(5, 5, 5)))
    assert found == pytest.approx((1.96, 0, 3.92, 0.05), abs=1e-4)
    assert compare(seeds(1, draws=(4, 6)), seeds(1, draws=(4, 6))) == (0, 0, 0, 1)


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert (holm([0.6, 0.7]), holm([])) == ([1, 1], [])


def test_copies_of_a_text_add_no_certainty():
    values = np.random.default_rng(0).normal(size=50)
    copies = np.repeat(values, 20)
    grouped = interval(lambda rows: copies[rows].mean(), 1000, 200, np.repeat(np.arange(50), 20))
    assert grouped == pytest.approx(interval(lambda rows: values[rows].mean(), 50, 200))


def called_different(gain, seed_spread, copies, trials, rows=1000):
    """The share of trials in which two recipes, with three seeds each, differ in accuracy at the 5% level.

    A text has a difficulty, each seed has a skill, and each seed has its own luck with each text.
    """
    random, called = np.random.default_rng(0), 0
    for _ in range(trials):
        texts = np.repeat(np.arange(rows), random.geometric(1 / copies, rows))
        skill = 1.4 + np.repeat([gain, 0], 3)[:, None] + random.normal(0, seed_spread, (6, 1))
        correct = (skill + random.normal(size=rows) + random.normal(0, 0.4, (6, rows)) > 0)[:, texts]
        # The samples are the same for every seed, so they are drawn once, as numbered rows.
        samples = []
        resample(lambda chosen, samples=samples: samples.append(chosen) or 0, len(texts), 40, texts)
        accuracy = np.array([correct[:, chosen].mean(1) for chosen in samples]).T
        recipes = [Resampled(one[0], one[1:]) for one in accuracy]
        called += compare(recipes[:3], recipes[3:]).p_value < 0.05
    return called / trials


@pytest.mark.parametrize(("seed_spread", "copies"), [(0.03, 3), (0.3, 1)])
def test_a_recipe_is_seldom_called_different_from_itself(seed_spread, copies):
    assert called_different(0, seed_spread, copies, trials=300, rows=500) <= 0.08


def test_a_real_difference_is_found():
    assert called_different(0.25, 0.03, 1, trials=60) >= 0.8
