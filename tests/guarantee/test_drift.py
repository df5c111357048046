import numpy as np
import pytest
from scipy.stats import binom, permutation_test, rankdata

from secondguess.confidence.scored import Scored
from secondguess.guarantee.drift import drift, estimated_accuracy, upper_tail


def draw(random, count, foreign=0.0, repeats=False):
    """Novelty has ties at 1, confidence has ties throughout, and the model is overconfident."""
    strange = np.arange(count) < foreign * count
    novelty = np.minimum(1, 1.02 * np.where(strange, random.beta(6, 1, count), random.random(count)))
    confidence = (1 - novelty * random.beta(1, 3, count)).round(2)
    correct = (random.random(count) < confidence**1.5).astype(float)
    hashes = random.integers(2**63, size=count, dtype=np.uint64)
    rows = Scored.of(hashes, confidence=confidence, correct=correct, novelty=novelty)
    return rows.take(np.arange(count).repeat(np.where(novelty > 0.9, 8, 1))) if repeats else rows


@pytest.mark.parametrize(("count", "repeats"), [(500, True), (20, False)])
def test_false_alarms(count, repeats):
    random = np.random.default_rng(0)
    alarms = sum(drift(draw(random, 770), draw(random, count, repeats=repeats)).found(0.05) for _ in range(200))
    assert alarms <= binom.ppf(0.99, 200, 0.05)


@pytest.mark.parametrize(("foreign", "least"), [(0.2, 0.95), (0.1, 0.5)])
def test_foreign_texts_are_found(foreign, least):
    random = np.random.default_rng(0)
    assert np.mean([drift(draw(random, 770), draw(random, 500, foreign)).found(0.05) for _ in range(100)]) >= least


def test_the_tail_test_is_a_permutation_test():
    random = np.random.default_rng(0)
    old, new = random.random(200).round(1), (random.random(20) ** 0.6).round(1)
    scores = -np.log1p(-rankdata([*new, *old]) / 221)
    exact = permutation_test(
        (scores[:20], scores[20:]), lambda a, _, axis: a.sum(axis), alternative="greater", rng=random
    )
    assert upper_tail(old, new) == pytest.approx(exact.pvalue, rel=0.2)
    assert upper_tail(np.ones(30), np.ones(30)) == 1


def test_estimated_accuracy_is_recentred_and_its_interval_holds():
    random, outcomes = np.random.default_rng(0), []
    for _ in range(200):
        batch = draw(random, 500, repeats=True)
        estimate, (low, high) = estimated_accuracy(draw(random, 770, repeats=True), batch)
        truth = batch.correct.mean()
        outcomes.append([estimate - truth, batch.confidence.mean() - truth, low <= truth <= high])
    bias, raw_bias, inside = np.mean(outcomes, axis=0)
    assert abs(bias) < 0.01 < 0.05 < raw_bias
    assert 0.9 <= inside <= 0.99


def test_a_few_texts_of_unknown_words_are_found_and_one_new_word_in_all_is_not():
    random = np.random.default_rng(0)
    old, new = (draw(random, 500).assign(unknown_words=random.binomial(10, 0.04, 500) / 10) for _ in range(2))
    foreign = new.assign(unknown_words=np.where(np.arange(500) < 50, 0.6, new.unknown_words))
    assert (drift(old, new).found(0.05), drift(old, foreign).found(0.002)) == (False, True)
    assert not drift(old.assign(unknown_words=0), new.assign(unknown_words=0.15)).found(0.05)
