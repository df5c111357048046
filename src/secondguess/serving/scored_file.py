"""A later file as a table of scored rows. Its texts are let go, apart from the few that are shown or compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Scored
from secondguess.console import track
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.files.labels import label_key, spellings
from secondguess.guarantee import assumptions, checks
from secondguess.guarantee.held_out import HeldOut
from secondguess.messages import Message
from secondguess.serving.reading import RowReader

STRANGEST = 10


@dataclass(frozen=True)
class ScoredFile:
    held_out: HeldOut  # the run's
    rows: Scored
    strangest: list[dict[str, Any]]
    time_column: str = ""
    doubts: tuple[Message, ...] = ()  # whether the rows are independent

    @classmethod
    def read(cls, reader: RowReader, pipeline: Pipeline, held_out: HeldOut, certifying: bool = False) -> Self:
        if not reader.table.peek(1):
            raise SecondguessError(f"{reader.table.name} has no rows.")
        doubts = [doubt for doubt in reader.notes_before_certifying() if certifying or doubt.kind == "warning"]
        judge = SameLabel() if pipeline.labels else SameWords()
        spelling = spellings(pipeline.labels)
        parts: list[Scored] = []
        blanked: list[Rows] = []  # for their times
        shown: dict[int, tuple[str, int]] = {}  # by hash, the text and the line of each batch's strangest rows
        compared: list[str] = []
        for batch in track(reader.grouped_batches(), "Evaluating"):
            batch = replace(batch, labels=[spelling.get(label_key(label), label) for label in batch.labels])
            outputs = pipeline.classify(batch)
            correct = np.where(batch.labelled, judge.correct(outputs.answers, batch.labels), np.nan)
            parts.append(pipeline.score(batch, outputs, correct, ranked=reader.label is not None))
            blanked.append(Rows([""] * len(batch), batch.labels, columns=batch.columns))
            for row in _strangest(parts[-1], held_out):
                shown.setdefault(int(batch.hashes[row]), (batch.texts[row], int(batch.columns["line"][row])))
            if certifying and pipeline.labels and batch.groups is None and len(compared) < assumptions.MOST_COMPARED:
                compared += compress(batch.texts, batch.labelled)
        if compared:
            doubts += assumptions.near_copies(compared, "Keep one of each, or run again with dataset.group=similar")

        dated = reader.finished(Rows.join(blanked))
        rows = Scored.join(parts).assign(times=dated.time_values())
        strangest = [_entry(rows, row, *shown[int(rows.hashes[row])]) for row in _strangest(rows, held_out)]
        return cls(held_out, rows, strangest, dated.time_column, tuple(doubts))

    @cached_property
    def counts(self) -> np.ndarray:
        """The new rows; or all, if the fitted ones are clearly wrong more often, as when their labels have changed."""
        new = self.held_out.is_new(self.rows)
        if new[self.rows.labelled].all():
            return new
        distinct = self.rows.take(self.rows.labelled).independent()
        p_value = checks.some_rows_worse(~self.held_out.is_new(distinct), distinct.wrong)
        return new | (p_value < checks.FALSE_ALARMS)

    @cached_property
    def counted(self) -> Scored:
        return self.rows.take(self.counts)

    @cached_property
    def labelled(self) -> Scored:
        """The counted rows that have a label."""
        return self.counted.take(self.counted.labelled)

    @cached_property
    def selective(self) -> str | None:
        """Why the labelled rows must not certify, if they are no random sample of the file."""
        unlabelled = np.flatnonzero(~self.counted.labelled)
        drawn = np.random.default_rng(0).permutation(unlabelled)[: max(len(self.labelled), 1000)]
        share = len(unlabelled) / max(len(self.counted), 1)
        return assumptions.selective_labels(self.labelled, self.counted.take(drawn), share)

    @cached_property
    def warnings(self) -> list[Message]:
        """Signs that the labelled rows do not stand for new ones."""
        return [
            *(doubt for doubt in self.doubts if doubt.kind == "warning"),
            *assumptions.copied_labels(self.labelled, ["confidence", "baseline"], self.held_out.reference),
            *assumptions.worse_lately(self.labelled, self.time_column, "Certify on the latest rows alone."),
        ]


def _strangest(rows: Scored, held_out: HeldOut) -> np.ndarray:
    """Indices of different new texts. Novelty has ties at 1, and a rewriter has none, so then confidence decides."""
    order = np.lexsort((rows.hashes, rows.confidence, -np.nan_to_num(rows.novelty)))
    order = order[held_out.is_new(rows)[order]]
    first_copies = np.unique(rows.hashes[order], return_index=True)[1]
    return order[np.sort(first_copies)[:STRANGEST]]


def _entry(rows: Scored, row: int, text: str, line: int) -> dict[str, Any]:
    novelty = None if np.isnan(rows.novelty[row]) else float(rows.novelty[row])
    return {"text": text, "line": line, "novelty": novelty, "confidence": float(rows.confidence[row])}
