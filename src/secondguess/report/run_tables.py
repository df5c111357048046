"""One run's results as tables and sentences, for both the terminal and the report."""

from typing import Any

import pandas as pd

from secondguess.papers.faithfulness import DELETED_WORDS
from secondguess.papers.routing import SCORES
from secondguess.report.table import Table, number, with_interval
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


def confidence_table(run: Run) -> Table:
    scores, rows = run.metrics["confidence"], len(run.predictions)
    shown = [name for name in METRICS if name in scores["calibrated"]]
    notes = {
        f"{METRICS[metric]} of {score} is undefined: {reason}.": None
        for score, values in scores.items()
        for metric, reason in values.get("undefined", {}).items()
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


def routing_table(title: str, shares: dict[str, Any], thresholds: list[float]) -> Table:
    outcomes = {"own model": shares, "wrong model": shares["wrong"], "ask again": shares["ask_again"]}
    rows = [
        [f"{score}: {outcome}", *(f"{share:.1%}" for share in values[score])]
        for score in SCORES
        for outcome, values in outcomes.items()
    ]
    return Table(title, ["threshold", *map(str, thresholds)], rows)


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


def study_tables(numbers: dict[str, Any]) -> dict[str, Table]:
    intervals = "Brackets hold 95% bootstrap intervals. Uncertainty is the raw trace."
    claims = [
        [
            claim["claim"],
            claim["measure"],
            f"{claim['rows']:,}",
            with_interval(claim["interval"], 4),
            f"{sum(value > 0 for value in claim['by_mask_seed'])} of {len(claim['by_mask_seed'])}",
            claim["verdict"],
        ]
        for claim in numbers["claims"].values()
    ]
    changes = ["probability", "probability_beyond_random", "uncertainty", "uncertainty_beyond_random"]
    ranked, sample = ["relevance", "total", "epistemic"], numbers["texts"]["sample"]
    return {
        "claims": Table(
            "The paper's claims",
            ["claim", "measure", "n", "value", "mask seeds in favour", "verdict"],
            claims,
            [intervals],
        ),
        "deletion": Table(
            f"Change after deleting the top {DELETED_WORDS} words of {sample} texts",
            ["words ranked by", *(name.replace("_", " ") for name in changes)],
            [[row["ranking"], *(with_interval(row[name]) for name in changes)] for row in numbers["deletion"]],
            [f"The probability is that of the class first predicted. {intervals}"],
        ),
        "stability": Table(
            f"Rank correlation of a text's words under two independent sets of masks, over {sample} texts",
            ["passes", *ranked],
            [
                [str(row["passes"]), *(with_interval(row[n], bold=False) for n in ranked)]
                for row in numbers["stability"]
            ],
        ),
    }


def extreme_words(words: pd.DataFrame, title: str, sign: int) -> Table:
    """Among words seen often enough for a mean to say something."""
    steady = words[words["count"] >= min(20, words["count"].median())]
    top = steady.loc[(sign * steady["total"]).nlargest(15).index]
    rows = [
        [w["word"], f"{w['count']:,}", f"{w['relevance']:+.3f}", f"{w['total']:+.4f}"] for w in top.to_dict("records")
    ]
    return Table(title, ["word", "count", "relevance", "uncertainty"], rows)
