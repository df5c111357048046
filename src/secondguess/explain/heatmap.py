"""Figure 3's colours, laid on the user's own text."""

from typing import Literal, NamedTuple

from secondguess.explain.support import Word

Colour = tuple[int, int, int]
Quantity = Literal["support", "relevance", "total"]

# For each view, the colours of the most negative and the most positive value.
_RED_GREEN = ((245, 90, 80), (70, 190, 95))
_PURPLE_YELLOW = ((175, 130, 220), (240, 200, 40))
PALETTES: dict[str, dict[str, tuple[Colour, Colour]]] = {
    "paper": {"support": _RED_GREEN, "relevance": _RED_GREEN, "total": ((90, 160, 240), (255, 160, 40))},
    "colorblind": {"support": _PURPLE_YELLOW, "relevance": _PURPLE_YELLOW, "total": ((86, 180, 233), (230, 159, 0))},
}
FULL_COLOUR = {"support": 1.0, "relevance": 1.0, "total": 0.1}  # No smaller value gets it, so a tiny one looks tiny.
FAINTEST = 0.45  # the font's opacity at the greatest uncertainty
TWO_KINDS = (  # as experiment=ablation_decomposition finds
    "Epistemic uncertainty is how far the dropout passes disagree, and aleatoric is the doubt within each. "
    "They do not tell a lack of training from noise in the data, so go by their total."
)


class Piece(NamedTuple):
    """A word, or what stands between words."""

    text: str
    word: Word | None = None
    unread: bool = False
    strength: float = 0.0  # from -1 to 1
    opacity: float = 1.0

    def background(self, view: Quantity, palette: str) -> Colour:
        negative, positive = PALETTES[palette][view]
        return blend(positive if self.strength > 0 else negative, (255, 255, 255), abs(self.strength))

    def ink(self, view: Quantity, palette: str) -> Colour:
        return blend((0, 0, 0), self.background(view, palette), self.opacity)


def caption(view: Quantity, palette: str) -> str:
    good, bad = ("green", "red") if palette == "paper" else ("yellow", "purple")
    return {
        "support": f"{good} speaks for the answer, {bad} for the runner-up",
        "relevance": f"{good} speaks for the class, {bad} against",
        "total": "orange adds doubt, blue removes it; the font fades while the model is unsure",
    }[view]


def strengths(values: list[float], view: Quantity) -> list[float]:
    """The papers' first word also carries the step away from the empty text, so it does not set their scale."""
    scale = max([FULL_COLOUR[view], *map(abs, values if view == "support" else values[1:])])
    return [max(-1.0, min(1.0, value / scale)) for value in values]


def blend(top: Colour, bottom: Colour, share: float) -> Colour:
    red, green, blue = (round(share * a + (1 - share) * b) for a, b in zip(top, bottom, strict=True))
    return red, green, blue
