from dataclasses import replace

import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from sklearn.linear_model import LogisticRegression

from secondguess.confidence.certification import CertificationSet
from secondguess.confidence.label_sets import LabelSets
from secondguess.confidence.scored import Scored
from secondguess.data.copies import text_hashes

NOTHING = Scored.join([])


def fit(probability, text=None, fitted=NOTHING, unseen=True):
    """`text` numbers the rows' texts."""
    rows = Scored.of([""] * len(probability), 0.5, True, label_probability=probability)
    hashes = np.arange(len(rows)) if text is None else text
    return LabelSets.fit(
        CertificationSet.gather(
            replace(rows, hashes=hashes.astype(np.uint64), groups=None), fitted, 3000, unseen=unseen
        )
    )


def test_sets_worked_by_hand(tmp_path):
    fit(np.arange(1, 10) / 10).save(tmp_path)
    sets, probabilities = LabelSets.load(tmp_path), np.array([[0.05, 0.2, 0.6, 0.15]])
    found = [sets.members(None, probabilities, cover)[0] for cover in (0.1, 0.8, 0.81, 0.9, 0.91)]
    assert ["".join(np.array([*"abcd"])[members]) for members in found] == ["c", "bc", "bcd", "bcd", "abcd"]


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
        ours = sets.members(None, probabilities, cover)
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
        inside = fit(true[text], text).members(None, probabilities, 0.9)[np.arange(4000), labels]
        covered.append([inside.mean(), np.average(inside, weights=copies)])
    assert np.mean(covered, axis=0).min() == pytest.approx(0.9, abs=0.01)


def test_a_frequent_duplicate_is_covered_by_its_own_copies_unless_they_were_trained_on():
    frequent = Scored.of(["thanks"] * 100, 0.9, True, label_probability=[0.9] * 70 + [0.08] * 30)
    for unseen, sizes in ((True, [2, 1]), (False, [3, 1])):
        sets = fit(np.full(100, 0.9), fitted=frequent, unseen=unseen)
        members = sets.members(text_hashes(["Thanks", "new"]), np.array([[0.9, 0.08, 0.02]] * 2), 0.9)
        assert members.sum(1).tolist() == sizes
