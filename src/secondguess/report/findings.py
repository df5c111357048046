"""A run's results for the person who decides what to act on: plain sentences, and tables of its mistakes."""

import numpy as np
import pandas as pd

from secondguess.confidence.guarantee import Guarantee
from secondguess.data.copies import text_hashes
from secondguess.report.guarantee_text import percent
from secondguess.report.table import MISSING, Table
from secondguess.risk.bounds import lower_bound, upper_bound
from secondguess.store.runs import Run

MOST_ROWS = 12  # of a table


def accuracy(run: Run) -> str:
    """The copies of a text fare alike, so the interval is Clopper and Pearson's at the effective sample size."""
    metrics, copies = run.metrics, np.unique(text_hashes(run.predictions["text"]), return_counts=True)[1]
    size = copies.sum() ** 2 / (copies**2).sum()
    low, high = (percent(float(end(metrics["accuracy"] * size, size, 0.975))) for end in (lower_bound, upper_bound))
    sentence = (
        f"It is right on {percent(metrics['accuracy'])} of {copies.sum():,} test rows (95% interval {low} to {high})."
    )
    if "majority_accuracy" not in metrics:
        return sentence
    return f"{sentence} Always guessing the commonest class would be right on {percent(metrics['majority_accuracy'])}."


def dominant_text(rows: pd.DataFrame) -> list[str]:
    """A warning if one text or template decides the accuracy, or makes many of the errors."""
    rows = rows.assign(hash=text_hashes(rows["text"]))
    once = rows.groupby("hash")["correct"].mean().mean()
    for some, name, least, share in ((rows, "rows", 10, 0.05), (rows[~rows["correct"]], "errors", 5, 0.2)):
        counts = some["hash"].value_counts()
        if len(counts) and counts.iloc[0] >= max(least, share * len(some)):
            text = " ".join(some["text"][some["hash"] == counts.index[0]].iloc[0].split())[:80]
            return [
                f'One text or template, "{text}", makes {counts.iloc[0]:,} of the {len(some):,} test {name}, and so '
                f"sways these figures. Counting each text once, the accuracy is {percent(once)}."
            ]
    return []


def audit(run: Run) -> list[str]:
    """Whether our confidence finds the model's errors better than its own does."""
    if not (found := run.metrics.get("audit")):
        return []
    own, gain = run.metrics["confidence"]["baseline"].get("auroc"), found["auroc_gain"]
    if own is None or gain is None:
        return ["The test rows hold too few errors to tell whether our confidence finds them."]
    theirs = (
        f"the model's own confidence has {own:.3f}" if found["given"] else "its bare answers, like chance, have 0.5"
    )
    if gain[1] > 0:
        verdict = "Ours is better."
    elif gain[2] < 0:
        verdict = "Ours is worse."
    else:
        verdict = "Ours adds nothing that these rows can show."
    if gain[1] <= 0 and found["given"]:
        verdict += " To certify the model's own confidence instead, add calibrator=softmax."
    if run.config["calibrator"]["_target_"].endswith(".Softmax"):
        return [f"This run certifies the model's own confidence, which tells its errors with AUROC {own:.3f}."]
    return [
        f"On {run.metrics['confidence']['baseline']['rows']:,} rows, our confidence tells the model's errors from its "
        f"right answers with AUROC {own + gain[0]:.3f}; {theirs} "
        f"(difference {gain[0]:+.3f}, 95% interval {gain[1]:+.3f} to {gain[2]:+.3f}). {verdict}",
        f"Its answers are never changed. Our suggestions are right on {percent(found['suggestion_accuracy'])}.",
    ]


def unproven_table(guarantee: dict | None) -> Table | None:
    missed = [rate for rate in (guarantee or {}).get("rates", []) if "estimated_share" in rate]
    rows = [
        [
            percent(rate["max_error"]),
            "{:.0%} ({:.0%} to {:.0%})".format(rate["estimated_share"], *rate["estimated_interval"]),
            "unlikely to help" if rate["more_rows"] is None else f"about {rate['more_rows']:,}",
        ]
        for rate in reversed(missed)
    ]
    header = ["errors allowed", "estimated share to accept", "more labelled rows to prove it"]
    return Table("What these rows cannot prove yet", header, rows) if rows else None


def class_table(rows: pd.DataFrame, guarantee: Guarantee | None, rate: float | None) -> Table:
    """By true class. With a certified `rate`, the classes with the most accepted errors come first."""
    accepted = np.ones(len(rows), dtype=bool)
    if guarantee and rate:
        accepted = guarantee.accept(rows["text"].tolist(), rows["confidence"], rate, eligible=rows["eligible"])
    counts = pd.DataFrame({"rows": 1, "right": rows["correct"], "kept": accepted, "wrong": accepted & ~rows["correct"]})
    counts = counts.groupby(rows["label"]).sum()
    counts = counts.iloc[np.lexsort((counts["right"] - counts["rows"], -counts["wrong"]))]
    cells = [
        [
            str(label),
            f"{total:,}",
            percent(right / total),
            percent(kept / total),
            f"{wrong:,} ({percent(wrong / kept)})" if kept else MISSING,
        ]
        for label, total, right, kept, wrong in counts.itertuples()
    ][:MOST_ROWS]
    notes = [f"The {MOST_ROWS} of {len(counts):,} classes with the most errors."] * (len(counts) > MOST_ROWS)
    if not rate:
        return Table("Errors by class", ["true class", "rows", "accuracy"], [row[:3] for row in cells], notes)
    notes.append("The certified rate is for all classes together. One class's can be much higher.")
    header = ["true class", "rows", "accuracy", "accepted", "accepted, but wrong"]
    return Table(f"Accepted errors by class, at {percent(rate)}", header, cells, notes)


def confusion_table(rows: pd.DataFrame) -> Table | None:
    wrong = rows[~rows["correct"]]
    pairs = wrong.groupby(["label", "prediction"]).size().nlargest(MOST_ROWS)
    cells = [
        [label, answer[:60] or "(no answer)", f"{count:,}", percent(count / len(wrong))]
        for (label, answer), count in pairs[pairs > 1].items()
    ]
    return (
        Table("The commonest confusions", ["true class", "taken for", "rows", "of all errors"], cells)
        if cells
        else None
    )
