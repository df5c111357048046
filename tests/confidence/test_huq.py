import numpy as np
import pytest

from secondguess.confidence.huq import Mix
from secondguess.evaluation.metrics import aurc


def test_its_three_cases_worked_by_hand():
    huq = Mix(np.array([0.1, 0.2, 0.3, 0.4]), np.array([1.0, 2, 3, 4]), np.array([0.2, 0.4]), 0.25, 2.0, 0.3)
    found = huq.uncertainty(np.array([0.25, 0.35, 0.15]), np.array([1.5, 1.5, 3.5]))
    assert found * 4 == pytest.approx([1, 3, 0.25 * 1 + 0.75 * 3])


@pytest.mark.parametrize("part", [0, 0.5, 1])
def test_it_follows_whichever_uncertainty_tells_the_errors(part):
    aleatoric, epistemic, luck = np.random.default_rng(0).random((3, 4000))
    correct = (luck > part * aleatoric**4 + (1 - part) * epistemic**4).astype(float)
    mixed = Mix.fit(aleatoric[:2000], epistemic[:2000], correct[:2000]).uncertainty(aleatoric, epistemic)
    huq, *single = (aurc(-score[2000:], correct[2000:]) for score in (mixed, aleatoric, epistemic))
    assert huq < min(single) + (-0.01 if part == 0.5 else 0.003)
