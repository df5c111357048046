"""One run's results as tables and sentences, for both the terminal and the report."""

from secondguess.confidence.standard import STANDARD
from secondguess.report.guarantee_text import percent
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
MEANINGS = {
    "accuracy": "The share of right answers, among those that the score is held to.",
    "Pearson": "The correlation of confidence with being right. Higher is better.",
    "PAS": "How far confidence leans the right way from one half, from −1 to 1. Higher is better.",
    "soft F1": "The F1 of doubt as a detector of errors. Higher is better.",
    "ECE": "The mean gap between confidence and accuracy, over bins of confidence. Lower is better.",
    "Brier": "The mean squared gap between confidence and being right. Lower is better.",
    "AUROC": "The chance that a right answer is trusted more than a wrong one. 0.5 is chance.",
    "AURC": "The error rate of the most confident answers, averaged over how many are taken. Lower is better.",
    "oracle 1%": "The largest share with at most 1% errors, by a threshold picked on test. It promises nothing.",
    "calibrated": "The confidence that this run gives.",
    "baseline": "The main classifier's own probability for the answer given.",
    "consensus": "The probability that it and the second opinions together give the answer, uncalibrated.",
    "first_member": "One network's softmax for its own answer.",
    "mc_dropout": "The mean posterior of the dropout passes, for their own answer.",
    "length_normalised": "The geometric mean of the probabilities of the rewrite's words.",
    "entropy": "Of the class probabilities. Like the scores below, it only ranks the answers.",
    "margin": "The answer's probability minus the next best.",
    "mutual_information": "How far the members disagree.",
    "energy": "The log-sum-exp of the logits.",
    "mahalanobis": "The distance to the nearest class, in the last hidden layer.",
    "neighbours": "The mean cosine to the nearest training texts, in that layer.",
    "huq": "A mix of the ranks of the posterior and of that distance, with its settings chosen on dev.",
    "alone": "One part of a fusion, held to its own answers.",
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
        f"Confidence on {rows:,} test rows of {run.test_name}",
        ["score", *(METRICS[name] for name in shown)],
        [[score, *(number(values[name]) for name in shown)] for score, values in scores.items()],
        list(notes),
    )


def terms(table: Table, audit: bool) -> dict[str, str]:
    """A line for each column and row of a `confidence_table`."""
    names = [*table.header, *(row[0].rpartition(" ")[2] for row in table.rows)]
    meanings = MEANINGS | (
        {"baseline": "The audited model's own confidence, or 1 where it gives none."} if audit else {}
    )
    return {name: meanings[name] for name in names if name in meanings}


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


def novelty_table(run: Run) -> list[Table]:
    """One table, if the run had out-of-scope texts."""
    rows = [[name, number(one["auroc"]), number(one["fpr95"])] for name, one in run.metrics.get("novelty", {}).items()]
    note = "FPR95 is the share of out-of-scope texts kept when 95% of the others are. Lower is better."
    return [Table("Finding the out-of-scope texts", ["score", "AUROC", "FPR95"], rows, [note])] if rows else []
