import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from secondguess.classifiers.sampling import QUANTITIES
from secondguess.evaluation.bootstrap import Interval
from secondguess.papers.claims import across_seeds, assess_claims, shape, verdict

PAIRS = pd.DataFrame(1.0, index=range(3), columns=["mask_seed", "opposite", "same", "aleatoric", "epistemic"])


def changes_of(word, total, **others):
    return pd.DataFrame({"word": word, "position": 0, "mask_seed": 0} | dict.fromkeys(QUANTITIES, total) | others)


def test_rare_words_are_also_counted_in_the_training_texts():
    """The word for all unknown ones is in no training text, and is not rare there."""
    kinds = {"common": (-0.01, 100), "seldom": (0.02, 10), "middling": (0.5, 11), "unknown": (0.06, 0)}
    words = {f"{kind}{n}": value for kind, value in kinds.items() for n in range(20)}
    total = np.array([*[-0.01] * 100, *(change for change, _ in words.values())])
    training = ["the"] * 500 + [word for word, (_, count) in words.items() for _ in range(count)]
    claims = assess_claims(PAIRS, changes_of(pd.Categorical([*["the"] * 100, *words]), total), training)
    assert claims["rare_in_training"]["interval"].value == pytest.approx(0.03)


def test_a_verdict_needs_the_interval_and_every_mask_seed():
    assert verdict(Interval(2, 1, 3), [1, 3]) == "holds"
    assert verdict(Interval(-2, -3, -1), [-1, -3]) == verdict(Interval(2, 1, 3), [1, 3], bar=4) == "contradicted"
    assert verdict(Interval(2, 1, 3), [-1, 5]) == verdict(Interval(1, -1, 3), [1, 1]) == verdict(None, []) == "unclear"


def test_a_verdict_that_one_training_seed_changes_is_fragile():
    assert across_seeds(["holds"] * 3) == "holds"
    assert across_seeds(["holds"] * 2) == "too few seeds: holds in 2"
    assert across_seeds(["unclear", "holds", "holds"]) == "fragile: holds in 2, unclear in 1"


@pytest.mark.parametrize(("effect", "expected"), [(0.002, "holds"), (0, "unclear"), (-0.002, "contradicted")])
def test_rare_words_are_judged_by_plain_means_and_for_their_position(effect, expected):
    """Doubt falls fastest at the start, where the rare words mostly stand. That decides only the plain means."""
    random = np.random.default_rng(0)
    position = np.tile(np.arange(20), 300)
    rare = random.random(len(position)) < np.where(position < 5, 0.5, 0.05)
    word = np.where(rare, np.arange(len(position)), -random.integers(1, 20, len(position))).astype(str)
    total = -0.1 / (1 + position) + effect * rare + random.normal(0, 0.002, len(position))
    claims = assess_claims(PAIRS, changes_of(word, total, position=position, mask_seed=np.arange(6000) // 3000), [])
    found = {name: (claim["verdict"], claim["interval"] and claim["interval"].value) for name, claim in claims.items()}
    assert found["rare"] == (expected, pytest.approx(effect, abs=3e-4))
    assert found["rare_plain"] == ("contradicted", pytest.approx(total[rare].mean()))
    assert found["frequent_plain"] == ("holds", pytest.approx(-total[~rare].mean(), abs=2e-4))


@pytest.mark.parametrize(("shared", "expected"), [(0.1, "contradicted"), (1, "holds")])
def test_a_faint_correlation_does_not_make_the_two_kinds_alike(shared, expected):
    aleatoric, noise = np.random.default_rng(0).normal(size=(2, 2000))
    changes = changes_of(np.arange(2000).astype(str), aleatoric, epistemic=shared * aleatoric + noise)
    claim = assess_claims(PAIRS, changes, [])["alike"]
    assert claim["interval"].low > 0
    assert claim["verdict"] == expected
    assert claim["interval"].value == pytest.approx(spearmanr(aleatoric, changes["epistemic"])[0])


def test_the_shape_of_a_bow_tie_by_hand():
    relevance = np.array([-10, 1, -2, 3, -4, 5, -6, 7, -8, 9])
    aleatoric = np.array([6, 1, -1, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, -2])
    words = pd.DataFrame({"relevance": relevance, "aleatoric": aleatoric, "epistemic": -(aleatoric**3)})
    assert shape(words) == pytest.approx({"pinch": 1 / 4, "similarity": -1})
    assert shape(words[:4]) == {"pinch": None, "similarity": None}
