"""Someone else's model. We hold only how to read its answers; it is never trained, changed or saved."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.live import ask
from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.data.answers import NEEDS_ANSWERS, Answers
from secondguess.data.naming import Naming
from secondguess.data.rows import Rows
from secondguess.data.scales import LOG, LOGITS, Scale
from secondguess.errors import SecondguessError
from secondguess.files.labels import label_key, unwrapped
from secondguess.files.options import Typed
from secondguess.files.table import truncate_list
from secondguess.store.files import read_json, write_json

OWN_CONFIDENCE = "own_confidence"  # the signal: its confidence, lowered for an answer that is none of our labels
FLOOR = 1e-6  # A score of 0 or 1 is read as this far from it.


class External(Classifier):
    kind = "classifiers.external"
    signal_names: ClassVar = (OWN_CONFIDENCE,)

    rename: Typed = None  # These three follow the dataset's keys of the same names.
    extract: bool = False
    scale: Typed = None

    _scales: dict[str, Scale]  # of "confidence" and "scores", as far as the audited file had them
    _classes: list[str]  # those that it scored, by its own names
    _usual_odds: float  # in place of a missing confidence
    _unknown_ratio: float  # what an answer that is none of the labels does to its odds of being right
    _live: Any = None

    @property
    def fixed_answers(self) -> bool:
        return True

    @property
    def needs_answers(self) -> bool:
        return self._live is None

    def summary(self) -> dict[str, Any]:
        return {"audit": {"given": {name: str(scale) for name, scale in self._scales.items()}}}

    @property
    def audited(self) -> Answers:
        """No rows, but the classes and the scales that a later file must have too."""
        return Answers([], None, self._classes, None, self._scales)

    def with_model(self, model: Any) -> Self:
        copy = self.model_copy()
        copy._live = model
        return copy

    def fit_rows(self, rows: Rows) -> None:
        given = rows.logged
        assert given
        self._scales = given.scales or given.find_scales(self.scale, self._answers(given))
        self._classes = given.classes if "scores" in self._scales else []
        self._usual_odds, self._unknown_ratio = 0.0, 0.0
        if self._scales:
            outputs = self.read(given)
            rated = outputs.posterior[~np.isnan(outputs.posterior)]
            self._usual_odds = float(np.median(_log_odds(rated))) if len(rated) else 0.0
            self._unknown_ratio = _unknown_ratio(outputs.answers, rows.labels)

    def classify_rows(self, rows: Rows, gradients: bool = False, description: str = "") -> Outputs:
        return self.read(rows.logged) if rows.logged else self.classify(rows.texts)

    def classify(self, texts: Sequence[str]) -> Outputs:
        if self._live is None:
            raise SecondguessError(NEEDS_ANSWERS)
        given = ask(self._live, texts, self._classes or self.labels).renamed(Naming.of(self.rename))
        if len(texts) >= 5 and set(self.labels).isdisjoint(self._answers(given)):
            theirs = truncate_list(dict.fromkeys(answer[:40] for answer in given.answers), 10)
            warnings.warn(
                f"No answer is a label: the model says {theirs}; the audit had {truncate_list(self.labels, 10)}.",
                stacklevel=2,
            )
        return self.read(given, live=True)

    def read(self, given: Answers, live: bool = False) -> Outputs:
        """Answers take our spelling of their label. What a fusion can weigh is the answer, its odds, and the scores."""
        answers = self._answers(given)
        voted = (class_numbers(self.labels, answers)[:, None] == np.arange(len(self.labels))).astype(float)
        class_scores, own, shares = {"answer": voted}, None, self._as_shares(given, answers, live)
        if given.scores is not None and (given_scores := shares.get("scores")) is not None:
            keys = [label_key(name) for name in given.classes]
            by_label, by_answer = (class_numbers(keys, [*map(label_key, one)]) for one in (self.labels, answers))
            padded = np.column_stack([given_scores, np.full(len(answers), np.nan)])  # for the classes at -1
            own = padded[np.arange(len(answers)), by_answer]
            if "scores" in self._scales:
                class_scores["score"] = np.log(np.nan_to_num(padded[:, by_label]).clip(FLOOR, 1))
        own = shares.get("confidence", own) if self._scales else None
        verbatim = np.array(answers if self.extract else given.answers, object)
        outputs = Outputs(answers, self.labels, class_scores=class_scores, verbatim=verbatim)
        if own is None:
            return replace(outputs, own_probability=np.ones(len(answers)))
        class_scores["log_odds"] = voted * np.nan_to_num(_log_odds(own), nan=self._usual_odds)[:, None]
        odds = np.exp(_log_odds(own)) * self._unknown_ratio * np.array([bool(answer) for answer in answers])
        signals = {OWN_CONFIDENCE: np.where(voted.any(1), own, odds / (1 + odds))}
        return replace(outputs, signals=signals, own_probability=own)

    def _answers(self, given: Answers) -> list[str]:
        return Naming.of(self.rename, self.extract).as_labels(given.answers, self.labels)

    def _as_shares(self, given: Answers, answers: list[str], live: bool) -> dict[str, np.ndarray]:
        """The columns that the audit had, between 0 and 1. A live model's scores can stand in for a confidence."""
        columns, named = given.numbers, set(map(label_key, given.classes))
        if named and (lost := [name for name in self._classes if label_key(name) not in named]):
            raise SecondguessError(
                f"The audit had the model's scores for {truncate_list(lost, 10)}; these are for "
                f"{truncate_list(given.classes, 10)}. Give the same classes, under the same names."
            )
        if live:
            if self._scales and not columns:
                raise SecondguessError("The audit had the model's scores, and this classifier gives only labels.")
            return {name: _live_shares(values, self._scales.get(name)) for name, values in columns.items()}
        if missing := self._scales.keys() - columns.keys():
            raise SecondguessError(
                f"The audited file had the model's {' and '.join(missing)}, so this one needs that too."
            )
        shares = {name: scale.shares(columns[name]) for name, scale in self._scales.items()}
        if (positive := self._positive) is not None:
            said = np.array([label_key(unwrapped(answer)) == positive for answer in answers], bool)
            shares["confidence"] = np.where(said, shares["confidence"], 1 - shares["confidence"])
        return shares

    @property
    def _positive(self) -> str | None:
        return self._scales["confidence"].positive if "confidence" in self._scales else None

    def save_state(self, folder: Path) -> None:
        saved = {"scales": {name: scale.name for name, scale in self._scales.items()}, "positive": self._positive}
        numbers = {"usual_odds": self._usual_odds, "unknown_ratio": self._unknown_ratio}
        write_json(folder / "answers.json", saved | {"classes": self._classes} | numbers)

    def load_state(self, folder: Path) -> None:
        saved = read_json(folder / "answers.json")
        positive, self._classes = {"confidence": saved.get("positive")}, list(saved["classes"])
        self._scales = {name: Scale(scale, positive.get(name)) for name, scale in saved["scales"].items()}
        self._usual_odds, self._unknown_ratio = float(saved["usual_odds"]), float(saved["unknown_ratio"])


def _live_shares(values: np.ndarray, audited: Scale | None) -> np.ndarray:
    """On the audit's scale. But that may have been a log's, so rows that are plainly probabilities stay as they are."""
    rows, scale = values.reshape(len(values), -1), audited if audited and audited.name != "shares" else Scale(LOGITS)
    within = ~Scale("shares").strays(values)
    if audited and audited.name in (LOG, LOGITS):
        within &= np.abs(rows.sum(1) - 1) < 1e-4
    return np.where(within, values.clip(0, 1).T, scale.shares(values).T).T


def _unknown_ratio(answers: Sequence[str], truth: Sequence[str]) -> float:
    """A likelihood ratio, from the answers that no other row has as its label.

    In a long log those are junk. In a short one they are mostly classes that it happens to lack.
    """
    pairs = [(label_key(answer), label_key(label)) for answer, label in zip(answers, truth, strict=True) if answer]
    counts, right = Counter(label for _, label in pairs), np.array([answer == label for answer, label in pairs], bool)
    unknown = np.array([counts[answer] for answer, _ in pairs]) == right
    return min(1.0, unknown[right].sum() / (right.sum() + 1) * ((~right).sum() + 1) / (unknown[~right].sum() + 1))


def _log_odds(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(FLOOR, 1 - FLOOR)
    return np.log(shares / (1 - shares))
