"""What `evaluate` found, for the terminal and as a page."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from secondguess.confidence.scored import Scored
from secondguess.pages import render
from secondguess.report.canvas import BLUE, GREY, canvas, data_uri
from secondguess.report.confidence_figures import reliability_figure
from secondguess.report.guarantee_text import classes_past_rate, percent
from secondguess.report.run_tables import METRICS
from secondguess.report.table import MISSING, Table, number


def findings(summary: dict[str, Any]) -> list[str]:
    """In plain words, a broken promise first."""
    sentences = [
        f"These rows contradict the certified rate of {percent(float(rate))}: {percent(row['error'])} of the "
        f"{row['accepted_rows']:,} accepted are wrong."
        for rate, row in summary.get("guarantee", {}).items()
        if row["verdict"] == "contradicted"
    ]
    sentences += [
        f"These rows contradict {row['promise']}: {percent(row['error'])} count against it."
        for row in summary.get("promises", [])
        if row["verdict"] == "contradicted"
    ]
    if certified := [(float(rate), row) for rate, row in summary.get("guarantee", {}).items() if row["accepted_rows"]]:
        sentences += classes_past_rate(certified[-1][1]["worse_classes"], certified[-1][0])
    if summary.get("accuracy") is not None:
        sentences.append(f"Accuracy: {percent(summary['accuracy'])} on {summary['labelled_rows']:,} labelled rows.")
    if summary["estimated_accuracy"] is not None:
        low, high = map(percent, summary["estimated_accuracy_interval"])
        sentences.append(
            f"Estimated accuracy of {summary['rows']:,} rows, without their labels: "
            f"{percent(summary['estimated_accuracy'])} (95% interval {low} to {high})."
        )
    p_value = summary["drift"]["p_value"]
    if p_value is not None:
        shown = f"p = {p_value:.3f}" if p_value >= 0.001 else "p < 0.001"
        sentences.append(f"Drift: {'found' if summary['drift']['found'] else 'none found'} ({shown}).")
    return sentences


def tables(summary: dict[str, Any]) -> list[Table]:
    found = []
    verdicts = {f"an error rate of {percent(float(rate))}": row for rate, row in summary.get("guarantee", {}).items()}
    if verdicts := {row["promise"]: row for row in summary.get("promises", [])} or verdicts:
        rows = [
            [
                promise,
                *((MISSING,) * 2 if row["error"] is None else (percent(row["accepted"]), percent(row["error"]))),
                row["verdict"],
            ]
            for promise, row in verdicts.items()
        ]
        found.append(Table("The promises on these rows", ["promise", "accepted", "wrong", "verdict"], rows))
    if scores := summary.get("confidence"):
        names = [name for name in METRICS if name != "accuracy"]
        rows = [[score, *(number(values[name]) for name in names)] for score, values in scores.items()]
        found.append(Table("Confidence", ["score", *(METRICS[name] for name in names)], rows))
    if strangest := summary["strangest"]:
        rows = [
            [" ".join(row["text"].split())[:80], str(row["line"]), number(row["novelty"]), number(row["confidence"])]
            for row in strangest
        ]
        found.append(Table("The strangest texts", ["text", "line", "novelty", "confidence"], rows))
    return found


def page(name: str, summary: dict[str, Any], reference: Scored, new: Scored) -> str:
    figures = {}
    for signal in ("confidence", "novelty"):
        sides = [rows.columns[signal] for rows in (reference, new)]
        if all(len(side) and not np.isnan(side).any() for side in sides):
            figures[f"The {signal} of these texts, and of the run's held-out ones."] = _histograms(signal, *sides)
    if bins := {score: row["reliability"] for score, row in summary.get("confidence", {}).items()}:
        figures["How often answers of each confidence were right."] = reliability_figure({"": bins})
    return render(
        "evaluation.html",
        name=name,
        findings=findings(summary),
        notes=summary["notes"],
        figures={text: data_uri(figure) for text, figure in figures.items()},
        tables=tables(summary),
    )


def _histograms(signal: str, held_out: np.ndarray, new: np.ndarray) -> Figure:
    figure, axes = canvas()
    edges = np.histogram_bin_edges(np.concatenate([held_out, new, [0, 1]]), 20)
    old_shares, new_shares = (100 * np.histogram(side, edges)[0] / len(side) for side in (held_out, new))
    axes.stairs(old_shares, edges, fill=True, color=GREY, alpha=0.35, label="held out")
    axes.stairs(new_shares, edges, color=BLUE, linewidth=2, label="this file")
    axes.set(xlabel=signal, ylabel="% of rows")
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure
