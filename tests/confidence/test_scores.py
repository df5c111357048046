import numpy as np
import pytest
import toy
from scipy.spatial.distance import mahalanobis
from scipy.stats import entropy
from sklearn.covariance import LedoitWolf
from sklearn.metrics import roc_curve
from sklearn.neighbors import NearestNeighbors

from secondguess.classifiers.outputs import Outputs
from secondguess.confidence.scores import Energy, Entropy, Mahalanobis, Margin, MutualInformation, Neighbours
from secondguess.evaluation.metrics import fpr95
from secondguess.store.runs import Run


def standard_scores(outputs):
    """As predictions.parquet holds them."""
    scores = {"entropy": Entropy(), "margin": Margin(), "mutual_information": MutualInformation(), "energy": Energy()}
    return {name: score.sign * score.of(outputs) for name, score in scores.items() if score.of(outputs) is not None}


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
    found = {}
    for name, score in {"mahalanobis": Mahalanobis(), "neighbours": Neighbours()}.items():
        score.prepare(vectors, classes)
        found[name] = score.of(Outputs(["a"] * 7, ["a"], embeddings=new))
    assert -found["mahalanobis"] == pytest.approx(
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


PEEKING = """
from secondguess.confidence.scores import Score

class Peeking(Score):
    def fit(self, outputs, correct):
        self.seen = {vector.tobytes() for vector in outputs.embeddings}

    def of(self, outputs):
        assert outputs.members.shape == (2, len(outputs.embeddings), 3)
        assert self.seen.isdisjoint(vector.tobytes() for vector in outputs.embeddings)
        return [len(self.seen)] * len(outputs.answers)

class Short(Score):
    def of(self, outputs):
        return outputs.probabilities
"""


def test_a_score_is_measured_on_no_row_that_it_was_fitted_on(cli, no_report, plugin, few_tickets, tmp_path):
    run = "run", few_tickets, *toy.SMALL, "mc.passes=0", "--plugin", plugin("peeking", PEEKING)
    seen = "scores=none", "+scores.seen._target_=peeking.Peeking"
    cli(*run, *seen, f"hydra.run.dir={tmp_path / 'a'}")
    finished = Run.open(tmp_path / "a")
    rows = finished.manifest["data"]["rows"]["dev"]
    assert set(finished.predictions["seen"]) == {rows}
    assert finished.metrics["dev"]["confidence"]["seen"]["rows"] == rows
    assert "entropy" not in finished.metrics["confidence"]
    folder = f"hydra.run.dir={tmp_path / 'b'}"
    assert "one number for each" in cli(*run, "+scores.a._target_=peeking.Short", folder, fails=True).err
    assert "Rename it" in cli(*run, "+scores.label._target_=peeking.Short", folder, fails=True).err
    assert "SCORE.METRIC" in cli(*run, "-m", "objective=nobody.auroc", f"hydra.sweep.dir={tmp_path}/c", fails=True).err
