"""Whether an answer is right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import regex

from secondguess.data.rows import Rows
from secondguess.data.tokens import Tokenizer
from secondguess.files.labels import label_key

_QUANTITY = regex.compile(r"(?<![\w-])-(?=\p{Sc}?\.?\d)|(?<=\d)\.(?=\d)|[\p{Sc}%]")  # marks that change a number


def _with_marks_as_words(text: str) -> str:
    return _QUANTITY.sub(lambda mark: f" _{ord(mark[0])} ", text.replace("−", "-"))


class SameLabel:
    def readings(self, answers: Sequence[str]) -> list[Any]:
        """What must be equal for two answers to count as the same."""
        return [label_key(answer) for answer in answers]

    def correct(self, predictions: Sequence[str], references: Sequence[str]) -> np.ndarray:
        return np.array([a == b for a, b in zip(self.readings(predictions), self.readings(references), strict=True)])

    def summary(self, predictions: pd.DataFrame, test: Rows) -> dict[str, Any]:
        """Further entries for metrics.json."""
        return {}


class SameWords(SameLabel):
    """Exact match, apart from letter case and punctuation. A minus, a decimal point or a unit's sign counts."""

    def readings(self, answers: Sequence[str]) -> list[Any]:
        tokenizer = Tokenizer(punctuation=False, fold_apostrophes=True)
        return [tokenizer.words(_with_marks_as_words(answer)) for answer in answers]

    def summary(self, predictions: pd.DataFrame, test: Rows) -> dict[str, Any]:
        rewrites, sources, references = (predictions[name].tolist() for name in ("prediction", "text", "label"))
        return {
            "exact_match": float(SameWords().correct(rewrites, references).mean()),
            "copy_input": {
                "exact_match": float(SameWords().correct(sources, references).mean()),
                "accuracy": float(self.correct(sources, references).mean()),
            },
        }
