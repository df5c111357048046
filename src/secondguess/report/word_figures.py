"""Figures 1 to 3 of the word-level paper."""

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from secondguess.classifiers.variance import percent_of_maximum
from secondguess.explain.explanation import Explanation
from secondguess.explain.heatmap import View, caption, pieces
from secondguess.report.canvas import BLUE, GREEN, GREY, ORANGE, canvas


def reading_figures(explanation: Explanation, boundary: int | None = None) -> tuple[Figure, Figure]:
    """Figures 1a and 1b: the posterior and the uncertainties, as the text is read."""
    (first, posterior), (second, doubt) = canvas(), canvas()
    mean, spread = np.array(explanation.posterior), np.array(explanation.spread)
    band = (mean - spread).clip(0, 1), (mean + spread).clip(0, 1)
    posterior.plot(mean, color=BLUE, label="mean of the passes")
    posterior.fill_between(np.arange(len(mean)), *band, color=BLUE, alpha=0.2, linewidth=0, label="± 1 s.d.")
    posterior.set_ylabel(f"probability of '{explanation.label[:24]}'", parse_math=False)
    posterior.set_ylim(-0.02, 1.02)
    scale = percent_of_maximum(len(explanation.by_class))
    for name, colour in (("total", BLUE), ("aleatoric", ORANGE), ("epistemic", GREEN)):
        doubt.plot(explanation.path(name) * scale, color=colour, linewidth=1.2, label=name)
    doubt.set(ylabel="uncertainty (% of maximum)", ylim=(-2, 102))
    for axes in (posterior, doubt):
        if boundary is not None:
            axes.axvline(boundary, color=GREY, linestyle="--", linewidth=1)
        axes.set_xlabel("words read")
        axes.locator_params(axis="x", integer=True)
        axes.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return first, second


def scatter_figure(words: pd.DataFrame, quantity: str, classes: int) -> Figure:
    """Figure 2: a dot for each word type, the frequent ones on top."""
    figure, axes = canvas(5.2, 4)
    words = words.sort_values("count", kind="stable")
    change = words[quantity] * percent_of_maximum(classes)
    dots = axes.scatter(
        words["relevance"], change, 3, words["count"], norm=LogNorm(1, 100), linewidths=0, rasterized=True
    )
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.axvline(0, color=GREY, linewidth=0.5)
    axes.set(xlabel="mean relevance", ylabel=f"mean change in {quantity} uncertainty\n(% of maximum)")
    figure.colorbar(dots, label="occurrences", extend="max")
    return figure


def text_figure(explanation: Explanation, view: View, palette: str) -> Figure:
    """Figure 3: the text on its colours. A line breaks only at a space."""
    figure = Figure(figsize=(7.5, 1.3), dpi=200)
    renderer = FigureCanvasAgg(figure).get_renderer()
    x, y = 0.02, 0.78
    for piece in pieces(explanation, view):
        box = {"facecolor": np.divide(piece.background(view, palette), 255), "linewidth": 0, "pad": 1.0}
        ink = np.divide(piece.ink(view, palette), 255)
        drawn = figure.text(x, y, piece.text, size=12, color=ink, bbox=box if piece.word else None, parse_math=False)
        x += drawn.get_window_extent(renderer).width / figure.bbox.width + 0.003
        if x > 0.85 and piece.text.endswith(" "):
            x, y = 0.02, y - 0.24
    figure.text(0.02, 0.08, caption(view, palette).capitalize() + ".", size=8, color=GREY)
    return figure
