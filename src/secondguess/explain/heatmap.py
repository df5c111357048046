"""Figure 3's colours, laid on the user's own text."""

from typing import Literal, NamedTuple

import numpy as np

from secondguess.classifiers.variance import percent_of_maximum
from secondguess.explain.explanation import Explanation, Word

Colour = tuple[int, int, int]
View = Literal["relevance", "total"]

# For each view, the colours of the most negative and the most positive value.
PALETTES: dict[str, dict[str, tuple[Colour, Colour]]] = {
    "paper": {"relevance": ((245, 90, 80), (70, 190, 95)), "total": ((90, 160, 240), (255, 160, 40))},
    "colorblind": {"relevance": ((175, 130, 220), (240, 200, 40)), "total": ((86, 180, 233), (230, 159, 0))},
}
CAPTIONS = {
    "paper": {"relevance": "green speaks for the class, red against"},
    "colorblind": {"relevance": "yellow speaks for the class, purple against"},
}
FAINTEST = 0.45  # the font's opacity at the greatest uncertainty


class Piece(NamedTuple):
    """A word, or what stands between words."""

    text: str
    word: Word | None = None
    unread: bool = False
    strength: float = 0.0  # from -1 to 1, relative to the text's largest value
    opacity: float = 1.0

    def background(self, view: View, palette: str) -> Colour:
        return blend(PALETTES[palette][view][self.strength > 0], (255, 255, 255), abs(self.strength))

    def ink(self, view: View, palette: str) -> Colour:
        return blend((0, 0, 0), self.background(view, palette), self.opacity)


def caption(view: View, palette: str) -> str:
    return CAPTIONS[palette].get(view, "orange adds doubt, blue removes it; the font fades while the model is unsure")


def blend(top: Colour, bottom: Colour, share: float) -> Colour:
    red, green, blue = (round(share * a + (1 - share) * b) for a, b in zip(top, bottom, strict=True))
    return red, green, blue


def pieces(explanation: Explanation, view: View) -> list[Piece]:
    """Joined, they give back the text."""
    values = np.array([getattr(word, view) for word in explanation.words])
    strengths = values / (np.abs(values).max(initial=0) or 1)
    doubts = explanation.path("total")[1:] * percent_of_maximum(len(explanation.by_class)) / 100
    opacities = 1 - (1 - FAINTEST) * doubts.clip(0, 1) * (view == "total")
    spans = [
        (word.start, word.end, Piece(word.text, word, strength=float(strength), opacity=float(opacity)))
        for word, strength, opacity in zip(explanation.words, strengths, opacities, strict=True)
    ]
    spans += [(start, end, Piece(explanation.text[start:end], unread=True)) for start, end in explanation.unread]
    found, reached = [], 0
    for start, end, piece in sorted(spans, key=lambda span: span[0]):
        found += [Piece(explanation.text[reached:start]), piece]
        reached = end
    return [piece for piece in (*found, Piece(explanation.text[reached:])) if piece.text]
