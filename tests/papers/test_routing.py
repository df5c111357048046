import pandas as pd

from secondguess.papers.routing import SCORES, shares


def test_routing_shares():
    sides = {"own": [0.9, 0.53, 0.5, 0.2], "other": [0.1, 0.5, 0.5, 0.35]}
    found = shares(pd.DataFrame({f"{side}_{score}": values for side, values in sides.items() for score in SCORES}))
    assert found["calibrated"] == [0.5, 0.5, 0.25, 0.25, 0.25]
    assert found["wrong"]["calibrated"] == [0.25, 0.25, 0.25, 0.25, 0]
    assert found["ask_again"]["calibrated"] == [0.25, 0.25, 0.5, 0.5, 0.75]
