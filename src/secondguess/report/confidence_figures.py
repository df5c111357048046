"""Reliability, the share accepted, risk against coverage, and feature importance."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from secondguess.evaluation.metrics import risk_coverage
from secondguess.evaluation.scores import confidence_scores
from secondguess.guarantee import outcomes
from secondguess.guarantee.certificate import Certificate
from secondguess.report.canvas import BLUE, GREY, ORANGE, canvas

COLOURS = {"baseline": ORANGE, "calibrated": BLUE}


def reliability_figure(panels: dict[str, dict[str, list[dict[str, float]]]]) -> Figure:
    """A column for each panel, which holds each score's bins: accuracy above, the bins' counts below."""
    grid = {"nrows": 2, "ncols": len(panels), "sharex": True, "squeeze": False, "height_ratios": [3, 1.2]}
    figure, axes = canvas(1.6 + 3.2 * len(panels), 4.8, **grid)
    for (title, scores), (top, bottom) in zip(panels.items(), axes.T, strict=True):
        top.plot([0, 1], [0, 1], color=GREY, linewidth=1, label="perfect")
        for side, (name, bins) in enumerate(scores.items()):
            table = pd.DataFrame(bins)
            top.plot(table["confidence"], table["accuracy"], "o--", color=COLOURS[name], markersize=4, label=name)
            half = (table["high"] - table["low"]) / 2
            bars = bottom.bar(table["low"] + side * half, table["rows"], half * 0.9, align="edge", color=COLOURS[name])
            bottom.bar_label(bars, fontsize=6.5, rotation=90, padding=2)
        top.set(ylabel="accuracy", xlim=(-0.02, 1.02), ylim=(-0.03, 1.03))
        top.set_title(title, parse_math=False)
        top.legend(frameon=False)
        bottom.set(xlabel="confidence", ylabel="rows", yscale="log")
        bottom.set_ylim(0.7, bottom.get_ylim()[1] * 30)
    return figure


def acceptance_figure(predictions: pd.DataFrame, certificate: Certificate | None) -> Figure:
    """The share that can be accepted at each error rate: estimated on held-out rows, and certified."""
    figure, axes = canvas()
    correct = predictions["correct"].to_numpy(dtype=float)
    rates = np.arange(1, 41) * np.clip(np.ceil(1.3 * (1 - correct.mean()) / 0.04), 2, 20) / 1000
    if certificate and certificate.size and not certificate.withheld:
        views = outcomes.estimates(certificate, rates.tolist())
        band = np.transpose([view["estimated_interval"] for view in views])
        axes.fill_between(rates, *band, color=GREY, alpha=0.15, linewidth=0, label="95% interval")
        estimated = [view["estimated_share"] for view in views]
    else:
        coverage, risk = risk_coverage(predictions["confidence"].to_numpy(), correct)
        estimated = [coverage[risk <= rate].max(initial=0) for rate in rates]
    axes.plot(rates, estimated, "--", color=GREY, label="estimated")
    if certificate:
        needed, shares = outcomes.acceptance_curve(certificate)
        axes.step(needed, shares, where="post", color=BLUE, linewidth=2, label="certified")
    axes.set(
        xlabel="errors allowed among the accepted", ylabel="share accepted", xlim=(0, rates[-1]), ylim=(-0.01, 1.02)
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure


def risk_figure(predictions: pd.DataFrame) -> Figure:
    figure, axes = canvas(4.8, 4.8)
    scores = confidence_scores(predictions)
    for name in COLOURS:
        axes.plot(*risk_coverage(*scores[name].rated()[:2]), color=COLOURS[name], label=name, drawstyle="steps-pre")
    axes.set(xlabel="share accepted, most confident first", ylabel="errors among the accepted", xlim=(0, 1))
    axes.set_ylim(0, max(0.02, 1.3 * max(1 - scores[name].correct.mean() for name in COLOURS)))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="upper left")
    return figure


def importance_figure(panels: dict[str, dict[str, float]], most: int = 13) -> Figure:
    figure, axes = canvas(1.4 + 3.4 * len(panels), 3.8, ncols=len(panels), squeeze=False)
    for (title, importance), panel in zip(panels.items(), axes[0], strict=True):
        _bars(panel, pd.Series(importance).nlargest(most)[::-1])
        panel.set_title(title, parse_math=False)
    return figure


def _bars(axes: Axes, shares: pd.Series) -> None:
    axes.barh(np.arange(len(shares)), shares, tick_label=shares.index, color=BLUE)
    axes.tick_params(axis="y", labelsize=9, length=0)
    axes.set_xlabel("share of importance")
