"""One text, word by word."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from secondguess.classifiers.variance import QUANTITIES, Belief
from secondguess.data.tokens import Token


@dataclass(frozen=True)
class Word:
    """A word's change to the mean class score (Equation 4) and to each uncertainty's trace (Equation 3)."""

    text: str
    start: int
    end: int
    relevance: float
    aleatoric: float
    epistemic: float
    total: float


@dataclass(frozen=True)
class Explanation:
    """`empty` plus the sum over `words` equals `final`, for each of the four quantities."""

    text: str
    prediction: str
    confidence: float
    label: str  # the class that relevance is for
    members: list[int]
    words: list[Word]
    empty: dict[str, float]
    final: dict[str, float]
    by_class: dict[str, dict[str, float]]  # the whole text's diagonals of Equation 1
    unread: list[tuple[int, int]]  # spans of the text beyond the model's length limit
    notes: list[str]
    posterior: list[float] = field(repr=False)  # of `label`, after 0, 1, … words: the passes' mean
    spread: list[float] = field(repr=False)  # and their standard deviation

    def path(self, quantity: str) -> np.ndarray:
        """The quantity after 0, 1, … words."""
        return np.cumsum([self.empty[quantity], *(getattr(word, quantity) for word in self.words)])

    def to_dict(self) -> dict[str, Any]:
        return {"class" if name == "label" else name: value for name, value in asdict(self).items()}

    def _repr_html_(self) -> str:
        from secondguess.report.pages import explanation_fragment  # Rendering comes later, and is slow to import.

        return explanation_fragment(self)


def decompose(tokens: list[Token], belief: Belief, labels: list[str], label: str) -> dict[str, Any]:
    """The fields of an `Explanation` that follow from the belief after each prefix, [T + 1, C]."""
    target = labels.index(label)
    path, whole = belief.quantities(target), belief.at(-1)
    diagonals = zip(labels, whole.aleatoric.tolist(), whole.epistemic.tolist(), strict=True)
    return {
        "label": label,
        "words": [Word(*token, *change) for token, change in zip(tokens, path.diff(dim=0).tolist(), strict=True)],
        "empty": dict(zip(QUANTITIES, path[0].tolist(), strict=True)),
        "final": dict(zip(QUANTITIES, path[-1].tolist(), strict=True)),
        "by_class": {name: {"aleatoric": noise, "epistemic": doubt} for name, noise, doubt in diagonals},
        "posterior": belief.probability[:, target].tolist(),
        "spread": belief.epistemic[:, target].sqrt().tolist(),
    }
