"""Someone else's model. We hold only how to read its answers; it is never trained, changed or saved."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.live import ask
from secondguess.classifiers.outputs import Outputs, class_numbers, log_softmax
from secondguess.data.answers import Answers
from secondguess.data.files.table import truncate_list
from secondguess.data.labels import as_label, label_key, spellings
from secondguess.errors import SecondguessError
from secondguess.store.files import read_json, write_json

OWN_CONFIDENCE = "own_confidence"  # the signal: its confidence, lowered for an answer that is none of our labels
FLOOR = 1e-6  # A score of 0 or 1 is read as this far from it.
# The ways to write a score, and the range of each. One that is a little above its top was rounded.
TOPS = {"shares": 1, "marks out of 5": 5, "marks out of 10": 10, "percent": 100}
SCALES: dict[str, tuple[float, float]] = {name: (0, 1.01 * top) for name, top in TOPS.items()}
SCALES |= {"log probabilities": (-np.inf, 1e-3), "logits": (-np.inf, np.inf)}


class External(Classifier):
    kind = "classifiers.external"

    _scales: dict[str, str]  # of "confidence" and "scores", as far as the audited file had them
    _classes: list[str]  # those that it scored, by its own names
    _usual_odds: float  # in place of a missing confidence
    _unknown_ratio: float  # what an answer that is none of the labels does to its odds of being right
    _live: Any = None

    @property
    def live(self) -> bool:
        return self._live is not None

    @property
    def scales(self) -> dict[str, str]:
        return self._scales

    def with_model(self, model: Any) -> Self:
        copy = self.model_copy()
        copy._live = model
        return copy

    def fit_answers(self, given: Answers, truth: Sequence[str]) -> None:
        columns = {name: values for name, values in _columns(given).items() if not np.isnan(values).all()}
        self._scales = {name: _scale(values) for name, values in columns.items()}
        self._classes = given.classes if "scores" in self._scales else []
        self._usual_odds, self._unknown_ratio = 0.0, 0.0
        if self._scales:
            outputs = self.read(given)
            self._usual_odds = float(np.nanmedian(_log_odds(outputs.posterior)))
            self._unknown_ratio = _unknown_ratio(outputs.answers, truth)

    def classify(self, texts: Sequence[str]) -> Outputs:
        return self.read(self.ask(texts))

    def ask(self, texts: Sequence[str]) -> Answers:
        if not self.live:
            raise SecondguessError(
                "This run judges another model, so it needs that model's answers: give them beside the texts, in the "
                "columns that the audited file had. In Python, load(run, classifier=model) can ask the model instead."
            )
        given, spelling = ask(self._live, texts), spellings(self.labels)
        if len(texts) >= 5 and spelling.keys().isdisjoint(label_key(as_label(one, spelling)) for one in given.answers):
            theirs = truncate_list(dict.fromkeys(answer[:40] for answer in given.answers), 10)
            warnings.warn(
                f"No answer is a label: the model says {theirs}; the audit had {truncate_list(self.labels, 10)}.",
                stacklevel=2,
            )
        return given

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
        if own is None:
            return Outputs(answers, self.labels, class_scores=class_scores, own_probability=np.ones(len(answers)))
        class_scores["log_odds"] = voted * np.nan_to_num(_log_odds(own), nan=self._usual_odds)[:, None]
        odds = np.exp(_log_odds(own)) * self._unknown_ratio * np.array([bool(answer) for answer in answers])
        signals = {OWN_CONFIDENCE: np.where(voted.any(1), own, odds / (1 + odds))}
        return Outputs(answers, self.labels, signals=signals, class_scores=class_scores, own_probability=own)

    def _as_shares(self, given: Answers) -> dict[str, np.ndarray]:
        """The columns that the audit had, between 0 and 1. A live model's scores can stand in for a confidence."""
        columns, named = _columns(given), set(map(label_key, given.classes))
        if named and (lost := [name for name in self._classes if label_key(name) not in named]):
            raise SecondguessError(
                f"The audit had the model's scores for {truncate_list(lost, 10)}; these are for "
                f"{truncate_list(given.classes, 10)}. Give the same classes, under the same names."
            )
        if not given.places:
            if self._scales and not columns:
                raise SecondguessError("The audit had the model's scores, and this classifier gives only labels.")
            return {name: values.clip(0, 1) for name, values in columns.items()}
        if missing := self._scales.keys() - columns.keys():
            raise SecondguessError(
                f"The audited file had the model's {' and '.join(missing)}, so this one needs that too."
            )
        shares = {}
        for name, scale in self._scales.items():
            values, (low, high) = columns[name], SCALES[scale]
            outside = np.array(((values < low) | (values > high)).reshape(len(values), -1).any(1))
            if scale == "percent":  # 0.9 is a share: no model answers at under 1%.
                tops = np.nan_to_num(values).reshape(len(values), -1).max(1)
                outside |= (tops > 0) & (tops < 1)
            if outside.any():
                raise SecondguessError(
                    f"{given.places[int(outside.argmax())]}: the audited rows give their {name} as {scale}, and "
                    "this one does not. Write them all in one way, and leave a missing one empty."
                )
            shares[name] = _to_shares(values, scale)
        return shares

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


def _scale(values: np.ndarray) -> str:
    """By what nearly all rows do, so that a stray value is refused rather than changing how the rest are read."""
    rows = values.reshape(len(values), -1)
    rows = rows[~np.isnan(rows).all(1)]
    lowest, tops = np.nanmin(rows, 1), np.nanmax(rows, 1)
    if np.mean(tops <= 1e-3) > 0.9 and np.mean(lowest < 0) > 0.1:
        return "log probabilities"
    if len(np.unique(lowest[lowest < 0])) > 1:  # One negative value is a mark for a missing one.
        return "logits"
    if np.median(tops) > 1 and np.quantile(tops, 0.9) <= 10 and np.mean(tops % 0.5 == 0) > 0.9:
        return "marks out of 5" if tops.max() <= 5 else "marks out of 10"
    if np.mean(tops <= SCALES["shares"][1]) > 0.25 and (np.median(tops) <= 1.01 or tops.max() > 50):
        return "shares"
    return "percent" if np.quantile(tops, 0.9) > 30 else "logits"


def _to_shares(values: np.ndarray, scale: str) -> np.ndarray:
    if scale in TOPS:
        return (values / TOPS[scale]).clip(0, 1)
    if values.ndim == 1:
        return np.exp(
            values.clip(max=0)
            if scale == "log probabilities"
            else -np.logaddexp(0, -np.nan_to_num(values)) + 0 * values
        )
    shares = np.exp(log_softmax(np.nan_to_num(values, nan=-1e30, neginf=-1e30)))
    return np.where(np.isnan(values), np.nan, shares)


def _log_odds(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(FLOOR, 1 - FLOOR)
    return np.log(shares / (1 - shares))
