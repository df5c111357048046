"""What `evaluate` found, for the terminal and as a page."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from secondguess.confidence.scored import Scored
from secondguess.evaluation.metrics import describe
from secondguess.pages import render
from secondguess.report.canvas import BLUE, GREY, canvas, data_uri
from secondguess.report.confidence_figures import reliability_figure
from secondguess.report.findings import mistake_tables
from secondguess.report.guarantee_text import classes_past_rate, percent
from secondguess.report.run_tables import METRICS
from secondguess.report.table import MISSING, Table, number, with_interval


def findings(summary: dict[str, Any]) -> list[str]:
    """In plain words. The promises that were asked for come first, or else any usual rate that is contradicted."""
    asked = "promises" in summary
    sentences = [
        _verdict(promise, outcome)
        for promise, outcome in _promises(summary).items()
        if outcome["verdict"] == "contradicted" or (asked and outcome["verdict"] != "not certified")
    ]
    certified = [(float(rate), outcome) for rate, outcome in summary["guarantee"].items() if outcome["accepted_rows"]]
    if certified and not asked:
        sentences += classes_past_rate(certified[-1][1]["worse_classes"], certified[-1][0])
    if "against" in summary:
        sentences.append(_against(summary))
    if summary.get("accuracy") is not None:
        low, high = map(percent, summary["accuracy_interval"])
        sentences.append(
            f"Accuracy: {percent(summary['accuracy'])} on {summary['labelled_rows']:,} labelled rows "
            f"(95% interval {low} to {high})."
        )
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


def _promises(summary: dict[str, Any]) -> dict[str, dict[str, Any]]:
    if "promises" in summary:
        return {outcome["promise"]: outcome for outcome in summary["promises"]}
    return {f"an error rate of {percent(float(rate))}": outcome for rate, outcome in summary["guarantee"].items()}


def _verdict(promise: str, outcome: dict[str, Any]) -> str:
    accepted = f"{percent(outcome['accepted'])} are accepted"
    if outcome["verdict"] == "untested":
        return f"At {promise}, {accepted}. No labelled row tests it."
    verb = "contradict" if outcome["verdict"] == "contradicted" else "are consistent with"
    return (
        f"These rows {verb} {promise}: {accepted}, and {percent(outcome['error'])} of the {outcome['checked_rows']:,} "
        "checked rows count against it."
    )


def _against(summary: dict[str, Any]) -> str:
    accuracy = summary["against"].get("accuracy")
    if not accuracy:
        return "The two runs cannot be compared: that takes a fair sample of labelled rows that neither was fitted on."
    verdict = "not clearly more or less accurate than"
    if accuracy["low"] > 0 or accuracy["high"] < 0:
        verdict = "more accurate than" if accuracy["low"] > 0 else "less accurate than"
    difference, low, high = (100 * accuracy[key] for key in ("difference", "low", "high"))
    return (
        f"On {summary['against_rows']:,} rows that are new to both, this run is {verdict} the old one: "
        f"{difference:+.1f} points (95% interval {low:+.1f} to {high:+.1f})."
    )


def _share(value: float | None) -> str:
    return MISSING if value is None else percent(value)


def _by_table(summary: dict[str, Any]) -> Table:
    rows = []
    for value, part in summary["by"].items():
        drift = MISSING if part["drift"]["p_value"] is None else "found" if part["drift"]["found"] else "none"
        shares = map(_share, (part.get("accuracy"), part["accepted"], part["error"]))
        rows.append(
            [value or "(empty)", f"{part['rows']:,}", *shares, part["verdict"], drift, f"{part['unknown_labels']:,}"]
        )
    header = ["value or week", "rows", "accuracy", "accepted", "wrong", "verdict", "drift", "unknown labels"]
    return Table(f"Each part, at {summary['by_promise']}", header, rows)


def tables(summary: dict[str, Any]) -> list[Table]:
    rows = [
        [promise, percent(outcome["accepted"]), _share(outcome["error"]), outcome["verdict"]]
        for promise, outcome in _promises(summary).items()
    ]
    found = [Table("The promises on these rows", ["promise", "accepted", "wrong", "verdict"], rows)]
    if "by" in summary:
        found.append(_by_table(summary))
    if compared := summary.get("against"):
        rows = [[describe(name).title, with_interval(list(ends.values()))] for name, ends in compared.items()]
        found.append(Table("This run minus the old one", ["metric", "difference"], rows))
    found += mistake_tables(summary.get("mistakes"))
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
    found = tables(summary)
    if scores := summary.get("confidence"):
        bins = {score: row["reliability"] for score, row in scores.items()}
        figures["How often answers of each confidence were right."] = reliability_figure({"": bins})
        names = [name for name in METRICS if name != "accuracy"]
        rows = [[score, *(number(values[name]) for name in names)] for score, values in scores.items()]
        found.append(Table("Confidence", ["score", *(METRICS[name] for name in names)], rows))
    return render(
        "evaluation.html",
        name=name,
        findings=findings(summary),
        notes=summary["notes"],
        figures={text: data_uri(figure) for text, figure in figures.items()},
        tables=found,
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
