import numpy as np
import pytest

from secondguess.classifiers.fused import Fused
from secondguess.classifiers.lexical import Lexical
from secondguess.classifiers.outputs import Outputs
from secondguess.confidence.calibrators.base import Inputs
from secondguess.confidence.features import Agreement, Disagreement, Posterior
from secondguess.data.tokens import END
from secondguess.rewriting.rewriter import Rewrite, outputs_of

MEMBERS = np.array([[0.7, 0.2, 0.1], [0.5, 0.3, 0.2], [0.1, 0.6, 0.3]])


def features_of(parts, *features):
    columns = Inputs.of(
        [""], Fused.of({"model": Lexical().for_labels(list("abc"))}, {}).combine(parts), features
    ).features
    return {name: values[0] for name, values in columns.items()}


def test_the_worked_example():
    scores = np.array([[1.0, 3, 0]])
    parts = {
        "ensemble": Outputs.of_logits(list("abc"), np.log(MEMBERS)[:, None]),
        "x": Outputs.of_scores(list("abc"), scores, class_scores={"score": scores}),
    }
    found = features_of(parts, Posterior(), Disagreement(), Agreement())
    expected = {"posterior": 1.3 / 3, "mean_kl": 0.179459, "var_kl": 0.022210, "x_score": 1, "x_score_margin": -2}
    assert found == pytest.approx(expected | {"ensemble_margin": np.log(1.3 / 1.1)}, abs=1e-6)


def test_a_rewrites_steps_are_pooled():
    steps = np.stack([MEMBERS, np.tile([0.1, 0.1, 0.8], (3, 1))], axis=1)
    outputs = outputs_of([Rewrite("", np.array([END]), np.array([0, END]), steps, np.array([0.2, 0.6]))])
    found = features_of({"ensemble": outputs}, Posterior(), Disagreement())
    expected = {"posterior": 1.3 / 3 * 0.8, "max_prob_max": 0.8, "p_gen_var": 0.04, "mean_kl_mean": 0.179459 / 2}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
