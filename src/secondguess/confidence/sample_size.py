"""What the held-out rows suggest about a rate, as opposed to what they prove."""

from typing import Any

import numpy as np

from secondguess.confidence.guarantee import Guarantee
from secondguess.guarantee.bounds import lower_bound, upper_bound

GROWTH = np.geomspace(1.25, 200, 60)  # the multiples of today's rows that are tried


def estimate_sample_size(guarantee: Guarantee, max_error: float, assurance: float | None = None) -> dict[str, Any]:
    """The share that could be accepted with its 95% interval, and the rows that would certify some of it.

    Empty without counts or rows. `more_rows` is None where no number of rows would, at the error rates seen.
    """
    if guarantee.counts is None or not guarantee.rows:
        return {}
    errors, rows = guarantee.counts.errors, guarantee.counts.rows  # each [V, T]

    def share(rates: np.ndarray) -> float:
        return float(np.max(guarantee.shares, where=rates.max(0) <= max_error, initial=0))

    # Half an error is added, or a few rows without any would promise too much.
    likely, grown = (errors + 0.5) / (rows + 1), GROWTH[:, None, None] * rows
    enough = (upper_bound(likely * grown, grown, assurance or guarantee.assurance).max(1) <= max_error).any(1)
    more = (GROWTH[enough.argmax()] - 1) * guarantee.rows
    return {
        "estimated_share": share(errors / np.maximum(rows, 1e-9)),
        "estimated_interval": [share(upper_bound(errors, rows, 0.975)), share(lower_bound(errors, rows, 0.975))],
        "more_rows": int(np.ceil(float(f"{more:.2g}"))) if enough.any() else None,
    }
