"""From a finished run and some rows to the columns that `predict` adds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Scored
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.files.columns import distinct_names
from secondguess.guarantee.certificate import RECERTIFY, Certificate
from secondguess.guarantee.drift import FEWEST_TEXTS, drift
from secondguess.guarantee.label_sets import LabelSets
from secondguess.guarantee.promises import UNRATED, Rule
from secondguess.messages import Message
from secondguess.serving.reading import RowReader

FALSE_ALARMS = 0.002  # of drift, for each chunk
_CAUSES = {
    "drift": "{:,} rows go to review, because as a batch they are unlike those that certified the run. Label a random "
    f"few hundred and run {RECERTIFY}, or decide row by row with --ignore-drift (ignore_drift=True).",
    "contradicted": "Answers that contradict the label that the run was given for their text go to review: {:,}.",
    "unrated": "Rows without the model's confidence go to review, as no such row was certified: {:,}.",
}


@dataclass(frozen=True)
class Prediction:
    text: str
    prediction: str  # the label, or the rewritten text; an audited model's answer as it gave it
    confidence: float  # the probability that it is right
    novelty: float | None = None  # the share of dev texts that look more typical; None for a rewriter
    decision: Literal["accept", "review"] | None = None  # None without `max_error`

    suggestion: str | None = None  # an audit's own label
    top: list[dict[str, Any]] | None = None
    candidates: list[str] | None = None
    spot_check: bool | None = None  # whether it was accepted, and drawn to be checked

    @property
    def label(self) -> str:
        return self.prediction


@dataclass
class Request:
    """What is asked of a run for each row of one batch or file."""

    pipeline: Pipeline
    certificate: Certificate | None
    rule: Rule | None
    label_sets: LabelSets | None
    top: int | None
    ignore_drift: bool = False
    spot_check: float | None = None
    _counts: Counter[str] = field(default_factory=Counter)  # of the rows that went to review, by cause
    _before: Scored | None = None  # the last chunk

    def __post_init__(self) -> None:
        if self.top is not None and not (isinstance(self.top, Integral) and self.top > 0):
            raise SecondguessError(f"top must be a whole number from 1; got {self.top!r}.")
        if self.spot_check is not None and not (isinstance(self.spot_check, Real) and 0 < self.spot_check <= 1):
            raise SecondguessError(f"The spot check must be a share up to 1, such as 0.1; got {self.spot_check!r}.")
        if self.spot_check and not self.rule:
            raise SecondguessError("A spot check draws accepted rows. Ask for a promise too, such as --max-error 0.05.")
        if self.top and not self.pipeline.labels:
            raise SecondguessError("top and cover need classes, and this run is a rewriter.")

    @property
    def promising(self) -> bool:
        """Whether the answers rest on the run's certification rows."""
        return bool(self.label_sets or (self.rule and any(self.rule.certified)))

    def types(self) -> dict[str, Any]:
        """The columns of `answer`, in their order."""
        types: dict[str, Any] = {"text": str, "prediction": str, "confidence": float}
        if self.pipeline.novelty:
            types["novelty"] = float
        if self.rule:
            types["decision"] = str
        if self.spot_check:
            types["spot_check"] = bool
        if self.pipeline.classifier.suggests:
            types["suggestion"] = str
        if self.top:
            types["top"] = [{"label": str, "probability": float}]
        if self.label_sets:
            types["candidates"] = [str]
        return types

    def answer(self, rows: Rows) -> dict[str, list[Any]]:
        """Classify, score, decide."""
        labels = self.pipeline.labels
        outputs = self.pipeline.classify(rows)
        ranked = self.rule is not None and any(promise.kind == "recall" for promise in self.rule.promises)
        watched, hashed = self.promising and not self.ignore_drift, bool(self.rule or self.label_sets)
        scored = self.pipeline.score(rows, outputs, ranked=ranked, watched=watched, hashed=hashed)
        drifted = self._drifted(scored)
        accepted = self._accepted(scored) & (not drifted)

        columns: dict[str, list[Any]] = {"text": rows.texts, "prediction": outputs.shown}
        columns["confidence"] = scored.confidence.tolist()
        if self.pipeline.novelty:
            columns["novelty"] = scored.novelty.tolist()
        if self.rule:
            columns["decision"] = ["accept" if passed else "review" for passed in accepted.tolist()]
        if self.spot_check:  # A seed would draw the same places in every file.
            columns["spot_check"] = (accepted & (np.random.default_rng().random(len(rows)) < self.spot_check)).tolist()
        if self.pipeline.classifier.suggests:
            columns["suggestion"] = outputs.suggestions
        if self.top:
            classes, shares = outputs.likeliest(self.top)
            columns["top"] = [
                [{"label": labels[index], "probability": share} for index, share in zip(*row, strict=True)]
                for row in zip(classes.tolist(), shares.tolist(), strict=True)
            ]
        if self.label_sets:
            members = (LabelSets.everything() if drifted else self.label_sets).members(
                scored, outputs.probabilities, accepted
            )
            by_row = zip(outputs.likeliest(len(labels))[0], members, strict=True)
            columns["candidates"] = [[labels[index] for index in order[inside[order]]] for order, inside in by_row]
        return columns

    def answer_table(self, reader: RowReader) -> tuple[dict[str, Any], Iterator[list[tuple]]]:
        """The result's columns with their types, the table's own first, and its rows in chunks."""
        table = reader.table
        added = self.types()
        others = [index for index in range(len(table.header)) if [index] != reader.texts]
        names = distinct_names((table.header[index] for index in others), added)
        kept = {name: table.types[index] if table.types else str for name, index in zip(names, others, strict=True)}

        def chunks() -> Iterator[list[tuple]]:
            for rows, records in reader.batches():
                own = ([record.cells[index] for record in records] for index in others)
                yield list(zip(*own, *self.answer(rows).values(), strict=True))

        return kept | added, chunks()

    def closing_messages(self) -> Iterator[Message]:
        """Why rows went to review whatever their confidence."""
        for cause, count in (+self._counts).items():
            yield Message(_CAUSES[cause].format(count))

    def _accepted(self, rows: Scored) -> np.ndarray:
        """The rule reviews a row by its eligibility, the floor and its threshold. Here its known label may too."""
        if not (self.rule and self.certificate):
            return np.zeros(len(rows), dtype=bool)
        accepted = self.rule.accepts(rows)
        contradicted = accepted & self.certificate.held_out.contradicted(rows)
        self._counts["contradicted"] += int(contradicted.sum())
        if self.promising and self.rule.floor > UNRATED:
            self._counts["unrated"] += int(np.isnan(rows.baseline).sum())
        return accepted & ~contradicted

    def _drifted(self, rows: Scored) -> bool:
        """Whether a chunk is unlike the certification rows. A short last one is judged with the one before it."""
        if self.ignore_drift or not (self.promising and self.certificate):
            return False
        tested = Scored.join([self._before, rows]) if self._before and 2 * len(rows) < len(self._before) else rows
        self._before = rows
        held_out = self.certificate.held_out
        if len(tested) < FEWEST_TEXTS or not drift(held_out.reference, tested.take(held_out.is_new(tested))).found(
            FALSE_ALARMS
        ):
            return False
        self._counts["drift"] += len(rows)
        return True
