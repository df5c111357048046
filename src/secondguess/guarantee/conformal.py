"""Split conformal prediction with the score 1 − p(label), kept as p(label) to avoid rounding near 1."""

import numpy as np


def cutoff(probabilities: np.ndarray, cover: float, weight: float = 1) -> float:
    """The ⌈(n + 1)P⌉-th highest of the true labels' `probabilities`, where the new row counts as `weight` rows.

    A set of all labels at or above it holds the true one with probability `cover`. With too few rows it is 0.
    """
    rank = max(1, int(np.ceil((len(probabilities) + weight) * cover - 1e-9)))
    return float(np.sort(probabilities)[-rank]) if rank <= len(probabilities) else 0.0
