"""One text, word by word."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from secondguess.classifiers.sampling import percent_of_maximum
from secondguess.explain import heatmap
from secondguess.explain.heatmap import Piece, Quantity
from secondguess.explain.support import Word


@dataclass(frozen=True)
class Explanation:
    """With dropout passes, `empty` plus the sum over `words` equals `final`, for each of the papers' quantities."""

    text: str
    prediction: str
    confidence: float
    label: str  # the class that relevance is for
    members: list[int] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    empty: dict[str, float] = field(default_factory=dict)
    final: dict[str, float] = field(default_factory=dict)
    by_class: dict[str, dict[str, float]] = field(default_factory=dict)  # the whole text's diagonals of Equation 1
    unread: list[tuple[int, int]] = field(default_factory=list)  # spans of the text beyond the model's length limit
    notes: list[str] = field(default_factory=list)
    # The passes' mean probability of `label` after 0, 1, … words, and its standard deviation.
    posterior: list[float] = field(default_factory=list, repr=False)
    spread: list[float] = field(default_factory=list, repr=False)
    runner_up: str = ""

    def path(self, quantity: str) -> np.ndarray:
        """The quantity after 0, 1, … words.

        >>> len(model.explain("refund my invoice").path("total"))
        4
        """
        return np.cumsum([self.empty[quantity], *(getattr(word, quantity) for word in self.words)])

    def to_dict(self) -> dict[str, Any]:
        """What `secondguess explain --json` prints.

        >>> model.explain("refund my invoice").to_dict()["class"]
        'billing'
        """
        return {"class" if name == "label" else name: value for name, value in asdict(self).items()}

    def _views(self) -> dict[Quantity, str]:
        """The heatmaps that it has, with their titles."""
        views: dict[Quantity, str] = {"support": "Support"}
        if self.final:
            views |= {"relevance": f"Relevance for '{self.label}'", "total": "Uncertainty"}
        return views

    def _reasons(self) -> list[str]:
        """The few words that the answer rests on most."""
        ranked = sorted(self.words, key=lambda word: -word.support)
        strong = [word.text for word in ranked if word.support > max(0.05, ranked[0].support / 4)]
        return list(dict.fromkeys(strong))[:3]

    def _pieces(self, view: Quantity) -> list[Piece]:
        """Joined, they give back the text."""
        strengths = heatmap.strengths([getattr(word, view) for word in self.words], view)
        doubts = np.zeros(len(self.words))
        if view == "total":
            doubts = (self.path("total")[1:] * percent_of_maximum(len(self.by_class)) / 100).clip(0, 1)
        opacities = (1 - (1 - heatmap.FAINTEST) * doubts).tolist()
        spans = [
            (word.start, word.end, Piece(word.text, word, strength=strength, opacity=opacity))
            for word, strength, opacity in zip(self.words, strengths, opacities, strict=True)
        ]
        spans += [(start, end, Piece(self.text[start:end], unread=True)) for start, end in self.unread]
        found = []
        reached = 0
        for start, end, piece in sorted(spans, key=lambda span: span[0]):
            found += [Piece(self.text[reached:start]), piece]
            reached = end
        return [piece for piece in (*found, Piece(self.text[reached:])) if piece.text]

    def _repr_html_(self) -> str:
        from secondguess.pages import render  # Jinja is slow to import.

        return render("fragment.html", explanation=self, caption=heatmap.caption)
