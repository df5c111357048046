"""What the certified thresholds do on the test split."""

from typing import Any

import pandas as pd

from secondguess.confidence.guarantee import Guarantee

RATES = (0.01, 0.02, 0.05)


def decisions(guarantee: Guarantee, predictions: pd.DataFrame) -> dict[str, Any]:
    """At the usual rates, and at the lowest that can be certified if none of those can."""
    rates = [*RATES, *([guarantee.lowest_rate] if max(RATES) < guarantee.lowest_rate < 1 else [])]
    outcomes = []
    for rate in rates:
        outcome: dict[str, Any] = {"max_error": rate, "threshold": guarantee.threshold(rate)}
        if outcome["threshold"] is not None:
            accepted = predictions["correct"][predictions["confidence"] >= outcome["threshold"]]
            outcome |= {
                "certified_share": guarantee.shares[guarantee.thresholds.index(outcome["threshold"])],
                "test_share": len(accepted) / len(predictions),
                "test_accepted": len(accepted),
                "test_errors": int((~accepted).sum()),
            }
        outcomes.append(outcome)
    summary = {"confidence": guarantee.confidence, "rows": guarantee.rows, "lowest_rate": guarantee.lowest_rate}
    return summary | {"rates": outcomes}
