"""One run's results as tables and sentences, for both the terminal and the report."""

import pandas as pd

from secondguess.confidence.standard import STANDARD
from secondguess.report.table import Table, number
from secondguess.store.runs import Run

METRICS = {
    "accuracy": "accuracy",
    "pearson": "Pearson",
    "pas": "PAS",
    "soft_f1": "soft F1",
    "ece": "ECE",
    "brier": "Brier",
    "auroc": "AUROC",
    "aurc": "AURC",
    "coverage_at_1pct": "oracle 1%",
}


def confidence_table(run: Run, standard: bool = True) -> Table:
    alone = {f"{name} alone": values for name, values in run.metrics.get("alone", {}).items()}
    scores, rows = run.metrics["confidence"] | alone, len(run.predictions)
    scores = {name: values for name, values in scores.items() if name != "ensemble" or not alone}
    scores = scores if standard else {name: values for name, values in scores.items() if name not in STANDARD}
    shown = [name for name in METRICS if name in scores["calibrated"]]
    notes = {
        f"{METRICS[metric]} of {score} is undefined: {reason}.": None
        for score, values in scores.items()
        for metric, reason in values.get("undefined", {}).items()
        if score not in STANDARD and metric in METRICS
    } | {
        f"{score} is measured on {one['rows']:,} of the rows.": None
        for score, one in scores.items()
        if one["rows"] < rows
    }
    return Table(
        f"Confidence on {rows:,} test rows of {run.dataset_name}",
        ["score", *(METRICS[name] for name in shown)],
        [[score, *(number(values[name]) for name in shown)] for score, values in scores.items()],
        list(notes),
    )


def percent(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def answers(run: Run) -> list[str]:
    """Which predictions can be acted on, in plain words."""
    guarantee = run.metrics.get("guarantee")
    if guarantee is None:
        return ["No error rate is certified, because no rows were set aside for that. Add dataset.certify=0.5."]
    sentences = [
        f"At most {percent(rate['max_error'])} errors: accept {percent(rate['certified_share'])} of the predictions, "
        f"those with a confidence of {rate['threshold']:.4f} or more. On the test split that accepted "
        f"{percent(rate['test_share'])}, with {rate['test_errors']:,} wrong among {rate['test_accepted']:,} "
        f"({percent(rate['test_errors'] / max(1, rate['test_accepted']))})."
        if rate["threshold"] is not None
        else f"At most {percent(rate['max_error'])} errors: cannot be certified."
        for rate in guarantee["rates"]
    ]
    if any(rate["threshold"] is None for rate in guarantee["rates"]):
        sentences.append(lowest_rate_sentence(guarantee["rows"], guarantee["lowest_rate"]))
    return sentences


def lowest_rate_sentence(rows: int, rate: float) -> str:
    lowest = f"The lowest error rate that the {rows:,} certification rows support is {percent(rate)}."
    return f"{lowest} More labelled rows would lower it."


def facts(run: Run) -> list[str]:
    """Results that only some runs have."""
    metrics, found = run.metrics, []
    if "exact_match" in metrics:
        copy = metrics["copy_input"]
        found.append(
            f"Exact match {metrics['exact_match']:.3f}. Copying the input unchanged has exact match "
            f"{copy['exact_match']:.3f} and accuracy {copy['accuracy']:.3f}."
        )
    if tagger := metrics.get("tagger"):
        found.append(
            f"The NLU tagger that judges the rewrites has intent accuracy {tagger['intent_accuracy']:.3f} "
            f"and slot F1 {tagger['slot_f1']:.3f}."
        )
    if "novelty_auroc" in metrics:
        found.append(f"Novelty tells out-of-scope texts from the others with AUROC {metrics['novelty_auroc']:.3f}.")
    if "vector_coverage" in metrics:
        found.append(f"The word vectors cover {percent(metrics['vector_coverage'])} of the vocabulary.")
    return found


def class_table(predictions: pd.DataFrame) -> Table:
    rows = []
    for label, group in predictions.groupby("label"):
        confusions = group["prediction"][~group["correct"]].mode()
        rows.append((group["correct"].mean(), str(label), len(group), "".join(confusions[:1])))
    return Table(
        "Accuracy by class, worst first",
        ["class", "rows", "accuracy", "most often taken for"],
        [[label, f"{count:,}", percent(accuracy), confusion] for accuracy, label, count, confusion in sorted(rows)],
    )


def novelty_table(run: Run) -> list[Table]:
    """One table, if the run had out-of-scope texts."""
    rows = [[name, number(one["auroc"]), number(one["fpr95"])] for name, one in run.metrics.get("novelty", {}).items()]
    note = "FPR95 is the share of out-of-scope texts kept when 95% of the others are. Lower is better."
    return [Table("Finding the out-of-scope texts", ["score", "AUROC", "FPR95"], rows, [note])] if rows else []
