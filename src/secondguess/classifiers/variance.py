"""Equation 1 of the word-level paper: a prediction's variance, split into its two parts."""

from typing import NamedTuple

import torch
from torch import Tensor


class PassMeans(NamedTuple):
    """Means over the dropout passes. The last axis of each field is the class."""

    score: Tensor  # the mean class score
    probability: Tensor  # p̄
    squared: Tensor  # the mean of p_f²

    @property
    def aleatoric(self) -> Tensor:
        """The diagonal of mean_f(diag(p_f) − p_f p_fᵀ). Its sum is the trace."""
        return (self.probability - self.squared).clamp(min=0)

    @property
    def epistemic(self) -> Tensor:
        """The diagonal of mean_f((p_f − p̄)(p_f − p̄)ᵀ)."""
        return (self.squared - self.probability.square()).clamp(min=0)

    @property
    def total(self) -> Tensor:
        return self.aleatoric + self.epistemic

    def quantities(self, target: int) -> Tensor:
        """`QUANTITIES` in place of the class axis: the score of `target`, and the three traces."""
        traces = [part.sum(-1) for part in (self.aleatoric, self.epistemic, self.total)]
        return torch.stack([self.score[..., target], *traces], dim=-1)

    def at(self, *index: int | slice | Tensor) -> "PassMeans":
        return PassMeans(*(field[index] for field in self))


class RunningMeans:
    """Sums over passes in float64, so that memory does not grow with their number."""

    def __init__(self) -> None:
        self.passes = 0
        self.sums: list[Tensor] = []

    def add(self, scores: Tensor) -> None:
        """One pass's class scores, [..., C]."""
        # With the classes first, the softmax runs along the texts, which is several times as fast for a few classes.
        scores = scores.movedim(-1, 0).to(torch.float64, memory_format=torch.contiguous_format)
        probabilities = scores.softmax(0)
        self.sums = self.sums or [torch.zeros_like(scores) for _ in PassMeans._fields]
        self.sums[0] += scores
        self.sums[1] += probabilities
        self.sums[2].addcmul_(probabilities, probabilities)
        self.passes += 1

    def result(self) -> PassMeans:
        return PassMeans(*(total.movedim(0, -1).contiguous().cpu() / self.passes for total in self.sums))
