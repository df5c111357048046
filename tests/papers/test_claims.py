import numpy as np
import pandas as pd
import pytest

from secondguess.classifiers.sampling import QUANTITIES
from secondguess.papers.claims import assess_claims


def test_rare_words_are_also_counted_in_the_training_texts():
    """All but "the" are rare in the test texts. Only those that training has seldom or never add doubt."""
    kinds = {"common": (-0.01, 100), "seldom": (0.02, 10), "middling": (0.5, 11), "unknown": (0.06, 0)}
    words = {f"{kind}{n}": value for kind, value in kinds.items() for n in range(20)}
    word = pd.Categorical([*["the"] * 100, *words])
    total = np.array([*[-0.01] * 100, *(change for change, _ in words.values())])
    changes = pd.DataFrame({"word": word, "position": 0, "mask_seed": 0} | dict.fromkeys(QUANTITIES, total))
    pairs = pd.DataFrame(1.0, index=range(3), columns=["mask_seed", "opposite", "same", "aleatoric", "epistemic"])
    training = ["the"] * 500 + [word for word, (_, count) in words.items() for _ in range(count)]
    claims = assess_claims(pairs, changes, sorted(set(training)), training)
    found = [claims[name]["interval"].value for name in ("rare_in_training", "rare_in_training_known")]
    assert found == pytest.approx([0.05, 0.03])
