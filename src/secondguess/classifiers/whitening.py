"""The Mahalanobis distance, as a change of coordinates."""

import numpy as np


def whitening(deviations: np.ndarray) -> np.ndarray:
    """[N, D] to the matrix [D, D] after which distance is Mahalanobis's, for a covariance shrunk by Ledoit and Wolf."""
    from sklearn.covariance import ledoit_wolf  # Slow to import, and only fitting needs it.

    variances, axes = np.linalg.eigh(ledoit_wolf(deviations, assume_centered=True)[0])
    return np.ascontiguousarray(axes / np.sqrt(variances.clip(min=1e-8)))
