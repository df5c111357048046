"""The share of each class in one file, with an interval: prediction-powered inference (Angelopoulos et al. 2023)."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri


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
    classes, others, size = len(reviewed), answered.sum(), len(sample_labels)
    wrong = sample_answers != sample_labels
    lost, gained = (np.bincount(one[wrong], minlength=classes) for one in (sample_answers, sample_labels))
    # No class can lose more rows than it has. So the shares stay positive, and add up to 1.
    weight = np.minimum(others / max(size, 1), answered / np.maximum(lost, 1))
    count = reviewed + answered - weight * lost
    count += np.bincount(sample_labels[wrong], weight[sample_answers[wrong]], classes)

    # One more disagreement of each kind gives a width to a class for which the sample has none.
    variance = (lost + gained + 2) / (size + 2) - ((gained - lost) / (size + 2)) ** 2
    half = ndtri((1 + level) / 2) * np.sqrt(variance * others * (others + size) / size) if size else np.inf
    low, high = np.maximum(count - half, reviewed), np.minimum(count + half, reviewed + others)
    return Shares(*(values / (reviewed.sum() + others) for values in (count, low, high)))
