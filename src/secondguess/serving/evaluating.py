"""A run held against a later file: drift and estimated accuracy, and with labels its metrics and promises."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Scored
from secondguess.errors import SecondguessError
from secondguess.evaluation import metrics
from secondguess.guarantee import outcomes
from secondguess.guarantee.certificate import RECERTIFY, Certificate
from secondguess.guarantee.drift import FEWEST_TEXTS, drift, estimated_accuracy
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.promises import Promise, Rule
from secondguess.messages import Message
from secondguess.report.promise_text import shortfalls
from secondguess.serving.reading import RowReader
from secondguess.serving.scored_file import ScoredFile
from secondguess.store.files import write_text
from secondguess.store.runs import MANIFEST, Run, check_output

FALSE_ALARMS = 0.05  # of drift
FEW_ROWS = 100


@dataclass(frozen=True)
class Evaluation:
    """One call of `evaluate`, with what it is to write."""

    run: Run
    pipeline: Pipeline
    certificate: Certificate | None
    html: Path | None
    certify: Path | None
    assume_random: bool = False

    def check_outputs(self, data: object) -> None:
        if self.html:
            check_output(self.html, *([Path(data)] if isinstance(data, str | PathLike) else []))
        if self.certify:
            folder = self.certify
            if (
                folder.resolve().is_relative_to(self.run.folder.resolve())
                or (folder / MANIFEST).exists()
                or folder.is_file()
            ):
                raise SecondguessError(f"--certify writes a new run, and {folder} is taken. Choose a new folder.")

    def of(self, reader: RowReader, held_out: HeldOut, rule: Rule | None) -> dict[str, Any]:
        name = Path(reader.table.name).name
        if self.certify and reader.label is None:
            raise SecondguessError(f"--certify needs labels, and {name} has none. Name their column with --label.")
        file = ScoredFile.read(
            reader, self.pipeline, held_out, find_groups=bool(self.certify) and not self.assume_random
        )
        found = summary(file, self.certificate, rule, self.pipeline.labels, bool(self.certify), self.assume_random)
        found["notes"] = [*map(str, reader.table.notes), *found["notes"]]
        if len(file.labelled) and "tagger" in self.run.metrics:
            found["notes"].append("Here a rewrite must match exactly, which is stricter than the run's own NLU judge.")
        if reader.label is None:
            found["notes"].append("There is no label column, so accuracy is only estimated and no rate is checked.")
        if self.html:
            from secondguess.report.evaluation_report import page  # matplotlib is slow to import

            write_text(self.html, page(name, found, held_out.reference, file.counted))
        if self.certify:
            from secondguess.serving.recertifying import recertified, write_copy

            certificate = recertified(
                file, self.certificate, self.run.config["guarantee"]["confidence"], self.assume_random
            )
            write_copy(self.run, self.pipeline, certificate, file, name, self.certify)
        return found


def summary(
    file: ScoredFile,
    certificate: Certificate | None,
    rule: Rule | None,
    labels: list[str],
    certifying: bool = False,
    assume_random: bool = False,
) -> dict[str, Any]:
    """What `evaluate --json` prints. `rule` keeps the promises that were asked for."""
    reference, counted, labelled = file.held_out.reference, file.counted, file.labelled
    estimable = all(len(rows) and abs(rows.confidence - 0.5).max() <= 0.5 for rows in (reference, counted))
    estimate, interval = estimated_accuracy(reference, counted) if estimable else (None, None)
    shift = drift(reference, counted)
    found: dict[str, Any] = {
        "rows": len(counted),
        "fitted_rows": len(file.rows) - len(counted),
        "estimated_accuracy": estimate,
        "estimated_accuracy_interval": interval,
        "drift": {"found": shift.found(FALSE_ALARMS)} | shift._asdict(),
        "strangest": file.strangest,
    }
    if file.rows.labelled.any():
        found["labelled_rows"] = len(labelled)
        found["accuracy"] = float(labelled.correct.mean()) if len(labelled) else None
        found["guarantee"] = {str(rate): _at_rate(certificate, rate, labelled, labels) for rate in outcomes.RATES}

    unfair = None if assume_random else file.unfair
    messages: list[Message | str] = [*file.notes]
    if unfair:
        messages.append(
            Message(
                f"no promise can be checked, because {unfair}. To check all the same, add --assume-random", "warning"
            )
        )
    if file.change:
        messages.append(
            f"{file.change.description}{', so only those certify' if certifying and not assume_random else ''}."
        )
    messages += _row_notes(file, found["drift"], certifying)
    if len(labelled):
        found["confidence"] = _measured(labelled)
        messages += _label_notes(file, labels, found["guarantee"])
    if rule and certificate:
        found["promises"] = [
            {"promise": str(promise), "kind": promise.kind, "class": promise.name or None}
            | _outcome(rule, promise, labelled)
            for promise in rule.promises
        ]
        messages += shortfalls(certificate, rule)
    for outcome in (*found.get("guarantee", {}).values(), *found.get("promises", [])) if unfair else ():
        if outcome["verdict"] != "not certified":
            outcome["verdict"] = "untested"
    return found | {"notes": [str(message) for message in messages]}


def _at_rate(certificate: Certificate | None, rate: float, rows: Scored, labels: list[str]) -> dict[str, Any]:
    rule = certificate.at(rate) if certificate else Rule.refusing([Promise("max_error", rate)])
    worse = outcomes.worse_classes(rows, rule.accepts(rows), rate, labels)
    return _outcome(rule, rule.promises[0], rows) | {"worse_classes": worse}


def _outcome(rule: Rule, promise: Promise, rows: Scored) -> dict[str, Any]:
    """`accepted` is a share of all the rows, or for precision of those with its answer."""
    accepted = rule.accepts(rows)
    counted, broken = promise.masks(rows, accepted)
    shown = accepted[promise.members(rows)] if promise.kind == "precision" else accepted
    return {
        "accepted": int(shown.sum()) / max(len(shown), 1),
        "accepted_rows": int(shown.sum()),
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
    rows = file.labelled
    if unlabelled := len(file.counted) - len(rows):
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
