"""The columns that `predict` adds to a row."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from secondguess.confidence.assumptions import FEWEST_ROWS, unlike
from secondguess.confidence.certification import Reference
from secondguess.confidence.guarantee import RECERTIFY, UNRATED
from secondguess.confidence.label_sets import LabelSets
from secondguess.confidence.pipeline import Pipeline, Results
from secondguess.confidence.scored import Scored
from secondguess.data.reader import RowReader
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.files.columns import distinct_names
from secondguess.report.guarantee_text import contradictions
from secondguess.serving.promises import Promises, check_share
from secondguess.store.runs import Run


@dataclass(frozen=True)
class Request:
    """What is asked of a pipeline. Making one checks that it can be answered."""

    pipeline: Pipeline
    promises: Promises
    top: int | None = None
    cover: float | None = None
    _decided: list[Scored] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.top is not None and not (isinstance(self.top, Integral) and self.top > 0):
            raise SecondguessError(f"top must be a whole number from 1; got {self.top!r}.")
        if not self.pipeline.labels and (self.top or self.cover is not None):
            raise SecondguessError("top and cover need classes, and this run is a rewriter.")
        if self.cover is not None:
            check_share(self.cover, "The coverage", "0.95 for 95%")
            if self.pipeline.label_sets is None:
                raise SecondguessError(f"This run holds nothing to size label sets by. Add that with {RECERTIFY}.")

    def types(self) -> dict[str, Any]:
        """The columns of `answer`, in their order."""
        types = {
            "text": str,
            "prediction": str,
            "confidence": float,
            "novelty": self.pipeline.novelty and float,
            "decision": bool(self.promises) and str,
            "suggestion": self.pipeline.classifier.fixed_answers and str,
            "top": self.top and [{"label": str, "probability": float}],
            "candidates": self.cover and [str],
        }
        return {name: kind for name, kind in types.items() if kind}

    def answer(self, rows: Rows) -> dict[str, list[Any]]:
        pipeline, texts, found = self.pipeline, rows.texts, self.pipeline.score(rows)
        columns: dict[str, list[Any]] = {
            "text": texts,
            "prediction": found.shown,
            "confidence": found.confidence.tolist(),
        }
        if found.novelty is not None:
            columns["novelty"] = found.novelty.tolist()
        accepted = np.zeros(len(rows), dtype=bool)
        if self.promises or self.cover:
            scored = found.scored(rows, by_class=bool(self.promises.recall))
            self._decided.append(scored.without_probabilities())
        if self.promises:
            accepted = self.promises.rule.accepts(scored)
            columns["decision"] = ["accept" if one else "review" for one in accepted.tolist()]
        if pipeline.classifier.fixed_answers:
            columns["suggestion"] = found.outputs.suggestions
        if self.top:
            ranked = np.argsort(-found.probabilities, kind="stable")[:, : self.top]
            shares = np.take_along_axis(found.probabilities, ranked, 1)
            columns["top"] = [
                [{"label": pipeline.labels[index], "probability": share} for index, share in zip(*row, strict=True)]
                for row in zip(ranked.tolist(), shares.tolist(), strict=True)
            ]
        if self.cover:
            columns["candidates"] = self._candidates(rows, found, accepted)
        return columns

    @property
    def promising(self) -> bool:
        """Whether the answers rest on the run's certification rows."""
        return bool(self.cover) or any(self.promises.certified)

    def opening_warnings(self, run: Run) -> list[str]:
        return self.promises.warnings() + (contradictions(run.metrics.get("guarantee")) if self.promising else [])

    def closing_warnings(self, run: Run) -> Iterator[str]:
        """About all the rows that were decided."""
        if not (self._decided and self.promising and (guarantee := self.pipeline.guarantee)):
            return
        unrated = sum(np.isnan(rows.baseline).sum() for rows in self._decided)
        if self.promises and unrated and guarantee.floor > UNRATED:
            yield f"Rows without the model's confidence go to review, as no such row was certified: {unrated:,}."
        if sum(map(len, self._decided)) >= FEWEST_ROWS and (reference := Reference.load(run.folder / "model")):
            rows = Scored.join(self._decided)
            if unlike(reference.rows, rows.take(reference.is_new(rows))):
                yield (
                    "Warning: these rows are unlike those that certified the run, so the promise may not hold for "
                    f"them. Label a random few hundred of them, and run {RECERTIFY}."
                )

    def _candidates(self, rows: Rows, found: Results, accepted: np.ndarray) -> list[list[str]]:
        """Each set holds the answer, if that is a label. The likeliest label comes first."""
        probabilities, answers = found.probabilities, found.outputs.predicted
        reviewing, accepting = (sets.members(rows.hashes, probabilities, self.cover or 0) for sets in self._label_sets)
        is_answer = np.arange(len(self.pipeline.labels)) == answers[:, None]
        members = np.where(accepted[:, None], accepting, reviewing) | is_answer
        ranked = np.argsort(-probabilities, kind="stable")
        return [
            [self.pipeline.labels[index] for index in row[own[row]]] for row, own in zip(ranked, members, strict=True)
        ]

    @cached_property
    def _label_sets(self) -> list[LabelSets]:
        """For the reviewed rows and for the accepted. Calibrated together, they would cover the reviewed too seldom."""
        sets, by_class = self.pipeline.label_sets, self.pipeline.by_class
        assert sets
        if not (self.promises and by_class):
            return [sets, sets]
        accepted = self.promises.rule.accepts(by_class.rows)
        return [sets.on(by_class.rows.take(side)) for side in (~accepted, accepted)]


def predict_table(request: Request, reader: RowReader) -> tuple[dict[str, Any], Iterator[list[tuple]]]:
    """The result's columns with their types, the table's own first, and its rows in chunks."""
    added, table = request.types(), reader.table
    others = [index for index in range(len(table.header)) if [index] != reader.texts]
    names = distinct_names((table.header[index] for index in others), added)
    kept = {name: table.types[index] if table.types else str for name, index in zip(names, others, strict=True)}

    def chunks() -> Iterator[list[tuple]]:
        for rows, records in reader.batches():
            own = ([row.cells[index] for row in records] for index in others)
            yield list(zip(*own, *request.answer(rows).values(), strict=True))

    return kept | added, chunks()
