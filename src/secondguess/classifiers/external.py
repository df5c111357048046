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
from secondguess.classifiers.scales import find_scale, off_scale, to_shares
from secondguess.data.answers import NEEDS_ANSWERS, Answers
from secondguess.data.files.table import truncate_list
from secondguess.data.labels import as_label, label_key, spellings
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.store.files import read_json, write_json

OWN_CONFIDENCE = "own_confidence"  # the signal: its confidence, lowered for an answer that is none of our labels
FLOOR = 1e-6  # A score of 0 or 1 is read as this far from it.


class External(Classifier):
    kind = "classifiers.external"
    signal_names: ClassVar = (OWN_CONFIDENCE,)

    _scales: dict[str, str]  # of "confidence" and "scores", as far as the audited file had them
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
        return {"audit": {"given": self._scales}}

    def with_model(self, model: Any) -> Self:
        copy = self.model_copy()
        copy._live = model
        return copy

    def fit_rows(self, rows: Rows) -> None:
        given = rows.logged
        assert given
        self._scales = {name: find_scale(one) for name, one in _columns(given).items() if not np.isnan(one).all()}
        self._classes = given.classes if "scores" in self._scales else []
        self._usual_odds, self._unknown_ratio = 0.0, 0.0
        if self._scales:
            outputs = self.read(given)
            self._usual_odds = float(np.nanmedian(_log_odds(outputs.posterior)))
            self._unknown_ratio = _unknown_ratio(outputs.answers, rows.labels)

    def classify_rows(self, rows: Rows, gradients: bool = False, description: str = "") -> Outputs:
        return self.read(rows.logged) if rows.logged else self.classify(rows.texts)

    def classify(self, texts: Sequence[str]) -> Outputs:
        if self._live is None:
            raise SecondguessError(NEEDS_ANSWERS)
        given, spelling = ask(self._live, texts), spellings(self.labels)
        if len(texts) >= 5 and spelling.keys().isdisjoint(label_key(as_label(one, spelling)) for one in given.answers):
            theirs = truncate_list(dict.fromkeys(answer[:40] for answer in given.answers), 10)
            warnings.warn(
                f"No answer is a label: the model says {theirs}; the audit had {truncate_list(self.labels, 10)}.",
                stacklevel=2,
            )
        return self.read(given)

    def read(self, given: Answers) -> Outputs:
        """Answers take our spelling of their label. What a fusion can weigh is the answer, its odds, and the scores."""
        spelling = spellings(self.labels)
        answers = [as_label(answer, spelling) for answer in given.answers]
        voted = (class_numbers(self.labels, answers)[:, None] == np.arange(len(self.labels))).astype(float)
        class_scores, own, shares = {"answer": voted}, None, self._as_shares(given)
        if given.scores is not None and (given_scores := shares.get("scores")) is not None:
            keys = [label_key(name) for name in given.classes]
            by_label, by_answer = (class_numbers(keys, [*map(label_key, one)]) for one in (self.labels, answers))
            padded = np.column_stack([given_scores, np.full(len(answers), np.nan)])  # for the classes at -1
            own = padded[np.arange(len(answers)), by_answer]
            if "scores" in self._scales:
                class_scores["score"] = np.log(np.nan_to_num(padded[:, by_label]).clip(FLOOR, 1))
        own = shares.get("confidence", own) if self._scales else None
        outputs = Outputs(answers, self.labels, class_scores=class_scores, verbatim=np.array(given.answers, object))
        if own is None:
            return replace(outputs, own_probability=np.ones(len(answers)))
        class_scores["log_odds"] = voted * np.nan_to_num(_log_odds(own), nan=self._usual_odds)[:, None]
        odds = np.exp(_log_odds(own)) * self._unknown_ratio * np.array([bool(answer) for answer in answers])
        signals = {OWN_CONFIDENCE: np.where(voted.any(1), own, odds / (1 + odds))}
        return replace(outputs, signals=signals, own_probability=own)

    def _as_shares(self, given: Answers) -> dict[str, np.ndarray]:
        """The columns that the audit had, between 0 and 1. A live model's scores can stand in for a confidence."""
        columns, named = _columns(given), set(map(label_key, given.classes))
        if named and (lost := [name for name in self._classes if label_key(name) not in named]):
            raise SecondguessError(
                f"The audit had the model's scores for {truncate_list(lost, 10)}; these are for "
                f"{truncate_list(given.classes, 10)}. Give the same classes, under the same names."
            )
        if not given.locations:
            if self._scales and not columns:
                raise SecondguessError("The audit had the model's scores, and this classifier gives only labels.")
            return {name: values.clip(0, 1) for name, values in columns.items()}
        if missing := self._scales.keys() - columns.keys():
            raise SecondguessError(
                f"The audited file had the model's {' and '.join(missing)}, so this one needs that too."
            )
        for name, scale in self._scales.items():
            if (stray := off_scale(columns[name], scale)).any():
                raise SecondguessError(
                    f"{given.locations[int(stray.argmax())]}: the audited rows give their {name} as {scale}, and "
                    "this one does not. Write them all in one way, and leave a missing one empty."
                )
        return {name: to_shares(columns[name], scale) for name, scale in self._scales.items()}

    def save_state(self, folder: Path) -> None:
        numbers = {"usual_odds": self._usual_odds, "unknown_ratio": self._unknown_ratio}
        write_json(folder / "answers.json", {"scales": self._scales, "classes": self._classes} | numbers)

    def load_state(self, folder: Path) -> None:
        saved = read_json(folder / "answers.json")
        self._scales, self._classes = dict(saved["scales"]), list(saved["classes"])
        self._usual_odds, self._unknown_ratio = float(saved["usual_odds"]), float(saved["unknown_ratio"])


def _unknown_ratio(answers: Sequence[str], truth: Sequence[str]) -> float:
    """A likelihood ratio, from the answers that no other row has as its label.

    In a long log those are junk. In a short one they are mostly classes that it happens to lack.
    """
    pairs = [(label_key(answer), label_key(label)) for answer, label in zip(answers, truth, strict=True) if answer]
    counts, right = Counter(label for _, label in pairs), np.array([answer == label for answer, label in pairs], bool)
    unknown = np.array([counts[answer] for answer, _ in pairs]) == right
    return min(1.0, unknown[right].sum() / (right.sum() + 1) * ((~right).sum() + 1) / (unknown[~right].sum() + 1))


def _columns(given: Answers) -> dict[str, np.ndarray]:
    return {name: values for name in ("confidence", "scores") if (values := getattr(given, name)) is not None}


def _log_odds(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(FLOOR, 1 - FLOOR)
    return np.log(shares / (1 - shares))
