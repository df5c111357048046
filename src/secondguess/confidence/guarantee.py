"""Which predictions can be accepted at an error rate, certified on rows that nothing was fitted on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from secondguess.confidence.certification import CertificationSet
from secondguess.confidence.duplicates import Duplicate, own_thresholds, sample_assurance
from secondguess.confidence.scored import Scored
from secondguess.data.copies import copy_counts, text_hashes
from secondguess.errors import SecondguessError
from secondguess.risk.counts import Counts, totals
from secondguess.risk.search import ThresholdGrid, last_passing
from secondguess.store import migrate
from secondguess.store.files import write_json

RECERTIFY = "`secondguess evaluate RUN FILE --certify NEW_RUN`"


@dataclass(frozen=True)
class Rule:
    """What is accepted at one error rate and assurance."""

    threshold: float | None = None  # None where the rate cannot be certified
    share: float = 0.0  # of the certification rows, frequent duplicates aside
    own: dict[int, float] = field(default_factory=dict)  # the thresholds of repeated texts, by hash

    def accepts(self, hashes: np.ndarray | None, scores: np.ndarray) -> np.ndarray:
        """`hashes` are needed only if some text has a threshold of its own."""
        accepted = scores >= (np.inf if self.threshold is None else self.threshold)
        if self.own and hashes is not None:
            keys, thresholds = self._sorted
            index = np.searchsorted(keys, hashes) % len(keys)
            return np.where(keys[index] == hashes, scores >= thresholds[index], accepted)
        return accepted

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        keys = sorted(self.own)
        return np.array(keys, dtype=np.uint64), np.array([self.own[key] for key in keys])


@dataclass(frozen=True)
class Guarantee:
    """Fixed-sequence testing: the thresholds are tried from strict to lax, and the first failure ends the search.

    Without `counts`, it answers only at its own assurance.
    """

    assurance: float  # unless another is asked for
    rows: int
    thresholds: list[float]
    shares: list[float]  # of the certification rows, accepted at each threshold
    bounds: list[float]  # on the error rate among them
    grid: ThresholdGrid | None = None
    counts: Counts | None = None
    texts: int = 0  # distinct, among the rows
    singletons: int = 0  # rows of singleton classes, which count as errors
    duplicates: list[Duplicate] = field(default_factory=list)
    _rules: dict[tuple[float, float], Rule] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def fit(cls, grid: ThresholdGrid, rows: CertificationSet, assurance: float) -> Self:
        held_out, duplicates = rows.held_out, Duplicate.find(rows)
        counts = Counts.of(rows.sample.views(), grid.thresholds)
        shares = totals(grid.thresholds, held_out.score, np.ones(len(held_out)))[0] / max(len(held_out), 1)
        bounds, texts = counts.bounds(sample_assurance(duplicates, assurance)), len(np.unique(held_out.hashes))
        further = grid, counts, texts, len(rows.singletons), duplicates
        return cls(assurance, len(held_out), grid.thresholds, shares.tolist(), bounds.tolist(), *further)

    def accept(
        self,
        texts: Sequence[str],
        confidence: ArrayLike,
        max_error: float,
        assurance: float | None = None,
        eligible: ArrayLike = True,
    ) -> np.ndarray:
        """[N]: True to accept, False to review."""
        rule = self.rule(max_error, assurance)
        scores = np.where(eligible, np.asarray(confidence, dtype=float), -np.inf)
        return rule.accepts(text_hashes(texts) if rule.own else None, scores)

    def threshold(self, max_error: float, assurance: float | None = None) -> float | None:
        """The laxest certified threshold, if there is one. Decide by `accept`, which knows the repeated texts."""
        return self.rule(max_error, assurance).threshold

    def rule(self, max_error: float, assurance: float | None = None) -> Rule:
        key = max_error, self.assurance if assurance is None else assurance
        if key not in self._rules:
            self._rules[key] = self._certify(*key)
        return self._rules[key]

    def _certify(self, max_error: float, assurance: float) -> Rule:
        if not 0 < max_error < 1:
            raise SecondguessError(f"The error rate must lie between 0 and 1, such as 0.02 for 2%; got {max_error}.")
        bounds = self._bounds(assurance)
        start = self.grid.likeliest(max_error, assurance, self.texts) if self.grid else 0
        if (last := last_passing(bounds <= max_error, start)) is None:
            return Rule()
        return Rule(self.thresholds[last], self.shares[last], own_thresholds(self.duplicates, max_error, assurance))

    def _bounds(self, assurance: float) -> np.ndarray:
        if not 0 < assurance < 1:
            raise SecondguessError(f"The assurance must lie between 0 and 1, such as 0.9 for 90%; got {assurance}.")
        if assurance == self.assurance:
            return np.array(self.bounds)
        if self.counts is None:
            raise SecondguessError(
                f"This run was saved with thresholds for an assurance of {self.assurance:g} only. "
                f"For any other, certify it on new labelled rows with {RECERTIFY}."
            )
        return self.counts.bounds(sample_assurance(self.duplicates, assurance))

    def lowest_rate(self, assurance: float | None = None) -> float:
        """A low rate that is certified, in tenths of a percent; 1 if there is none.

        It is read off one threshold, chosen beforehand. Taking the best over several would be multiple testing.
        """
        assurance = self.assurance if assurance is None else assurance
        bound = self._bounds(assurance)[self.grid.tightest(assurance, self.texts) if self.grid else 0]
        rates = (step / 1000 for step in range(int(np.ceil(bound * 1000)), 1000))
        return next((rate for rate in rates if self.threshold(rate, assurance) is not None), 1.0)

    @property
    def reason(self) -> str | None:
        """Why no rate at all can be certified, if none can."""
        if self.lowest_rate() < 1:
            return None
        if self.rows:
            return f"too few of the {self.rows:,} certification rows are confident and right"
        if any(text.frequent for text in self.duplicates):
            return "the held-out rows are copies of a few texts or templates, which say nothing about other texts"
        return "no held-out row has a text that the run was not fitted on"

    def save(self, folder: Path) -> None:
        saved = {name: value for name, value in vars(self).items() if name != "_rules"}
        saved |= {"grid": self.grid and asdict(self.grid), "counts": self.counts and np.array(self.counts).tolist()}
        write_json(folder / "guarantee.json", saved | {"duplicates": [asdict(text) for text in self.duplicates]})

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / "guarantee.json").exists():
            return None
        saved = migrate.read(folder / "guarantee.json")
        columns = np.array([saved[name] for name in ("thresholds", "shares", "bounds")], dtype=float)
        saved["thresholds"], saved["shares"], saved["bounds"] = columns.reshape(3, -1).tolist()
        if saved["grid"]:
            saved["grid"], saved["counts"] = ThresholdGrid(**saved["grid"]), Counts(*np.array(saved["counts"]))
        saved["duplicates"] = [Duplicate(**text) for text in saved["duplicates"]]
        return cls(float(saved.pop("assurance")), int(saved.pop("rows")), **saved)


def grid_from(dev: Scored) -> ThresholdGrid:
    """A frequent duplicate is left out, as it would decide the forecast."""
    return ThresholdGrid.fit(dev.take(copy_counts(dev.hashes) <= max(10, 0.05 * len(dev))).views())


def recertify(old: Guarantee | None, earlier: Scored, rows: CertificationSet, assurance: float) -> Guarantee:
    """A guarantee from a new file's `rows`. `earlier` are the run's own held-out rows.

    A run without a grid gets one from their confidences alone, since the new file may hold the same rows.
    New rows are often far harder than forecast, so the search starts from a stricter threshold.
    """
    if not len(rows.held_out):
        raise SecondguessError(
            "No labelled row is left to certify on: the run was fitted on these texts, or they are copies of a few. "
            "Give labelled texts that are new to it, several hundred if you can."
        )
    grid = old.grid if old and old.grid else grid_from(replace(earlier, correct=np.full(len(earlier), np.nan)))
    return Guarantee.fit(replace(grid, error_multipliers=(0.5, 1, 2, 4, 8)), rows, assurance)
