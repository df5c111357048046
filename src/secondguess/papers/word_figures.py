"""Figures 2 and 3 of the word-level paper."""

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from secondguess.classifiers.sampling import percent_of_maximum
from secondguess.explain.explanation import Explanation
from secondguess.explain.heatmap import View, caption
from secondguess.report.canvas import GREY, canvas


def scatter_figure(words: pd.DataFrame, quantity: str, classes: int) -> Figure:
    """Figure 2: a dot for each word type, the frequent ones on top."""
    figure, axes = canvas(5.2, 4)
    words = words.sort_values("count", kind="stable")
    change = words[quantity] * percent_of_maximum(classes)
    dots = axes.scatter(
        words["relevance"], change, s=3, c=words["count"], norm=LogNorm(1, 100), linewidths=0, rasterized=True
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
    for piece in explanation._pieces(view):
        box = {"facecolor": np.divide(piece.background(view, palette), 255), "linewidth": 0, "pad": 1.0}
        ink = np.divide(piece.ink(view, palette), 255)
        drawn = figure.text(x, y, piece.text, size=12, color=ink, bbox=box if piece.word else None, parse_math=False)
        x += drawn.get_window_extent(renderer).width / figure.bbox.width + 0.003
        if x > 0.85 and piece.text.endswith(" "):
            x, y = 0.02, y - 0.24
    figure.text(0.02, 0.08, caption(view, palette).capitalize() + ".", size=8, color=GREY)
    return figure
