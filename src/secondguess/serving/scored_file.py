"""A later file as a table of scored rows, and which of those may be judged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.guarantee import assumptions, checks, spot_checks
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.spot_checks import SpotChecks


@dataclass(frozen=True)
class ScoredFile:
    held_out: HeldOut  # the run's
    rows: Scored
    spot_checks: SpotChecks | None = None
    time_column: str = ""
    written_by: str | None = None  # the command of ours whose result it is
    missing_group: str | None = None  # the run's column of groups, if the file lacks it
    assume_random: bool = False  # whether the user vouches for the labelled rows, whatever the signs
    found_group: str | None = None  # the grouping that this file showed, where the run had none
    part_of: tuple["ScoredFile", np.ndarray] | None = None  # for one part of `--by`: the whole file, and its mask

    def take(self, rows: np.ndarray) -> Self:
        marks = self.spot_checks and self.spot_checks.take(rows)
        return replace(self, rows=self.rows.take(rows), spot_checks=marks, part_of=(self, rows))

    @cached_property
    def counts(self) -> np.ndarray:
        """The new rows; or all, if the fitted ones are clearly wrong more often, as when their labels have changed."""
        if self.part_of:
            whole, rows = self.part_of
            return whole.counts[rows]
        new = self.held_out.is_new(self.rows)
        if new[self.rows.labelled].all():
            return new
        distinct = self.rows.take(self.rows.labelled).independent()
        return new | (checks.some_rows_worse(~self.held_out.is_new(distinct), distinct.wrong) < checks.FALSE_ALARMS)

    @cached_property
    def counted(self) -> Scored:
        return self.rows.take(self.counts)

    @cached_property
    def judges(self) -> np.ndarray:
        """The labelled rows that stand for the counted ones."""
        return self.counts & (self.spot_checks.fair_sample(self.rows) if self.spot_checks else self.rows.labelled)

    @cached_property
    def sample(self) -> Scored:
        return self.rows.take(self.judges)

    @property
    def accepted_only(self) -> bool:
        """Whether that sample stands for the accepted rows alone, as when reviews lack labels or rows were deleted."""
        return self.filtered or (self.spot_checks is not None and not self.spot_checks.covers_reviews(self.rows))

    @property
    def filtered(self) -> bool:
        """Whether every accepted row was drawn, as in a sheet from which the others were deleted."""
        if self.part_of:
            return self.part_of[0].filtered
        marks = self.spot_checks
        return marks is not None and not self.assume_random and bool(marks.drawn[marks.accepted].all())

    @cached_property
    def accuracy(self) -> tuple[float, list[float]] | None:
        if self.unfair or self.accepted_only:
            return None
        if self.spot_checks:
            return spot_checks.accuracy(self.spot_checks.take(self.counts).strata(self.counted))
        return spot_checks.accuracy([(len(self.counted), self.sample)])

    @cached_property
    def unfair(self) -> str | None:
        """Why the labelled rows are no fair sample of the file, if they are not."""
        if self.assume_random or not self.rows.labelled.any():
            return None
        if self.part_of and self.part_of[0].unfair:
            return self.part_of[0].unfair
        if self.written_by == "label":
            return assumptions.OUR_RESULTS["label"]
        if self.spot_checks:
            reason = self.spot_checks.gaps(self.rows)
        else:
            unlabelled = np.flatnonzero(~self.counted.labelled)
            drawn = np.random.default_rng(0).permutation(unlabelled)[: max(len(self.sample), 1000)]
            share = len(unlabelled) / max(len(self.counted), 1)
            reason = assumptions.selective_labels(self.sample, self.counted.take(drawn), share)
        return reason or assumptions.copied_labels(self.sample, ["confidence", "baseline"], self.held_out.reference)

    @cached_property
    def change(self) -> assumptions.Change | None:
        return None if self.assume_random else assumptions.change(self.sample, self.time_column)
