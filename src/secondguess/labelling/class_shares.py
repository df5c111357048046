"""The share of each class in one file, with an interval: prediction-powered inference (Angelopoulos et al. 2023)."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv


class Shares(NamedTuple):
    share: np.ndarray  # each [C]
    low: np.ndarray
    high: np.ndarray


def class_shares(
    reviewed: np.ndarray, answered: np.ndarray, sample_answers: np.ndarray, sample_labels: np.ndarray, level: float
) -> Shares:
    """`reviewed` [C] counts the rows whose label is known, and `answered` [C] the other rows, by their answer.

    The sample is of reviewed rows that were drawn uniformly from among those others. Its two arrays [n] hold class
    indices. Each of its disagreements moves some rows from the answer's class to the label's.
    """
    classes = len(reviewed)
    others = answered.sum()
    size = len(sample_labels)
    wrong = sample_answers != sample_labels
    lost = np.bincount(sample_answers[wrong], minlength=classes)
    gained = np.bincount(sample_labels[wrong], minlength=classes)
    # No class can lose more rows than it has. So the shares stay positive, and add up to 1.
    weight = np.minimum(others / max(size, 1), answered / np.maximum(lost, 1))
    count = reviewed + answered - weight * lost
    count += np.bincount(sample_labels[wrong], weight[sample_answers[wrong]], classes)

    below = above = np.full(classes, np.inf)
    if size:  # The two kinds of disagreement have skewed intervals, which MOVER combines (Newcombe 1998).
        fewer_lost, more_lost = _margins(lost, size, level)
        fewer_gained, more_gained = _margins(gained, size, level)
        scale = np.sqrt(others * (others + size))  # The other rows vary around the sample's rate too.
        below = scale * np.hypot(fewer_gained, more_lost)
        above = scale * np.hypot(more_gained, fewer_lost)
    low = np.maximum(count - below, reviewed)
    high = np.minimum(count + above, reviewed + others)
    return Shares(*(values / (reviewed.sum() + others) for values in (count, low, high)))


def _margins(events: np.ndarray, size: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """How far Jeffreys' interval reaches below and above each rate. With no event it follows the rule of three."""
    low, high = (betaincinv(events + 0.5, size - events + 0.5, (1 + sign * level) / 2) for sign in (-1, 1))
    high = np.maximum(high, 1 - (1 - level) ** (1 / size))
    return (events / size - low).clip(min=0), (high - events / size).clip(min=0)
