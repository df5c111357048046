import numpy as np
import pytest

from secondguess.confidence.novelty import Novelty


def test_novelty_is_a_rank_among_dev():
    novelty = Novelty.fit({"a": np.arange(101.0), "b": 1000 * np.arange(101.0)})
    found = novelty.predict({"a": np.array([5, 100, -9]), "b": np.array([5000, 0, -9000])})
    assert found == pytest.approx([0.95, 0.5, 1], abs=1e-5)


def test_rounding_cannot_jump_across_the_copies_of_a_text():
    novelty = Novelty.fit({"a": np.array([*range(100), *(50 + 1e-7 * np.arange(100))])})
    assert np.ptp(novelty.predict({"a": np.array([50 - 2e-5, 50 + 2e-5])})) < 1e-4
