"""What an answer rests on, by deleting words. It needs only class probabilities, so it serves any classifier."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

CHARACTERS = 1_000_000  # in all the shortened copies of a text together

Probabilities = Callable[[Sequence[str]], np.ndarray]  # texts to log probabilities, [N, C]


@dataclass(frozen=True)
class Word:
    """The papers' values are a word's change to the mean class score (Equation 4) and to each uncertainty's trace
    (Equation 3). They are None for a classifier without dropout passes."""

    text: str
    start: int
    end: int
    relevance: float | None = None
    aleatoric: float | None = None
    epistemic: float | None = None
    total: float | None = None
    support: float = 0.0  # how far the answer's log odds against the runner-up fall without this word


def support(
    text: str, words: list[Word], answer: int, log_probabilities: Probabilities, characters: int = CHARACTERS
) -> tuple[int, np.ndarray, int]:
    """The runner-up's class, and how far the answer's log odds against it fall without each word, [T].

    The cost is quadratic, so a long text loses a run of words at a time, and they share the fall equally.
    The last value is the length of those runs.
    """
    most_copies = max(1, characters // max(1, len(text)))
    step = max(1, math.ceil(len(words) / most_copies))
    runs = [words[start : start + step] for start in range(0, len(words), step)]
    shortened = [_without(text, run[0].start, run[-1].end) for run in runs]
    scores = log_probabilities([text, *shortened])  # [1 + runs, C]
    runner_up = int(np.where(np.arange(scores.shape[1]) == answer, -np.inf, scores[0]).argmax())
    odds = scores[:, answer] - scores[:, runner_up]
    sizes = np.array([len(run) for run in runs], dtype=int)
    return runner_up, np.repeat((odds[0] - odds[1:]) / sizes, sizes), step


def _without(text: str, start: int, end: int) -> str:
    """A line break stays, since the first one separates the texts of a pair."""
    return text[:start] + ("\n" if "\n" in text[start:end] else " ") + text[end:]
