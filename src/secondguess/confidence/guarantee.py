"""Which answers can be accepted at an error rate, certified on rows that nothing was fitted on."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from secondguess.confidence.certification import CertificationSet
from secondguess.confidence.duplicates import ROUNDING, Duplicate, own_thresholds, sample_assurance
from secondguess.confidence.scored import Scored
from secondguess.errors import SecondguessError
from secondguess.guarantee.counts import Counts, totals
from secondguess.guarantee.search import ThresholdGrid, last_passing
from secondguess.store.files import write_json
from secondguess.store.migrate import results

RECERTIFY = "`secondguess evaluate RUN FILE --certify NEW_RUN`"
UNRATED = -1.0  # stands for the baseline of a row that has none
FEWEST_UNRATED = 20, 0.05  # certification rows without a baseline, and their share, for such rows to be accepted


@dataclass(frozen=True)
class Rule:
    """What is accepted at one error rate and assurance."""

    threshold: float | None = None  # None where the rate cannot be certified
    share: float = 0.0  # of the certification rows, frequent duplicates aside
    own: dict[int, float] = field(default_factory=dict)  # the thresholds of repeated texts, by hash
    floor: float = UNRATED  # see `Guarantee`

    def accepts(self, rows: Scored) -> np.ndarray:
        thresholds = np.inf if self.threshold is None else self.threshold
        if self.own:
            keys, own = self._sorted
            index = np.searchsorted(keys, rows.hashes) % len(keys)
            thresholds = np.where(keys[index] == rows.hashes, own[index], thresholds)  # type: ignore[assignment]
        return (rows.score >= thresholds) & reaches(rows, self.floor)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        keys = sorted(self.own)
        return np.array(keys, dtype=np.uint64), np.array([self.own[key] for key in keys])


def reaches(rows: Scored, floor: float) -> np.ndarray:
    return np.nan_to_num(rows.baseline, nan=UNRATED) >= floor


@dataclass(frozen=True)
class Guarantee:
    """The thresholds are tried from strict to lax, and the first failure ends the search.

    Without `counts`, it answers only at its own assurance. Without a `start`, each rate starts where it is likeliest
    to pass.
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
    start: int | None = None  # One start for all rates means that a laxer rate never accepts less.
    floor: float = UNRATED  # The certification rows say nothing about a row whose baseline is lower, or missing.
    groups: int | None = None  # among the rows, where the promise is for new groups
    refusal: str | None = None  # why the labelled rows were not used
    warnings: list[str] = field(default_factory=list)  # signs that an assumption fails
    _rules: dict[tuple[float, float], Rule] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def fit(cls, grid: ThresholdGrid, rows: CertificationSet, assurance: float) -> Self:
        floor, duplicates = _floor(rows.held_out), Duplicate.find(rows)
        held_out, sample = (
            replace(one, eligible=one.eligible & reaches(one, floor)) for one in (rows.held_out, rows.sample)
        )
        lowest = min(held_out.confidence[held_out.eligible], default=-np.inf)
        thresholds, texts = np.maximum(grid.thresholds, lowest), len(np.unique(held_out.hashes))
        counts = Counts.of(sample.views(), thresholds)
        return cls(
            assurance,
            len(held_out),
            thresholds.tolist(),
            (totals(thresholds, held_out.score, np.ones(len(held_out)))[0] / max(len(held_out), 1)).tolist(),
            counts.bounds(sample_assurance(duplicates, assurance)).tolist(),
            grid,
            counts,
            texts,
            len(rows.singletons),
            duplicates,
            grid.start(Counts.of([one._replace(loss=0 * one.loss) for one in sample.views()], thresholds).rows.min(0)),
            floor,
            len(np.unique(held_out.groups)) if held_out.grouped else None,
        )

    def threshold(self, max_error: float, assurance: float | None = None) -> float | None:
        """The laxest certified threshold, if there is one. Decide by `rule`, which knows the exceptions."""
        return self.rule(max_error, assurance).threshold

    def rule(self, max_error: float, assurance: float | None = None) -> Rule:
        key = max_error, self.assurance if assurance is None else assurance
        if key not in self._rules:
            self._rules[key] = self._certify(*key)
        return self._rules[key]

    def _certify(self, max_error: float, assurance: float) -> Rule:
        if not 0 < max_error < 1:
            raise SecondguessError(f"The error rate must lie between 0 and 1, such as 0.02 for 2%; got {max_error}.")
        bounds, start = self._bounds(assurance), self.start
        if start is None:
            start = self.grid.likeliest(max_error, assurance, self.texts) if self.grid else 0
        if (last := last_passing(bounds <= max_error, start)) is None:
            return Rule()
        own = own_thresholds(self.duplicates, max_error, assurance)
        return Rule(self.thresholds[last], self.shares[last], own, self.floor)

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
        """The lowest rate that is certified, in tenths of a percent; 1 if there is none.

        It is read off one threshold, chosen beforehand. Taking the best over several would be multiple testing.
        """
        assurance, start = self.assurance if assurance is None else assurance, self.start
        if start is None:
            start = self.grid.tightest(assurance, self.texts) if self.grid else 0
        rates = (step / 1000 for step in range(int(np.ceil(self._bounds(assurance)[start] * 1000)), 1000))
        return next((rate for rate in rates if self.threshold(rate, assurance) is not None), 1.0)

    @property
    def reason(self) -> str | None:
        """Why no rate at all can be certified, if none can."""
        if self.refusal or self.lowest_rate() < 1:
            return self.refusal
        if self.rows:
            return f"too few of the {self.rows:,} certification rows are confident and right"
        if any(text.frequent for text in self.duplicates):
            return "the held-out rows are copies of a few texts or templates, which say nothing about other texts"
        return "every held-out row has a text or a group that the run was fitted on"

    def save(self, folder: Path) -> None:
        saved = {name: value for name, value in vars(self).items() if name != "_rules"}
        saved |= {"grid": self.grid and asdict(self.grid), "counts": self.counts and np.array(self.counts).tolist()}
        write_json(folder / "guarantee.json", saved | {"duplicates": [asdict(text) for text in self.duplicates]})

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / "guarantee.json").exists():
            return None
        saved = results.read(folder / "guarantee.json")
        columns = np.array([saved[name] for name in ("thresholds", "shares", "bounds")], dtype=float)
        saved["thresholds"], saved["shares"], saved["bounds"] = columns.reshape(3, -1).tolist()
        if saved["grid"]:
            saved["grid"], saved["counts"] = ThresholdGrid(**saved["grid"]), Counts(*np.array(saved["counts"]))
        saved["duplicates"] = [Duplicate(**text) for text in saved["duplicates"]]
        return cls(float(saved.pop("assurance")), int(saved.pop("rows")), **saved)


def _floor(rows: Scored) -> float:
    """A baseline that all but one in 200 of the rows reach, so that one stray row does not lower it."""
    rated = rows.baseline[~np.isnan(rows.baseline)]
    if not len(rated) or len(rows) - len(rated) >= max(FEWEST_UNRATED[0], FEWEST_UNRATED[1] * len(rows)):
        return UNRATED
    return float(np.quantile(rated, 0.005, method="lower")) - ROUNDING
