"""Accuracy, calibration and the certified rates' real errors, on the test split and under each of `shifts`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.stats import binomtest

from secondguess.report.canvas import BLUE, GREEN, GREY, ORANGE, canvas
from secondguess.report.collection import DIGITS, SEEDS, Group, mean_and_spread, recipe_digest, varied
from secondguess.report.measuring import TITLES
from secondguess.report.table import MISSING, Table, numeric
from secondguess.store.runs import Run

UNSHIFTED = "none"
METRICS = ("accuracy", "ece", "brier", "aurc")
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7")

Sections = list[dict[str, Any]]  # for each seed, the part of metrics.json that is about one shift


def shift_table(runs: Sequence[Run]) -> Table | None:
    """A row for each recipe and shift. None if no run has shifts."""
    keys, cases, notes = _cases(runs)
    if not cases:
        return None
    rates, rows = _rates(cases), []
    for label, sections in cases.items():
        row = [*label, *(mean_and_spread(_values(sections, name), DIGITS.get(name, 3)) for name in METRICS)]
        for rate in rates:
            share, accepted, errors = _outcome(sections, rate)
            row.append(MISSING if share is None else numeric(f"{share:.1%}", value=share))
            if not accepted:
                row.append(MISSING)
                continue
            # The seeds are tested on the same rows, so the test has the counts of one seed.
            test = binomtest(round(errors), max(round(accepted), 1), rate, alternative="greater")
            row.append(numeric(f"{errors / accepted:.1%}", test.pvalue < 0.05, value=errors / accepted))
        rows.append(row)
    header = [*keys, "shift", *(TITLES[name] for name in METRICS)]
    header += [f"{part} at {100 * rate:g}%" for rate in rates for part in ("accepted", "error")]
    notes.append("The calibrator is fitted on unshifted rows. Lower is better for ECE, Brier and AURC.")
    if rates:
        notes.append(
            "Each rate was certified on unshifted rows, and promises nothing under a shift. The error is that among "
            "the accepted rows, and is bold where a one-sided binomial test at 5% puts it above the rate."
        )
    if any(len(sections) > 1 for sections in cases.values()):
        notes.append(SEEDS + " The shares accepted and their errors pool the seeds." * bool(rates))
    return Table("The test split under each shift", header, rows, notes)


def shift_figure(runs: Sequence[Run]) -> Figure | None:
    """The table's means as bars, with a dashed line at each certified rate. None if no run has shifts."""
    if not (cases := _cases(runs)[1]):
        return None
    rates, positions = _rates(cases), np.arange(len(cases))
    height = 1.3 + len(cases) * max(0.35, 0.17 * len(rates))
    figure, axes = canvas(10 if rates else 7, height, ncols=3 if rates else 2, sharey=True)
    for name, panel in zip(("accuracy", "ece"), axes, strict=False):
        means = [np.array(_values(sections, name), dtype=float).mean() for sections in cases.values()]
        panel.bar_label(panel.barh(positions, means, 0.6, color=GREY), fmt="%.3f", padding=3, fontsize=8)
        panel.set(xlabel=TITLES[name], xmargin=0.2)
    for index, rate in enumerate(rates):
        outcomes = (_outcome(sections, rate) for sections in cases.values())
        errors = [wrong / accepted if accepted else np.nan for _, accepted, wrong in outcomes]
        width, colour = 0.8 / len(rates), COLOURS[index % len(COLOURS)]
        axes[2].barh(
            positions - 0.4 + (index + 0.5) * width, errors, width, color=colour, alpha=0.6, label=f"{100 * rate:g}%"
        )
        axes[2].axvline(rate, color=colour, linestyle="--", linewidth=1)
    if rates:
        axes[2].set_xlabel("errors among the accepted")
        axes[2].xaxis.set_major_formatter(PercentFormatter(1))
        axes[2].legend(title="certified", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    axes[0].set_yticks(positions, [", ".join(label) for label in cases], parse_math=False)
    axes[0].set_ylabel("shift")
    axes[0].invert_yaxis()
    return figure


def _cases(runs: Sequence[Run]) -> tuple[list[str], dict[tuple[str, ...], Sections], list[str]]:
    """The columns that name a recipe, the metrics of each recipe and shift, and notes on the names."""
    recipes: dict[tuple[str, ...], Group] = {}
    for run in runs:
        if run.metrics.get("shifts"):
            data = run.manifest["data"]["checksums"].values()
            recipes.setdefault((recipe_digest(run), *data), Group()).runs.append(run)
    groups = list(recipes.values())
    keys, labels, notes = varied(groups) if len(groups) > 1 else ([], [[] for _ in groups], [])
    cases: dict[tuple[str, ...], Sections] = {}
    for label, group in zip(labels, groups, strict=True):
        for run in group.runs:
            for shift, section in ({UNSHIFTED: run.metrics} | run.metrics["shifts"]).items():
                cases.setdefault((*label, shift), []).append(section)
    return keys, cases, notes


def _values(sections: Sections, name: str) -> list[float | None]:
    return [(one if name == "accuracy" else one["confidence"]["calibrated"]).get(name) for one in sections]


def _certified(sections: Sections) -> list[dict[str, Any]]:
    rates = (rate for section in sections for rate in section.get("guarantee", {}).get("rates", ()))
    return [rate for rate in rates if rate["threshold"] is not None]


def _rates(cases: dict[tuple[str, ...], Sections]) -> list[float]:
    return sorted({one["max_error"] for sections in cases.values() for one in _certified(sections)})


def _outcome(sections: Sections, rate: float) -> tuple[float | None, float, float]:
    """The share accepted, the rows accepted and their errors, as means over the seeds.

    A seed that did not certify the rate accepts nothing. The share is None if no seed certified it.
    """
    found = [one for one in _certified(sections) if one["max_error"] == rate]
    share, accepted, errors = (
        sum(one[key] for one in found) / len(sections) for key in ("test_share", "test_accepted", "test_errors")
    )
    return share if found else None, accepted, errors
