"""The ways in which a log writes a confidence or class scores, and how each becomes a share from 0 to 1."""

import numpy as np

from secondguess.classifiers.outputs import log_softmax

TOPS = {"shares": 1, "marks out of 5": 5, "marks out of 10": 10, "percent": 100}
RANGES: dict[str, tuple[float, float]] = {name: (0, 1.01 * top) for name, top in TOPS.items()}  # allowing for rounding
RANGES |= {"log probabilities": (-np.inf, 1e-3), "logits": (-np.inf, np.inf)}


def find_scale(values: np.ndarray) -> str:
    """By what nearly all rows do, so that a stray value does not change how the rest are read."""
    rows = values.reshape(len(values), -1)
    rows = rows[~np.isnan(rows).all(1)]
    lowest, tops = np.nanmin(rows, 1), np.nanmax(rows, 1)
    if np.mean(tops <= 1e-3) > 0.9 and np.mean(lowest < 0) > 0.1:
        return "log probabilities"
    if len(np.unique(lowest[lowest < 0])) > 1:  # A single negative value marks a missing one.
        return "logits"
    if np.median(tops) > 1 and np.quantile(tops, 0.9) <= 10 and np.mean(tops % 0.5 == 0) > 0.9:
        return "marks out of 5" if tops.max() <= 5 else "marks out of 10"
    if np.mean(tops <= RANGES["shares"][1]) > 0.25 and (np.median(tops) <= 1.01 or tops.max() > 50):
        return "shares"
    return "percent" if np.quantile(tops, 0.9) > 30 else "logits"


def off_scale(values: np.ndarray, scale: str) -> np.ndarray:
    """[N]: whether a row cannot be on that scale. No model answers at under 1%, so 0.9 is no percentage."""
    rows, (low, high) = values.reshape(len(values), -1), RANGES[scale]
    tops = np.nan_to_num(rows).max(1)
    return ((rows < low) | (rows > high)).any(1) | ((scale == "percent") & (tops > 0) & (tops < 1))


def to_shares(values: np.ndarray, scale: str) -> np.ndarray:
    if scale in TOPS:
        return (values / TOPS[scale]).clip(0, 1)
    if values.ndim == 2:
        logs = log_softmax(np.nan_to_num(values, nan=-1e30, neginf=-1e30))
    else:
        logs = values.clip(max=0) if scale == "log probabilities" else -np.logaddexp(0, -np.nan_to_num(values))
    return np.where(np.isnan(values), np.nan, np.exp(logs))
