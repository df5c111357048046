"""The guarantees of formats 1 to 3, which keep the thresholds that they were certified with.

Format 1 saved bounds at one assurance. Format 2 added counts, a forecast, reference rows and label sets, and let each
rate start its search elsewhere. Format 3 added one start for all rates, and the rows for promises by class.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from secondguess.confidence.scored import Role, Scored
from secondguess.data.copies import text_hashes
from secondguess.errors import EXPECTED, SecondguessError
from secondguess.guarantee.bounds import upper_bound
from secondguess.guarantee.certificate import RECERTIFY, Certificate
from secondguess.guarantee.counts import Counts
from secondguess.guarantee.duplicates import Duplicate, sample_assurance
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut, singletons
from secondguess.guarantee.label_sets import LabelSets
from secondguess.guarantee.promises import UNRATED, Promise, Rule
from secondguess.guarantee.search import Steps
from secondguess.guarantee.special import special
from secondguess.guarantee.track import Track
from secondguess.store.files import read_json
from secondguess.store.runs import Run

GUARANTEE, REFERENCE = "guarantee.json", "reference.safetensors"
LABEL_SETS, BY_CLASS = "label_sets.safetensors", "certification.safetensors"
SUPERSEDED = {f"model/{name}" for name in (GUARANTEE, REFERENCE, LABEL_SETS, BY_CLASS)}  # by a new certificate


@dataclass(frozen=True)
class SavedCertificate(Certificate):
    saved: dict[str, Any] = field(default_factory=dict)  # guarantee.json, as format 3 wrote it
    files: frozenset[str] = frozenset()

    @cached_property
    def ours(self) -> Track:
        rows = self.held_out.rows.with_role(Role.HELD_OUT, Role.SINGLETON)
        return SavedTrack(
            rows, self.held_out.duplicates, self.forecast, saved=self.saved, by_class=BY_CLASS in self.files
        )

    def label_sets(self, cover: float, rule: Rule | None) -> LabelSets:
        if LABEL_SETS not in self.files:
            raise SecondguessError(f"This run holds nothing to size label sets by. Add that with {RECERTIFY}.")
        if BY_CLASS in self.files:
            return super().label_sets(cover, rule)
        together = super().label_sets(cover, None)
        return together._replace(accepted=together.reviewed)


@dataclass(frozen=True)
class SavedTrack(Track):
    """The error rate is certified by the saved counts, since the rows behind them were not always kept."""

    saved: dict[str, Any] = field(default_factory=dict)
    by_class: bool = False  # whether the rows were kept with their classes

    def steps(self, promises: Sequence[Promise], assurance: float) -> Steps:
        if [promise.kind for promise in promises] == ["max_error"]:
            start = self._start(promises[0].rate, assurance)
            return Steps(self.thresholds[None, start:], self._bounds(assurance)[None, start:])
        if not self.by_class:
            raise SecondguessError(
                "This run was saved without the rows that precision and recall are certified on. Run it again, or add "
                f"them from new labelled rows with {RECERTIFY}."
            )
        return super().steps(promises, assurance)

    def lowest_rate(self, assurance: float) -> float:
        bound = self._bounds(assurance)[self._start(None, assurance)]
        rates = (step / 1000 for step in range(int(np.ceil(bound * 1000)), 1000))
        return next((rate for rate in rates if self.rule([Promise("max_error", rate)], assurance).certified[0]), 1.0)

    def shares(self, thresholds: np.ndarray) -> np.ndarray:
        return np.append(0, self.saved["shares"])[np.searchsorted(-self.thresholds, -thresholds, side="right")]

    @property
    def size(self) -> int:
        return int(self.saved["rows"])

    @property
    def floor(self) -> float:
        return self.saved.get("floor", UNRATED)

    @property
    def thresholds(self) -> np.ndarray:
        return np.array(self.saved["thresholds"], dtype=float)

    @property
    def counts(self) -> Counts | None:
        return Counts(*np.array(self.saved["counts"])) if self.saved.get("counts") else None

    def _bounds(self, assurance: float) -> np.ndarray:
        if assurance == self.saved["assurance"]:
            return np.array(self.saved["bounds"], dtype=float)
        if self.counts is None:
            raise SecondguessError(
                f"This run was saved with thresholds for an assurance of {self.saved['assurance']:g} only. "
                f"For any other, certify it on new labelled rows with {RECERTIFY}."
            )
        return self.counts.bounds(sample_assurance(self.duplicates, assurance))

    def _start(self, rate: float | None, assurance: float) -> int:
        """Format 2 starts where a rate is likeliest to pass, and reads its lowest rate where the bound is tightest."""
        grid = self.saved["grid"]
        if self.saved.get("start") is not None or not grid:
            return self.saved.get("start") or 0
        rows = np.multiply(grid["shares"], self.saved["texts"])
        if rate is None:
            return int(upper_bound(rows * grid["rates"], rows, assurance).argmin())
        rows = np.maximum(rows, 1)
        enough = upper_bound(0, rows, assurance) <= rate
        if not enough.any():
            return len(rows) - 1
        allowed = np.where(enough, special().bdtrik(1 - assurance, rows, rate), 0)  # errors, as a real number
        rates = np.minimum(np.outer(grid["error_multipliers"], grid["rates"]), 1)
        chance = enough * special().betainc(rows - allowed, allowed + 1, 1 - rates).mean(0)
        return int(np.flatnonzero(chance >= 0.999 * chance.max())[-1 if chance.max() else 0])


def certificate(run: Run) -> Certificate | None:
    folder = run.folder / "model"
    if not (folder / GUARANTEE).exists():
        return None
    saved = read_json(folder / GUARANTEE)
    reference = _reference(folder) or HeldOut(Scored.of([]), None)
    if "confidence" in saved:
        saved = _corrected(_renamed(saved), reference, run.metrics)
    np.array([saved["thresholds"], saved["shares"], saved["bounds"]], dtype=float).reshape(3, -1)  # They must agree.
    duplicates = [Duplicate(**text) for text in saved["duplicates"]]
    rows, by_class = _certification_rows(folder, saved, reference.rows)
    grid = saved["grid"] or {"thresholds": [], "rates": [], "error_multipliers": []}
    return SavedCertificate(
        held_out=HeldOut(rows, reference.fitted, duplicates),
        forecast=Forecast(grid["thresholds"], grid["rates"], grid["error_multipliers"], by_class),
        assurance=float(saved["assurance"]),
        withheld=saved.get("refusal"),
        saved=saved,
        files=frozenset(path.name for path in folder.iterdir()),
    )


def held_out(run: Run) -> HeldOut:
    """Format 1 kept none. Its test predictions serve, and its data file if that is still there and the same."""
    if saved := _reference(run.folder / "model"):
        return saved
    test = run.predictions
    hashes = text_hashes(test["text"])
    rows = Scored.of(hashes, confidence=test["confidence"], correct=test["correct"], novelty=test.get("novelty"))
    return HeldOut(rows, _fitted_texts(run))


def _fitted_texts(run: Run) -> np.ndarray | None:
    from secondguess.data.user import UserFiles  # Prediction does without it.

    settings = {key: value for key, value in run.config["dataset"].items() if key != "_target_"}
    as_read_then = {"group": "", "keep_repeats": True, "combine_labels": True}
    with suppress(*EXPECTED, ValueError, TypeError, KeyError):
        given = [key for key in ("path", "dev", "test") if settings[key]]
        paths = {key: str(Path(run.manifest["directory"], settings[key])) for key in given}
        dataset = UserFiles.model_validate(settings | paths | as_read_then).load(run.manifest["task"])
        if dataset.checksums == run.manifest["data"]["checksums"]:
            return dataset.fitted
    return None


def _reference(folder: Path) -> HeldOut | None:
    if not (folder / REFERENCE).exists():
        return None
    arrays = load_file(folder / REFERENCE)
    fitted = arrays.pop("fitted", None)
    return HeldOut(Scored.of(**arrays), fitted)


def _certification_rows(
    folder: Path, saved: dict[str, Any], reference: Scored
) -> tuple[Scored, dict[str, list[float]]]:
    """One table from the three files that held parts of it, and the forecast by class."""
    lone = saved["singletons"]
    if (folder / BY_CLASS).exists():
        arrays = load_file(folder / BY_CLASS)
        by_class = dict(zip(("precision", "recall"), arrays.pop("error_multipliers").tolist(), strict=True))
        rows = Scored.of(**arrays)
        rows = rows.assign(role=np.where(np.arange(len(rows)) < len(rows) - lone, Role.HELD_OUT, Role.SINGLETON))
    else:
        frequent = np.array([text["hash"] for text in saved["duplicates"] if text["frequent"]], dtype=np.uint64)
        usual = reference.take(~np.isin(reference.hashes, frequent))
        rows = Scored.join([usual, singletons(np.arange(lone), usual)])
        by_class = {}
    if (folder / LABEL_SETS).exists():
        sets = load_file(folder / LABEL_SETS)
        rows = Scored.join([rows, Scored.of(sets["stock_hashes"], label_probability=sets["stock"], role=Role.FREQUENT)])
    return rows, by_class


def _renamed(saved: dict[str, Any]) -> dict[str, Any]:
    """From the names of formats 1 and 2 to those of format 3."""
    grid = saved.pop("plan", None)
    if grid:
        grid["error_multipliers"] = grid.pop("misjudged")
    repeats = saved.pop("repeats", [])
    for text in repeats:
        text["frequent"] = text.pop("stock")
    renamed = {"assurance": saved.pop("confidence"), "singletons": saved.pop("spared", 0)}
    return saved | renamed | {"grid": grid, "duplicates": repeats}


def _corrected(saved: dict[str, Any], reference: HeldOut, metrics: dict[str, Any]) -> dict[str, Any]:
    """A run of format 2 keeps its decisions, except where its promise was false."""
    if not len(reference.rows):
        return saved
    if "certified_on" in metrics.get("guarantee", {}):  # No row less confident than all those had been certified.
        saved["thresholds"] = np.maximum(saved["thresholds"], reference.rows.confidence.min()).tolist()
    if "audit" not in metrics:  # The copies that a model was fitted on had vouched for a frequent duplicate.
        for text in saved["duplicates"]:
            if text["frequent"] and not reference.is_new(Scored.of([text["hash"]]))[0]:
                text["errors"] = text["copies"]
    elif metrics["confidence"]["baseline"]["rows"] == metrics["confidence"]["calibrated"]["rows"]:
        saved["floor"] = 0.0  # Nor had a row without the model's confidence been.
    return saved
