"""The columns that `predict` adds to a row."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from secondguess.confidence.guarantee import RECERTIFY
from secondguess.confidence.pipeline import Pipeline
from secondguess.data.files.columns import distinct_names
from secondguess.data.layout import RowReader
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.report.guarantee_text import out_of_reach


@dataclass(frozen=True)
class Request:
    """What is asked of a pipeline. Making one checks that it can be answered."""

    pipeline: Pipeline
    max_error: float | None = None
    assurance: float | None = None
    top: int | None = None
    cover: float | None = None

    def __post_init__(self) -> None:
        pipeline = self.pipeline
        for name in ("max_error", "assurance", "cover"):
            if not isinstance(value := getattr(self, name), Real | None):
                raise SecondguessError(f"{name} must be a number between 0 and 1; got {value!r}.")
        if self.assurance is not None and self.max_error is None:
            raise SecondguessError("An assurance is for an error rate. Give that too, with --max-error or max_error=.")
        if self.top is not None and not (isinstance(self.top, Integral) and self.top > 0):
            raise SecondguessError(f"top must be a whole number from 1; got {self.top!r}.")
        if not pipeline.labels and (self.top or self.cover is not None):
            raise SecondguessError("top and cover need classes, and this run is a rewriter.")
        if self.max_error is not None and pipeline.guarantee is None:
            raise SecondguessError(
                "This run set no rows aside to certify an error rate on. Run it again with dataset.certify=0.5, or "
                f"certify it on new labelled rows with {RECERTIFY}."
            )
        if self.cover is not None:
            if pipeline.label_sets is None:
                raise SecondguessError(f"This run holds nothing to size label sets by. Add that with {RECERTIFY}.")
            pipeline.label_sets.members([], np.zeros((0, 1)), self.cover)

    def warning(self) -> str | None:
        """If every row will go to review."""
        guarantee = self.pipeline.guarantee
        if guarantee and self.max_error is not None and guarantee.threshold(self.max_error, self.assurance) is None:
            return out_of_reach(guarantee, self.max_error, self.assurance)
        return None

    def types(self) -> dict[str, Any]:
        """The columns of `answer`, in their order."""
        types = {
            "text": str,
            "prediction": str,
            "confidence": float,
            "novelty": self.pipeline.novelty and float,
            "decision": self.max_error is not None and str,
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
        if pipeline.guarantee and self.max_error is not None:
            accept = pipeline.guarantee.accept(texts, found.confidence, self.max_error, self.assurance, found.eligible)
            columns["decision"] = ["accept" if one else "review" for one in accept.tolist()]
        if pipeline.classifier.fixed_answers:
            columns["suggestion"] = found.outputs.suggestions
        if self.top:
            ranked = np.argsort(-found.probabilities, kind="stable")[:, : self.top]
            shares = np.take_along_axis(found.probabilities, ranked, 1)
            columns["top"] = [
                [{"label": pipeline.labels[index], "probability": share} for index, share in zip(*row, strict=True)]
                for row in zip(ranked.tolist(), shares.tolist(), strict=True)
            ]
        if pipeline.label_sets and self.cover:
            columns["candidates"] = pipeline.label_sets.candidates(
                texts, found.probabilities, pipeline.labels, self.cover
            )
        return columns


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
