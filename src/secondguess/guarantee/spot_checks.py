"""A file of decisions in which the reviewed rows were labelled, and a random draw of the accepted ones."""

from typing import NamedTuple, Self

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.data.copies import copy_counts
from secondguess.guarantee.bounds import lower_bound, upper_bound

MOST_GAPS = 0.1  # of the rows that were to be labelled. Whoever leaves out more may be leaving out the hard ones.


class SpotChecks(NamedTuple):
    """Each is a mask [N], as `predict` wrote it."""

    accepted: np.ndarray
    drawn: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.accepted[rows], self.drawn[rows])

    def gaps(self, rows: Scored) -> str | None:
        """Why the drawn rows cannot judge the accepted ones, if they cannot."""
        missing = int((self.drawn & ~rows.labelled).sum())
        if missing <= MOST_GAPS * self.drawn.sum():
            return None
        return f"{missing:,} of the {self.drawn.sum():,} rows of the spot check have no label. Label them"

    def covers_reviews(self, rows: Scored) -> bool:
        return bool((~self.accepted & ~rows.labelled).sum() <= MOST_GAPS * (~self.accepted).sum())

    def fair_sample(self, rows: Scored) -> np.ndarray:
        """The drawn rows, and the same share of the reviewed ones. Any other label is there because someone chose."""
        fair = self.drawn & rows.labelled
        if self.covers_reviews(rows):
            share = fair.sum() / self.accepted.sum() if self.accepted.any() else 1
            reviewed = np.random.default_rng(0).permutation(np.flatnonzero(~self.accepted & rows.labelled))
            fair[reviewed[: round(share * (~self.accepted).sum())]] = True
        return fair

    def strata(self, rows: Scored) -> list[tuple[int, Scored]]:
        """For the accepted rows and for the reviewed: their number, and those that stand for them."""
        accepted = int(self.accepted.sum()), rows.take(self.drawn & rows.labelled)
        return [accepted, (int((~self.accepted).sum()), rows.take(~self.accepted & rows.labelled))]


def accuracy(strata: list[tuple[int, Scored]]) -> tuple[float, list[float]] | None:
    """The stratified mean with its 95% interval, or None if a stratum has no labelled row.

    Each has Clopper and Pearson's interval at its effective sample size, and MOVER combines them (Newcombe 1998).
    """
    strata = [(size, sample) for size, sample in strata if size]
    if not strata or not all(len(sample) for _, sample in strata):
        return None
    weights = np.array([size for size, _ in strata]) / sum(size for size, _ in strata)
    means = np.array([sample.correct.mean() for _, sample in strata])
    sizes = np.array([len(sample) / copy_counts(sample.groups).mean() for _, sample in strata])
    below = np.linalg.norm(weights * (means - lower_bound(means * sizes, sizes, 0.975)))
    above = np.linalg.norm(weights * (upper_bound(means * sizes, sizes, 0.975) - means))
    mean = float(weights @ means)
    return mean, [mean - float(below), mean + float(above)]
