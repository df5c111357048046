import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from scipy.stats import entropy
from sklearn.covariance import LedoitWolf
from sklearn.metrics import roc_curve
from sklearn.neighbors import NearestNeighbors

from secondguess.classifiers.outputs import Outputs
from secondguess.confidence.standard import Distances, standard_scores
from secondguess.evaluation.metrics import fpr95
from secondguess.store.runs import Run


def test_the_worked_example():
    """The members' probabilities are (.6, .3, .1) and (.2, .3, .5), and their sums before the softmax 10 and 20."""
    scores = standard_scores(Outputs.of_logits(list("abc"), np.log([[[6.0, 3, 1]], [[4, 6, 10]]])))
    total, each = entropy([0.4, 0.3, 0.3]), (entropy([6, 3, 1]) + entropy([2, 3, 5])) / 2
    expected = {"entropy": total, "margin": 0.1, "mutual_information": total - each, "energy": np.log(200) / 2}
    assert {name: values[0] for name, values in scores.items()} == pytest.approx(expected)


def test_a_classifier_gets_only_the_scores_that_it_can_give():
    assert standard_scores(Outputs(["a"], ["a", "b"])) == {}
    assert set(standard_scores(Outputs.of_logits(["a", "b"], np.zeros((1, 1, 2))))) == {"entropy", "margin", "energy"}


def test_the_distances_equal_scikit_learns():
    random = np.random.default_rng(0)
    classes, new = np.repeat([0, 2, 5], 30), random.normal(size=(7, 4))
    vectors = random.normal(size=(90, 4)) @ random.normal(size=(4, 4)) + classes[:, None]
    centres = {one: vectors[classes == one].mean(0) for one in set(classes)}
    precision = LedoitWolf(assume_centered=True).fit(vectors - [centres[one] for one in classes]).precision_
    found = Distances.fit(vectors, classes).scores(new)
    assert found["mahalanobis"] == pytest.approx(
        [min(mahalanobis(x, c, precision) for c in centres.values()) for x in new]
    )
    nearest = NearestNeighbors(n_neighbors=3, metric="cosine").fit(vectors).kneighbors(new)[0]
    assert found["neighbours"] == pytest.approx(1 - nearest.mean(1), abs=1e-6)


@pytest.mark.parametrize("inside", [7, 20, 39, 200])
def test_fpr95_is_read_off_the_roc_curve(inside):
    in_scope = np.repeat([1.0, 0], [inside, 300])
    scores = (np.random.default_rng(0).normal(size=len(in_scope)) + in_scope).round(1)
    false, true, _ = roc_curve(in_scope, scores, drop_intermediate=False)
    assert fpr95(scores, in_scope) == pytest.approx(false[true >= 0.95][0])


def test_in_a_run_they_rank_right_answers_first_and_are_no_probabilities(run):
    found = Run.open(run).metrics["confidence"]
    for name in ("entropy", "margin", "energy", "mutual_information"):
        assert found[name]["auroc"] > 0.5, name
        assert found[name]["ece"] is None
