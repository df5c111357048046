"""A run's results for the person who decides what to act on: plain sentences, and tables of its mistakes."""

from typing import Any

import numpy as np
import pandas as pd

from secondguess.confidence.scored import Scored
from secondguess.data.copies import clusters, hashes_in
from secondguess.guarantee.bounds import lower_bound, upper_bound
from secondguess.guarantee.certificate import Certificate
from secondguess.report.guarantee_text import contradictions, more_rows, percent
from secondguess.report.table import MISSING, Table, with_interval
from secondguess.store.runs import Run

MOST_ROWS = 12  # of a table
PERIODS = 6


def doubts(run: Run) -> list[str]:
    """What speaks against a run's figures. It goes before anything else."""
    return [*contradictions(run.metrics.get("guarantee")), *dominant_text(run.predictions)]


def accuracy(run: Run) -> str:
    """A group's rows fare alike, so the interval is Clopper and Pearson's at the effective sample size."""
    metrics = run.metrics
    copies = np.bincount(clusters(run.predictions))
    size = copies.sum() ** 2 / (copies**2).sum()
    low, high = (percent(float(end(metrics["accuracy"] * size, size, 0.975))) for end in (lower_bound, upper_bound))
    rows = f"{copies.sum():,} test rows"
    if run.test_name != run.dataset_name:
        rows += f" of {run.test_name}"
    sentence = f"It is right on {percent(metrics['accuracy'])} of {rows} (95% interval {low} to {high})."
    if "majority_accuracy" not in metrics:
        return sentence
    return f"{sentence} Always guessing the commonest class would be right on {percent(metrics['majority_accuracy'])}."


def dominant_text(rows: pd.DataFrame) -> list[str]:
    """A warning if one text or template decides the accuracy, or makes many of the errors."""
    rows = rows.assign(hash=hashes_in(rows))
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
    found = run.metrics.get("audit")
    if not found or "auroc_gain" not in found:
        return []
    own = run.metrics["confidence"]["baseline"].get("auroc")
    gain = found["auroc_gain"]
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
    if run.config["calibrator"]["_target_"].endswith(".Softmax"):
        return [f"This run certifies the model's own confidence, which tells its errors with AUROC {own:.3f}."]
    return [
        f"On {run.metrics['confidence']['baseline']['rows']:,} rows, our confidence tells the model's errors from its "
        f"right answers with AUROC {own + gain[0]:.3f}; {theirs} "
        f"(difference {gain[0]:+.3f}, 95% interval {gain[1]:+.3f} to {gain[2]:+.3f}). {verdict}",
        f"Its answers are never changed. Our suggestions are right on {percent(found['suggestion_accuracy'])}.",
    ]


def unproven_table(guarantee: dict | None) -> Table | None:
    rates = guarantee["rates"] if guarantee and not guarantee["withheld"] else []
    missed = [rate for rate in rates if "estimated_share" in rate]
    rows = [
        [
            percent(rate["max_error"]),
            "{:.0%} ({:.0%} to {:.0%})".format(rate["estimated_share"], *rate["estimated_interval"]),
            more_rows(rate),
        ]
        for rate in reversed(missed)
    ]
    header = ["errors allowed", "estimated share to accept", "more labelled rows to prove it"]
    return Table("What these rows cannot prove yet", header, rows) if rows else None


def _answers(rows: pd.DataFrame) -> pd.Series:
    return rows.get("answer", rows["prediction"])


def accepted_rows(rows: pd.DataFrame, certificate: Certificate | None, rate: float | None) -> np.ndarray:
    """Without a certified `rate`, all of them."""
    if not (certificate and rate):
        return np.ones(len(rows), dtype=bool)
    scored = Scored.of(hashes_in(rows), **{name: rows[name] for name in ("confidence", "eligible", "baseline")})
    return certificate.at(rate).accepts(scored)


def class_table(rows: pd.DataFrame, accepted: np.ndarray, rate: float | None, labels: list[str]) -> Table:
    """Precision and recall. The classes with the highest shares of accepted errors come first."""
    answers = rows["label"].where(rows["correct"], _answers(rows))
    wrong = accepted & ~rows["correct"]
    flags = pd.DataFrame({"rows": 1, "right": rows["correct"], "kept": accepted, "wrong": wrong})
    true = flags.groupby(rows["label"]).sum()
    said = flags.groupby(answers).sum().reindex(true.index.union(sorted(set(labels) & set(answers))), fill_value=0)
    true = true.reindex(said.index, fill_value=0)
    # Five rows are added, so that a tiny class does not come first for a single error.
    worst = np.maximum(true["wrong"] / (true["rows"] + 5), said["wrong"] / (said["kept"] + 5))

    def share(part: int, whole: int) -> str:
        return f"{percent(part / whole)} of {whole:,}" if whole else MISSING

    cells = []
    for name in worst.sort_values(ascending=False, kind="stable").index[:MOST_ROWS]:
        (total, right, _, missed), (given, _, kept, false) = true.loc[name], said.loc[name]
        row = [
            str(name),
            share(right, given),
            share(right, total),
            share(kept - false, kept),
            share(total - missed, total),
        ]
        cells.append(row if rate else row[:3])
    header = ["class", "precision", "recall"]
    notes = ["Precision is the share of a class's answers that are right; recall, of its rows that get its answer."]
    if rate:
        header += [f"precision when accepted at {percent(rate)}", f"recall at {percent(rate)}, counting reviewed rows"]
        notes.append("The certified rate is for all classes together. --precision and --recall make promises by class.")
    if len(worst) > MOST_ROWS:
        notes.append(f"The {MOST_ROWS} worst of {len(worst):,} classes.")
    return Table("Precision and recall by class", header, cells, notes)


def period_table(rows: pd.DataFrame, accepted: np.ndarray, rate: float | None) -> Table | None:
    """The test rows by time, in parts of about equal size."""
    if "time" not in rows or rows["time"].nunique() < 2:
        return None
    rows = rows.assign(accepted=accepted).dropna(subset="time")
    parts = min(PERIODS, max(2, len(rows) // 30))
    form = "{:.12g}"
    if pd.api.types.is_datetime64_any_dtype(rows["time"]):
        form = "{:%Y-%m-%d}" if np.ptp(rows["time"]) > pd.Timedelta(days=parts) else "{:%Y-%m-%d %H:%M}"
    cells = []
    for _, part in rows.groupby((rows["time"].rank(method="min") - 1) * parts // len(rows)):
        period = " to ".join(dict.fromkeys(map(form.format, (part["time"].min(), part["time"].max()))))
        kept = part["correct"][part["accepted"]]
        row = [period, f"{len(part):,}", percent(part["correct"].mean()), percent(len(kept) / len(part))]
        cells.append([*row, percent(1 - kept.mean()) if len(kept) else MISSING] if rate else row[:3])
    accepting = [f"accepted at {percent(rate)}", "wrong among them"] if rate else []
    return Table("Accuracy by period", ["period", "test rows", "accuracy", *accepting], cells)


def mistake_tables(found: dict[str, Any] | None) -> list[Table]:
    """From `evaluation.mistakes`."""
    if not found:
        return []
    confusions = [
        [
            case["label"],
            case["answer"] or "(no answer)",
            f"{case['rows']:,}",
            percent(case["rows"] / found["errors"]),
            " | ".join(" ".join(text.split())[:60] for text in case["examples"]),
        ]
        for case in found["confusions"]
    ]
    words = [[case["word"], f"{case['texts']:,}", percent(case["errors"] / case["texts"])] for case in found["words"]]
    tables = [
        Table(
            f"The commonest confusions in {found['rows']:,} rows that the model has not seen",
            ["true class", "taken for", "rows", "of all errors", "examples"],
            confusions,
        ),
        Table(
            "Words that mark its errors",
            ["word", "texts", "wrong"],
            words,
            [f"Of all these rows, {percent(found['errors'] / found['rows'])} are wrong."],
        ),
    ]
    return [table for table in tables if table.rows]


def model_table(run: Run) -> Table | None:
    """The models of an audit, if it had several."""
    models = run.metrics.get("audit", {}).get("models")
    if not models:
        return None
    rows = [
        [
            name,
            "{} ({} to {})".format(*map(percent, (found["accuracy"], *found["accuracy_interval"]))),
            with_interval([found["difference"], found["low"], found["high"]], digits=1, scale=100),
        ]
        for name, found in models.items()
    ]
    return Table("The models on all labelled rows", ["model", "accuracy", "points from the best"], rows)
