"""What a scored file shows: drift and estimated accuracy, and with labels its metrics and verdicts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.evaluation import metrics
from secondguess.guarantee import outcomes
from secondguess.guarantee.certificate import RECERTIFY, Certificate
from secondguess.guarantee.drift import FEWEST_TEXTS, drift, estimated_accuracy
from secondguess.guarantee.promises import Promise, Rule
from secondguess.messages import Message
from secondguess.report.promise_text import shortfalls
from secondguess.serving.scored_file import ScoredFile

FALSE_ALARMS = 0.05  # of drift
FEW_ROWS = 100


def summary(
    file: ScoredFile, certificate: Certificate | None, rule: Rule | None, labels: list[str], certifying: bool = False
) -> dict[str, Any]:
    """Most of what `evaluate --json` prints. `rule` keeps the promises that were asked for."""
    reference, counted = file.held_out.reference, file.counted
    estimable = all(len(rows) and abs(rows.confidence - 0.5).max() <= 0.5 for rows in (reference, counted))
    estimate, interval = estimated_accuracy(reference, counted) if estimable else (None, None)
    found: dict[str, Any] = _overview(file, FALSE_ALARMS) | {
        "fitted_rows": len(file.rows) - len(counted),
        "estimated_accuracy": estimate,
        "estimated_accuracy_interval": interval,
        "guarantee": {str(rate): _at_rate(file, rule_at(certificate, rate), labels) for rate in outcomes.RATES},
    }
    messages: list[Message | str] = []
    if file.unfair:
        text = f"nothing can be checked, because {file.unfair}. To check all the same, add --assume-random"
        messages.append(Message(text, "warning"))
        found["unfair"] = file.unfair
    if file.change:
        messages.append(f"{file.change.description}{', so only those certify' if certifying else ''}.")
    messages += _row_notes(file, found["drift"], certifying)
    if file.accuracy:
        found["confidence"] = _measured(file.sample)
    if len(file.sample):
        messages += _label_notes(file, labels, found["guarantee"])
    if rule and certificate:
        found["promises"] = [
            {"promise": str(promise), "kind": promise.kind, "class": promise.name or None}
            | _outcome(file, rule, promise)
            for promise in rule.promises
        ]
        messages += shortfalls(certificate, rule)
    return found | {"notes": [str(message) for message in messages]}


def by_value(file: ScoredFile, values: np.ndarray, rule: Rule) -> dict[str, dict[str, Any]]:
    """The rows of each value, under the rule's first promise. The parts share the false alarms of drift."""
    names = np.unique(values).tolist()
    found = {}
    for name in names:
        part = file.take(values == name)
        found[name] = _overview(part, FALSE_ALARMS / len(names)) | _outcome(part, rule, rule.promises[0])
        found[name]["unknown_labels"] = int((part.counted.labelled & (part.counted.labels < 0)).sum())
    return found


def alarms(found: dict[str, Any]) -> list[str]:
    """What `--strict` fails on. Promises that were asked for take the place of the usual rates."""
    usual = [{"promise": Promise("max_error", float(rate))} | outcome for rate, outcome in found["guarantee"].items()]
    broken = [outcome for outcome in found.get("promises", usual) if outcome["verdict"] == "contradicted"]
    sentences = [f"These rows contradict {outcome['promise']}." for outcome in broken]
    if "unfair" in found:
        sentences.append("The labels are no fair sample, so nothing was checked.")
    return [*sentences, "Drift was found."] if found["drift"]["found"] else sentences


def rule_at(certificate: Certificate | None, rate: float) -> Rule:
    return certificate.at(rate) if certificate else Rule.refusing([Promise("max_error", rate)])


def _overview(file: ScoredFile, false_alarms: float) -> dict[str, Any]:
    shift = drift(file.held_out.reference, file.counted)
    found: dict[str, Any] = {"rows": len(file.counted), "drift": {"found": shift.found(false_alarms)} | shift._asdict()}
    if file.rows.labelled.any():
        found["labelled_rows"] = int(file.counted.labelled.sum())
        found["accuracy"], found["accuracy_interval"] = file.accuracy or (None, None)
    return found


def _at_rate(file: ScoredFile, rule: Rule, labels: list[str]) -> dict[str, Any]:
    (promise,) = rule.promises
    rows = file.sample if file.accuracy else Scored.of([])
    worse = outcomes.worse_classes(rows, rule.accepts(rows), promise.rate, labels)
    return _outcome(file, rule, promise) | {"worse_classes": worse}


def _outcome(file: ScoredFile, rule: Rule, promise: Promise) -> dict[str, Any]:
    """`accepted` is a share of all the rows, or for precision of those with its answer. It needs no labels."""
    accepted = rule.accepts(file.counted)
    shown = accepted[promise.members(file.counted)] if promise.kind == "precision" else accepted
    rows = file.sample
    if file.spot_checks and file.accepted_only:  # They judge only a rule that accepts hardly any other row.
        unchecked = accepted & ~file.spot_checks.accepted[file.counts]
        if promise.of_all or unchecked.sum() > 0.01 * accepted.sum():
            rows = Scored.of([])
    if file.unfair:
        rows = Scored.of([])
    counted, broken = promise.masks(rows, rule.accepts(rows))
    return {
        "accepted": int(shown.sum()) / max(len(shown), 1),
        "accepted_rows": int(shown.sum()),
        "checked_rows": int(counted.sum()),
        "error": float(broken.sum() / counted.sum()) if counted.any() else None,
    } | outcomes.verdict(rule, promise, rows)


def _measured(rows: Scored) -> dict[str, Any]:
    measures = metrics.MEASURES | metrics.reliability_measures()
    found = {}
    for name, score in (("calibrated", rows.confidence), ("baseline", rows.baseline)):
        rated = ~np.isnan(score)
        if rated.any():
            found[name] = {"rows": int(rated.sum()), "accuracy": float(rows.correct[rated].mean())}
            found[name] |= metrics.measure(measures, score[rated], rows.correct[rated])
    return found


def _row_notes(file: ScoredFile, shift: dict[str, Any], certifying: bool) -> Iterator[str]:
    held_out, rows = file.held_out, file.counted
    if held_out.fitted is None:
        yield (
            "This run did not record the texts that it was fitted on, so they cannot be left out. "
            "Any in this file flatter it."
        )
    if file.missing_group:
        yield f"This file has no column '{file.missing_group}', so its rows count as independent, and as new groups."
    if left_out := len(file.rows) - len(rows):
        yield f"Rows left out because the run was fitted on their text or group: {left_out:,}."
    elif known := int((~held_out.is_new(rows)).sum()):
        yield (
            f"The {known:,} rows whose text or group the run was fitted on are wrong more often than the others, "
            "so they count too. If their labels have changed since, train again."
        )
    if not len(rows):
        yield "No row is left, so nothing can be told. Give texts that are new to the run."
        return
    if measured := int(np.isin(rows.hashes, held_out.reference.hashes).sum()):
        yield f"Rows that the run was already measured on, so that they test nothing anew: {measured:,}."
    if shift["p_value"] is None:
        yield (
            f"Drift cannot be told: that takes at least {FEWEST_TEXTS} different texts, both here and among the run's "
            "held-out rows."
        )
    elif shift["found"]:
        advice = "" if certifying else f" Label a few hundred of them, and run {RECERTIFY}."
        yield (
            "These texts differ from the run's held-out ones, so the estimated accuracy is probably too high and the "
            f"certified rates may not hold.{advice}"
        )
    if len(rows) < FEW_ROWS:
        yield f"Too few rows ({len(rows)}) to tell much: every figure is rough, and drift may go unnoticed."


def _label_notes(file: ScoredFile, labels: list[str], by_rate: dict[str, Any]) -> Iterator[str]:
    rows = file.sample
    if file.spot_checks:
        drawn = int((file.spot_checks.drawn & file.judges).sum())
        yield f"The {drawn:,} rows that were drawn for a spot check judge the accepted ones, and no others do."
        if file.filtered:
            yield (
                "Every accepted row was drawn. If the others were deleted, put them back: until then the accuracy of "
                "all rows is not known. If there were no others, add --assume-random"
            )
        elif file.accepted_only:
            yield "Many reviewed rows have no label, so the accuracy of all rows is not known."
    elif unlabelled := len(file.counted) - len(rows):
        yield f"Rows without a label, left out of accuracy and the verdicts: {unlabelled:,}."
    unknown = int((rows.labels < 0).sum()) if labels else 0
    if unknown == len(rows):
        yield (
            "Every label is unknown to the run, so every answer counts as wrong, and accuracy and the verdicts cannot "
            "tell how good it is. Check the label column and its spelling."
        )
    elif unknown:
        yield f"Rows with a label unknown to the run count as errors: {unknown:,}."
    elif labels and len(np.unique(rows.labels)) == 1:
        yield (
            "Every row has the same label, so these figures cannot tell how the run does on the other classes. "
            "The certified rates are for all classes together."
        )
    consistent = {float(rate): found for rate, found in by_rate.items() if found["verdict"] == "consistent"}
    if unsure := [f"{rate:.0%}" for rate, found in consistent.items() if found["error_bounds"][1] > 2 * rate]:
        yield f"At {' and '.join(unsure)}, these rows cannot tell the rate from one twice as high."
    if any((found["error"] or 0) > max(rate, found["error_bounds"][1]) for rate, found in consistent.items()):
        yield "Many accepted errors are copies of a few texts, and a verdict counts each text once."
