"""The page of `explain --html`."""

import numpy as np
from matplotlib.figure import Figure

from secondguess.classifiers.sampling import percent_of_maximum
from secondguess.explain.explanation import Explanation
from secondguess.explain.heatmap import TWO_KINDS, caption
from secondguess.pages import render
from secondguess.report.canvas import BLUE, GREEN, GREY, ORANGE, canvas, data_uri


def explanation_page(explanation: Explanation, palette: str = "paper") -> str:
    curves = [data_uri(figure) for figure in reading_figures(explanation)] if explanation.final else []
    return render(
        "explanation.html",
        explanation=explanation,
        curves=curves,
        palette=palette,
        caption=caption,
        two_kinds=TWO_KINDS,
    )


def reading_figures(explanation: Explanation, boundary: int | None = None) -> tuple[Figure, Figure]:
    """Figures 1a and 1b: the posterior and the uncertainties, as the text is read."""
    first, posterior = canvas()
    mean, spread = np.array(explanation.posterior), np.array(explanation.spread)
    band = (mean - spread).clip(0, 1), (mean + spread).clip(0, 1)
    posterior.plot(mean, color=BLUE, label="mean of the passes")
    posterior.fill_between(np.arange(len(mean)), *band, color=BLUE, alpha=0.2, linewidth=0, label="± 1 s.d.")
    posterior.set_ylabel(f"probability of '{explanation.label[:24]}'", parse_math=False)
    posterior.set_ylim(-0.02, 1.02)

    second, doubt = canvas()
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
