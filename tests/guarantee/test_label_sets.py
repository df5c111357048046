import numpy as np
import pytest
from made_up import NOTHING, certify, scored
from mapie.classification import SplitConformalClassifier
from sklearn.linear_model import LogisticRegression

from secondguess.confidence.scored import Scored


def fit(probability, text=None, fitted=NOTHING, unseen=True):
    """`text` numbers the rows' texts."""
    hashes = np.arange(len(probability)) if text is None else text
    return certify(Scored.of(hashes, confidence=0.5, correct=1, label_probability=probability), fitted, unseen=unseen)


def members(certificate, probabilities, cover, texts=None):
    rows = scored(texts, 0.5) if texts else Scored.of(np.arange(len(probabilities)))
    return certificate.label_sets(cover, None).members(rows, probabilities, np.zeros(len(rows), bool))


def test_sets_worked_by_hand():
    sets, probabilities = fit(np.arange(1, 10) / 10), np.array([[0.05, 0.2, 0.6, 0.15]])
    found = [members(sets, probabilities, cover)[0] for cover in (0.1, 0.8, 0.81, 0.9, 0.91)]
    assert ["".join(np.array([*"abcd"])[inside]) for inside in found] == ["c", "bc", "bcd", "bcd", "abcd"]


@pytest.mark.parametrize("held_out", [199, 250])
def test_they_are_mapies_where_those_are_not_empty(held_out):
    random, covers = np.random.default_rng(0), [0.5, 0.8, 0.9, 0.95]
    y = random.integers(5, size=3000)
    x = 2 * np.eye(5)[y] + random.normal(size=(3000, 5))
    model = LogisticRegression().fit(x[-300:], y[-300:])
    mapie = SplitConformalClassifier(model, covers, conformity_score="lac").conformalize(x[:held_out], y[:held_out])
    probabilities = model.predict_proba(x)
    sets = fit(probabilities[np.arange(held_out), y[:held_out]])
    for cover, theirs in zip(covers, mapie.predict_set(x)[1].transpose(2, 0, 1), strict=True):
        ours = members(sets, probabilities, cover)
        assert np.array_equal(ours[theirs.any(1)], theirs[theirs.any(1)])
        assert (ours[~theirs.any(1)].sum(1) == 1).all()


@pytest.mark.parametrize(("hard_copies", "easy_copies"), [(1, 1), (2, 2), (5, 1), (1, 5)])
def test_coverage_on_average(hard_copies, easy_copies):
    """It holds both for new texts and for rows that repeat like the file's."""
    random = np.random.default_rng(0)
    probabilities = random.dirichlet([0.3] * 6, 4000)
    labels = (probabilities.cumsum(1) < random.random((4000, 1))).sum(1)
    true = probabilities[np.arange(4000), labels]
    copies, covered = np.where(true < 0.1, hard_copies, easy_copies), []
    for _ in range(200):
        drawn = random.choice(4000, 300, replace=False)
        text = drawn.repeat(copies[drawn])
        inside = members(fit(true[text], text), probabilities, 0.9)[np.arange(4000), labels]
        covered.append([inside.mean(), np.average(inside, weights=copies)])
    assert np.mean(covered, axis=0).min() == pytest.approx(0.9, abs=0.01)


def test_a_frequent_duplicate_is_covered_by_its_own_copies_unless_they_were_trained_on():
    frequent = scored(["thanks"] * 100, 0.9, True, label_probability=[0.9] * 70 + [0.08] * 30)
    for unseen, sizes in ((True, [2, 1]), (False, [3, 1])):
        sets = fit(np.full(100, 0.9), fitted=frequent, unseen=unseen)
        assert members(sets, np.array([[0.9, 0.08, 0.02]] * 2), 0.9, ["Thanks", "new"]).sum(1).tolist() == sizes
