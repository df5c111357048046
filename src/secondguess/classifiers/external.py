"""Someone else's model. We hold only how to read its answers; it is never trained, changed or saved."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.live import as_shares, ask
from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.files.answers import NEEDS_ANSWERS, Answers, check_classes
from secondguess.files.labels import label_key
from secondguess.files.naming import Naming
from secondguess.files.options import Typed
from secondguess.files.scales import Scale
from secondguess.files.table import truncate_list
from secondguess.store.files import write_json
from secondguess.store.migrate import schemas

OWN_CONFIDENCE = "own_confidence"  # the signal: its confidence, lowered for an answer that is none of our labels
FLOOR = 1e-6  # A score of 0 or 1 is read as this far from it.


class External(Classifier):
    kind = "classifiers.external"
    signal_names: ClassVar = (OWN_CONFIDENCE,)

    rename: Typed = None  # These three follow the dataset's keys of the same names.
    extract: bool = False
    scale: Typed = None  # Only the schema acts on it.
    column: str | None = None  # the name of its answers among several models'; None for the first

    _scales: dict[str, Scale]  # of "confidence" and "scores", as audited: a live model is read on them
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

    def with_model(self, model: Any) -> Self:
        copy = self.model_copy()
        copy._live = model
        return copy

    def fit_rows(self, rows: Rows) -> None:
        given = self._given(rows)
        assert given
        self._scales, self._classes = given.scales, given.classes
        self._usual_odds = self._unknown_ratio = 0.0
        if self._scales:
            outputs = self._read(given)
            rated = outputs.posterior[~np.isnan(outputs.posterior)]
            self._usual_odds = float(np.median(_log_odds(rated))) if len(rated) else 0.0
            self._unknown_ratio = _unknown_ratio(outputs.answers, rows.labels)

    def classify_rows(self, rows: Rows, gradients: bool = False, description: str = "") -> Outputs:
        given = self._given(rows)
        return self._read(given) if given else self.classify(rows.texts)

    def _given(self, rows: Rows) -> Answers | None:
        return rows.answers.get(self.column) if self.column else rows.logged

    def classify(self, texts: Sequence[str]) -> Outputs:
        """Ask the live model. Its scores can stand in for a confidence that the audit had."""
        if self._live is None:
            raise SecondguessError(NEEDS_ANSWERS)
        given = ask(self._live, texts, self._classes or self.labels).renamed(Naming.of(self.rename))
        if len(texts) >= 5 and set(self.labels).isdisjoint(self._answers(given)):
            theirs = truncate_list(dict.fromkeys(answer[:40] for answer in given.answers), 10)
            warnings.warn(
                f"No answer is a label: the model says {theirs}; the audit had {truncate_list(self.labels, 10)}.",
                stacklevel=2,
            )
        check_classes(self._classes, given.classes)
        if self._scales and not given.numbers:
            raise SecondguessError("The audit had the model's scores, and this classifier gives only labels.")
        shares = {name: as_shares(values, self._scales.get(name)) for name, values in given.numbers.items()}
        return self._read(given.with_numbers(shares))

    def _read(self, given: Answers) -> Outputs:
        """Answers take our spelling of their label. What a fusion can weigh is the answer, its odds, and the scores."""
        answers = self._answers(given)
        shares = given.shares(answers) if self._scales else {}
        voted = (class_numbers(self.labels, answers)[:, None] == np.arange(len(self.labels))).astype(float)
        class_scores = {"answer": voted}
        own = shares.get("confidence")
        if "scores" in shares:
            keys = [label_key(name) for name in given.classes]
            padded = np.column_stack([shares["scores"], np.full(len(answers), np.nan)])  # for the classes at -1
            if own is None:
                own = padded[np.arange(len(answers)), class_numbers(keys, [*map(label_key, answers)])]
            if "scores" in self._scales:
                by_label = padded[:, class_numbers(keys, [*map(label_key, self.labels)])]
                class_scores["score"] = np.log(np.nan_to_num(by_label).clip(FLOOR, 1))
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

    def save_state(self, folder: Path) -> None:
        saved = {"scales": self._scales, "classes": self._classes}
        numbers = {"usual_odds": self._usual_odds, "unknown_ratio": self._unknown_ratio}
        write_json(folder / "answers.json", saved | numbers)

    def load_state(self, folder: Path) -> None:
        saved = schemas.answers(folder)
        self._scales = {name: Scale(*scale) for name, scale in saved["scales"].items()}
        self._classes = list(saved["classes"])
        self._usual_odds = float(saved["usual_odds"])
        self._unknown_ratio = float(saved["unknown_ratio"])


def _unknown_ratio(answers: Sequence[str], truth: Sequence[str]) -> float:
    """A likelihood ratio, from the answers that no other row has as its label.

    In a long log those are junk. In a short one they are mostly classes that it happens to lack.
    """
    pairs = [(label_key(answer), label_key(label)) for answer, label in zip(answers, truth, strict=True) if answer]
    counts = Counter(label for _, label in pairs)
    right = np.array([answer == label for answer, label in pairs], bool)
    unknown = np.array([counts[answer] for answer, _ in pairs]) == right
    return min(1.0, unknown[right].sum() / (right.sum() + 1) * ((~right).sum() + 1) / (unknown[~right].sum() + 1))


def _log_odds(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(FLOOR, 1 - FLOOR)
    return np.log(shares / (1 - shares))
