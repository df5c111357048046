"""A run held against a new file, a chunk at a time. It keeps a few numbers a row, and the strangest texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from secondguess.confidence import assumptions
from secondguess.confidence.by_class import Ask, JointRule
from secondguess.confidence.certification import Reference
from secondguess.confidence.drift import MIN_TEXTS, drift, estimated_accuracy
from secondguess.confidence.guarantee import RECERTIFY, Guarantee, Rule
from secondguess.confidence.scored import Scored
from secondguess.data.rows import Rows
from secondguess.evaluation.decisions import RATES, check, worse_classes

STRANGEST = 10
FEW_ROWS = 100


class Monitor:
    """`add` every chunk, and then read `summary`."""

    def __init__(self, reference: Reference, guarantee: Guarantee | None, classes: Sequence[str] = ()) -> None:
        self.reference, self.guarantee, self.classes = reference, guarantee, list(classes)
        self.warnings: list[str] = []  # signs that the labelled rows do not stand for new ones
        self._time_column = ""
        self._chunks: list[Scored] = []
        self._strangest: list[tuple[tuple[float, float, int], dict[str, Any]]] = []
        self._classes_seen: set[str] = set()
        self._unknown_labels = 0

    def add(
        self,
        texts: Sequence[str],
        rows: Scored,
        labels: Sequence[str | None] | None = None,
        lines: Sequence[Any] | None = None,
    ) -> None:
        """`rows` scores `texts`. A row without a label has NaN for `correct`. `lines` are those of the file."""
        self._chunks.append(rows)
        counted = self.reference.is_new(rows)
        if labels is not None and self.classes:
            given = [labels[row] for row in np.flatnonzero(counted & ~np.isnan(rows.correct)).tolist()]
            self._classes_seen |= set(self.classes).intersection(given)
            self._unknown_labels += sum(count for label, count in Counter(given).items() if label not in self.classes)

        # Novelty has ties at 1, and a rewriter has none, so the lower confidence goes first.
        novelty = np.nan_to_num(rows.novelty)
        order = np.lexsort((rows.hashes, rows.confidence, -novelty))
        order = order[counted[order]]
        for row in order[np.sort(np.unique(rows.hashes[order], return_index=True)[1])[:STRANGEST]]:
            entry = {
                "text": texts[row],
                "line": None if lines is None else lines[row],
                "novelty": None if np.isnan(rows.novelty[row]) else float(novelty[row]),
                "confidence": float(rows.confidence[row]),
            }
            self._strangest.append(((-novelty[row], rows.confidence[row], int(rows.hashes[row])), entry))
        distinct: dict[int, Any] = {}
        for rank, entry in sorted(self._strangest, key=lambda pair: pair[0]):
            distinct.setdefault(rank[2], (rank, entry))
        self._strangest = list(distinct.values())[:STRANGEST]

    def date(self, rows: Rows) -> None:
        """Give all the rows their times, if the file has any."""
        if (times := rows.time_values()) is not None:
            self._chunks, self._time_column = [replace(self.rows, times=times)], rows.time_column

    @property
    def rows(self) -> Scored:
        """Every row, for `Reference.certification_set`."""
        if len(self._chunks) != 1:
            self._chunks = [Scored.join(self._chunks)]
        return self._chunks[0]

    @cached_property
    def counted(self) -> Scored:
        """As a rule, the rows that the run was not fitted on."""
        return _where(self.rows, self.reference.counts(self.rows))

    @cached_property
    def labelled(self) -> Scored:
        """Those of them with a label, for the metrics of `confidence` against `correct`."""
        return _where(self.counted, ~np.isnan(self.counted.correct))

    @cached_property
    def refusal(self) -> str | None:
        """Why the labelled rows must not certify, if they are no random sample of the file."""
        unlabelled = np.flatnonzero(np.isnan(self.counted.correct))
        sample = self.counted.take(np.random.default_rng(0).permutation(unlabelled)[: max(len(self.labelled), 1000)])
        return assumptions.selective_labels(self.labelled, sample, len(unlabelled) / max(len(self.counted), 1))

    def summary(self, certifying: bool = False) -> dict[str, Any]:
        held_out, counted, labelled = self.reference.rows, self.counted, self.labelled
        estimable = all(len(rows) and abs(rows.confidence - 0.5).max() <= 0.5 for rows in (held_out, counted))
        estimate, interval = estimated_accuracy(held_out, counted) if estimable else (None, None)
        summary: dict[str, Any] = {
            "rows": len(counted),
            "fitted_rows": len(self.rows) - len(counted),
            "estimated_accuracy": estimate,
            "estimated_accuracy_interval": interval,
            "drift": drift(held_out, counted),
            "strangest": [entry for _, entry in self._strangest],
        }
        if not np.isnan(self.rows.correct).all():
            self.warnings += assumptions.copied_labels(labelled, ["confidence", "baseline"], held_out)
            self.warnings += assumptions.worse_lately(labelled, self._time_column, "Certify on the latest rows alone.")
            summary |= {
                "labelled_rows": len(labelled),
                "accuracy": float(labelled.correct.mean()) if len(labelled) else None,
                "guarantee": {str(rate): self._at_rate(rate) for rate in RATES},
            }
        refusal = [f"Warning: {self.refusal}."] if self.refusal else []
        notes = self._notes(summary, certifying) + self._label_notes(summary)
        return summary | {"notes": refusal + self.warnings + notes}

    def verdict(self, rule: Rule | JointRule, ask: Ask, certified: bool) -> dict[str, Any]:
        """`accepted` is a share of all the labelled rows, or for precision of those with its answer."""
        rows = self.labelled
        accepted, members = rule.accepts(rows), ask.members(rows)
        shown = accepted if ask.kind == "recall" else accepted[members]
        wrong = ((rows.correct == 0) & accepted)[members if ask.kind == "recall" else members & accepted]
        return {
            "accepted": shown.sum().item() / max(len(shown), 1),
            "accepted_rows": int(shown.sum()),
            "error": float(wrong.mean()) if len(wrong) else None,
        } | check(rule, ask, rows.independent(), certified)

    def _at_rate(self, rate: float) -> dict[str, Any]:
        rule = self.guarantee.rule(rate) if self.guarantee else Rule()
        worse = worse_classes(self.labelled, rule.accepts(self.labelled), rate, self.classes)
        return self.verdict(rule, Ask("max_error", -1, rate), rule.threshold is not None) | {"worse_classes": worse}

    def _notes(self, summary: dict[str, Any], certifying: bool) -> list[str]:
        notes, rows = [], summary["rows"]
        if self.reference.fitted is None:
            notes.append(
                "This run did not record the texts that it was fitted on, so they cannot be left out. "
                "Any in this file flatter it."
            )
        if summary["fitted_rows"]:
            notes.append(
                f"Rows left out because the run was fitted on their text or group: {summary['fitted_rows']:,}."
            )
        elif known := int((~self.reference.is_new(self.counted)).sum()):
            notes.append(
                f"The {known:,} rows whose text or group the run was fitted on are wrong more often than the others, "
                "so they count too. If their labels have changed since, train again."
            )
        if not rows:
            return [*notes, "No row is left, so nothing can be told. Give texts that are new to the run."]
        if own := int(np.isin(self.counted.hashes, self.reference.rows.hashes).sum()):
            notes.append(f"Rows that the run was already measured on, so that they test nothing anew: {own:,}.")
        if summary["drift"]["p_value"] is None:
            notes.append(
                f"Drift cannot be told: that takes at least {MIN_TEXTS} different texts, both here and among the "
                "run's held-out rows."
            )
        elif summary["drift"]["found"]:
            advice = "" if certifying else f" Label a few hundred of them, and run {RECERTIFY}."
            notes.append(
                "These texts differ from the run's held-out ones, so the estimated accuracy is probably too high and "
                f"the certified rates may not hold.{advice}"
            )
        if rows < FEW_ROWS:
            notes.append(f"Too few rows ({rows}) to tell much: every figure is rough, and drift may go unnoticed.")
        return notes

    def _label_notes(self, summary: dict[str, Any]) -> list[str]:
        notes, labelled = [], len(self.labelled)
        if not labelled:
            return []
        if labelled < summary["rows"]:
            notes.append(
                f"Rows without a label, left out of accuracy and the verdicts: {summary['rows'] - labelled:,}."
            )
        if self._unknown_labels == labelled:
            notes.append(
                "Every label is unknown to the run, so every answer counts as wrong, and accuracy and the verdicts "
                "cannot tell how good it is. Check the label column and its spelling."
            )
        elif self._unknown_labels:
            notes.append(f"Rows with a label unknown to the run count as errors: {self._unknown_labels:,}.")
        elif len(self._classes_seen) == 1:
            notes.append(
                "Every row has the same label, so these figures cannot tell how the run does on the other classes. "
                "The certified rates are for all classes together."
            )
        consistent = {float(rate): one for rate, one in summary["guarantee"].items() if one["verdict"] == "consistent"}
        if unsure := [f"{rate:.0%}" for rate, one in consistent.items() if one["error_bounds"][1] > 2 * rate]:
            notes.append(f"At {' and '.join(unsure)}, these rows cannot tell the rate from one twice as high.")
        if any((one["error"] or 0) > max(rate, one["error_bounds"][1]) for rate, one in consistent.items()):
            notes.append("Many accepted errors are copies of a few texts, and a verdict counts each text once.")
        return notes


def _where(rows: Scored, mask: np.ndarray) -> Scored:
    return rows if mask.all() else rows.take(mask)  # A copy of a million rows is 40 MB.
