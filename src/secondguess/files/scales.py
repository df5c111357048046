"""The ways in which a log writes a confidence or class scores, and how each becomes a share from 0 to 1."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.files.labels import label_key, unwrapped
from secondguess.files.nested import parsed
from secondguess.files.options import is_list, parse_list
from secondguess.files.table import FORMULA_ERRORS, literal

WORDS, LOG, LOGITS = "words from low to high", "log probabilities", "logits"
TOPS = {"shares": 1, "marks out of 5": 5, "marks out of 10": 10, "percent": 100, WORDS: 1}
RANGES: dict[str, tuple[float, float]] = {name: (0, 1.01 * top) for name, top in TOPS.items()}  # allowing for rounding
RANGES |= {LOG: (-np.inf, 1e-3), LOGITS: (-np.inf, np.inf)}
OPTIONS = {"shares": "shares", "percent": "percent", "log": LOG, "logits": LOGITS}  # the values of dataset.scale
_NO_NUMBER = {"", "na", "n/a", "nan", "none", "null", "-"} | {error.casefold() for error in FORMULA_ERRORS}


class Scale(NamedTuple):
    name: str
    positive: str | None = None  # the class, as a `label_key`, whose probability this is whatever the answer

    def __str__(self) -> str:
        if self.positive is None:
            return self.name
        return f"{self.name}, each for the class '{self.positive}' whatever the answer"

    def strays(self, values: np.ndarray) -> np.ndarray:
        """[N]: whether a row cannot be on this scale. No model answers at under 1%, so 0.9 is no percentage."""
        rows = values.reshape(len(values), -1)
        low, high = RANGES[self.name]
        stray = np.asarray(((rows < low) | (rows > high)).any(1))
        if self == Scale("percent"):
            tops = np.nan_to_num(rows).max(1)
            stray |= (tops > 0) & (tops < 1)
        return stray

    def shares(self, values: np.ndarray) -> np.ndarray:
        """A stray row is missing."""
        values = np.where(self.strays(values), np.nan, values.T).T
        if self.name in TOPS:
            return (values / TOPS[self.name]).clip(0, 1)
        if values.ndim == 2:
            logs = np.nan_to_num(values, nan=-1e30, neginf=-1e30)
            logs = logs - logs.max(1, keepdims=True)
            logs -= np.log(np.exp(logs).sum(1, keepdims=True))
        else:
            logs = values.clip(max=0) if self.name == LOG else -np.logaddexp(0, -np.nan_to_num(values))
        return np.where(np.isnan(values), np.nan, np.exp(logs))


def chosen_scale(option: str | None) -> str | None:
    if option and not is_list(option) and option.casefold() not in OPTIONS:
        raise SecondguessError(
            f"dataset.scale={option}: give {', '.join(OPTIONS)}, or words from low to high, such as [low,medium,high]."
        )
    return WORDS if is_list(option) else OPTIONS.get((option or "").casefold())


def find_scale(values: np.ndarray, answers: Sequence[str], chosen: str | None = None) -> Scale:
    """Of a confidence [N] or of scores [N, K], not all missing."""
    name = chosen or _by_range(values)
    found = _positive_class(values, answers) if values.ndim == 1 and name != WORDS else None
    if found:
        positive, of_others = found
        in_percent = not chosen and np.nanmin(values) >= 0 and np.nanmax(values[~of_others]) > 30  # Most may be near 0.
        scale = Scale("percent" if in_percent and np.nanmedian(values[~of_others]) > 1 else name, positive)
        if np.median(np.nan_to_num(scale.shares(values[of_others]), nan=1)) < 0.5:
            return scale  # No model prefers one of two classes at under 50%.
    return Scale(name)


def scale_of_class(values: np.ndarray, positive: str, chosen: str | None) -> Scale:
    """Of one class's probability [N], which may be near 0 in most rows."""
    in_percent = np.nanmin(values) >= 0 and np.nanmax(values) > 30 and np.sum(values > RANGES["shares"][1]) > 2
    return Scale(chosen or ("percent" if in_percent else _by_range(values)), label_key(unwrapped(positive)))


def _by_range(values: np.ndarray) -> str:
    """By what most rows do, so that stray values do not change how the rest are read."""
    rows = values.reshape(len(values), -1)
    rows = rows[~np.isnan(rows).all(1)]
    lowest, tops = np.nanmin(rows, 1), np.nanmax(rows, 1)
    above, below = np.mean(tops > RANGES[LOG][1]), np.mean(lowest < 0)
    if above < 0.1 and (below > above or not tops.any()):
        return LOG
    if len(np.unique(lowest[lowest < 0])) > 1:  # A single negative value marks a missing one.
        return LOGITS
    if np.median(tops) > 1 and np.quantile(tops, 0.9) <= 10 and np.mean(tops % 0.5 == 0) > 0.9:
        return "marks out of 5" if tops.max() <= 5 else "marks out of 10"
    if np.median(tops) <= RANGES["shares"][1]:
        return "shares"
    return "percent" if np.quantile(tops, 0.9) > 30 else LOGITS


def _positive_class(values: np.ndarray, answers: Sequence[str]) -> tuple[str, np.ndarray] | None:
    """If a threshold on the values gives one of two answers: the higher one, and the rows [N] of the other."""
    keys = {answer: label_key(unwrapped(answer)) for answer in set(answers)}
    numbers = {key: number for number, key in enumerate(sorted(set(keys.values())))}
    given = np.array([numbers[keys[answer]] for answer in answers])
    rated = ~np.isnan(values) & (given != numbers.get("", -1))
    counts = np.bincount(given[rated], minlength=len(numbers))
    pair = np.argsort(-counts, kind="stable")[:2]
    if len(pair) < 2 or counts[pair[1]] < 3 or counts[pair].sum() < 0.95 * counts.sum():
        return None
    low, high = sorted(pair, key=lambda number: np.median(values[rated & (given == number)]))
    others, positives = (values[rated & (given == number)] for number in (low, high))
    apart = np.quantile(others, 0.97) <= np.quantile(positives, 0.03) and np.median(others) < np.median(positives)
    return (list(numbers)[high], rated & (given == low)) if apart else None


def word_shares(option: str | None) -> dict[str, float]:
    """For `dataset.scale=[low,high]`: the words, spread evenly between 0 and 1."""
    words = parse_list(option or "") if is_list(option) else []
    return {_word_key(word): (rank + 0.5) / len(words) for rank, word in enumerate(words)}


def number_in(text: str, words: dict[str, float] | None = None) -> float:
    """As a spreadsheet may write it, 0,85 or 85%; or a word of the scale. Infinity for anything else."""
    if words and _word_key(text) in words:
        return words[_word_key(text)]
    if text.casefold() in _NO_NUMBER:
        return math.nan
    if text.endswith(")"):
        text = literal(parsed(text))
    try:
        number = float(text.strip("[]").removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.inf
    return math.inf if words else number / (100 if text.endswith("%") else 1)


def confidence_words(cells: Iterable[Any]) -> list[str]:
    """The few distinct words of a column that mostly holds words."""
    texts = [literal(cell).strip() for cell in cells]
    texts = [text for text in texts if text.casefold() not in _NO_NUMBER]
    words = [unwrapped(text) for text in texts if number_in(text) == math.inf]
    distinct = list({_word_key(word): word for word in reversed(words)}.values())
    return distinct if 2 * len(words) > len(texts) and len(distinct) <= 12 else []


def _word_key(word: str) -> str:
    return label_key(unwrapped(word).replace("_", " "))


_LEVELS = {
    -2: "low|weak|unsure|uncertain|unlikely|unconfident|doubtful|guess",
    0: "medium|med|mid|moderate|moderately|average|maybe|possibly|somewhat|fairly",
    2: "high|strong|sure|confident|likely|probably",
    5: "certain|definitely",
}


def in_order(words: Iterable[str]) -> list[str] | None:
    """English words for a confidence, from low to high. None if their order is not plain."""
    ranks: dict[float, str] = {}
    for word in words:
        parts = re.findall(r"[a-z]+", word.casefold())
        levels = [level for part in parts for level, names in _LEVELS.items() if part in names.split("|")]
        if not levels or len(parts) > len(levels) + len({"very", "not", "confidence"} & set(parts)):
            return None
        rank = float(np.mean(levels)) if "not" not in parts else -2.0
        rank *= 1.5 if "very" in parts and "not" not in parts else 1
        if ranks.setdefault(rank, word) != word:
            return None
    return [ranks[rank] for rank in sorted(ranks)]
