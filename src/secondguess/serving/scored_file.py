"""A later file as a table of scored rows. Its texts are let go, apart from the few that are shown or compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Scored
from secondguess.console import track
from secondguess.data.grouping import find_grouping, grouped
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.files.labels import label_key, spellings
from secondguess.guarantee import assumptions, checks
from secondguess.guarantee.held_out import HeldOut
from secondguess.serving.reading import RowReader

STRANGEST = 10


@dataclass(frozen=True)
class ScoredFile:
    held_out: HeldOut  # the run's
    rows: Scored
    strangest: list[dict[str, Any]]
    time_column: str = ""
    written_by: str | None = None  # the command of ours whose result it is
    missing_group: str | None = None  # the run's column of groups, if the file lacks it
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, reader: RowReader, pipeline: Pipeline, held_out: HeldOut, find_groups: bool = False) -> Self:
        if not reader.table.peek(1):
            raise SecondguessError(f"{reader.table.name} has no rows.")
        written_by = reader.survey(ids=find_groups)
        judge = SameLabel() if pipeline.labels else SameWords()
        spelling = spellings(pipeline.labels)
        parts: list[Scored] = []
        kept: list[Rows] = []
        shown: dict[int, tuple[str, int]] = {}  # by hash, the text and the line of each batch's strangest rows
        for batch in track(reader.grouped_batches(), "Evaluating"):
            batch = replace(batch, labels=[spelling.get(label_key(label), label) for label in batch.labels])
            outputs = pipeline.classify(batch)
            correct = np.where(batch.labelled, judge.correct(outputs.answers, batch.labels), np.nan)
            parts.append(pipeline.score(batch, outputs, correct, ranked=reader.label is not None))
            kept.append(replace(batch, answers={}, texts=batch.texts if find_groups else [""] * len(batch)))
            for row in _strangest(parts[-1], held_out):
                shown.setdefault(int(batch.hashes[row]), (batch.texts[row], int(batch.columns["line"][row])))

        whole = reader.finished(Rows.join(kept))
        rows = Scored.join(parts).assign(times=whole.time_values())
        notes = []
        undecided = find_groups and pipeline.labels and reader.schema.group is None
        if grouping := find_grouping(whole, rows.wrong) if undecided else None:
            rows = rows.assign(groups=grouped([whole], grouping.name)[0].groups)
            notes.append(f"{grouping.reason}, so each such group counts once. To undo that, add --assume-random")
        return cls(
            held_out,
            rows,
            strangest=[_entry(rows, row, *shown[int(rows.hashes[row])]) for row in _strangest(rows, held_out)],
            time_column=whole.time_column,
            written_by=written_by,
            missing_group=reader.schema.group if whole.groups is None else None,
            notes=tuple(notes),
        )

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
    def unfair(self) -> str | None:
        """Why the labelled rows are no fair sample of the file, if they are not."""
        if self.written_by == "label":
            return assumptions.OUR_RESULTS["label"]
        unlabelled = np.flatnonzero(~self.counted.labelled)
        drawn = np.random.default_rng(0).permutation(unlabelled)[: max(len(self.labelled), 1000)]
        share = len(unlabelled) / max(len(self.counted), 1)
        selective = assumptions.selective_labels(self.labelled, self.counted.take(drawn), share)
        return selective or assumptions.copied_labels(
            self.labelled, ["confidence", "baseline"], self.held_out.reference
        )

    @cached_property
    def change(self) -> assumptions.Change | None:
        return assumptions.change(self.labelled, self.time_column)


def _strangest(rows: Scored, held_out: HeldOut) -> np.ndarray:
    """Indices of different new texts. Novelty has ties at 1, and a rewriter has none, so then confidence decides."""
    order = np.lexsort((rows.hashes, rows.confidence, -np.nan_to_num(rows.novelty)))
    order = order[held_out.is_new(rows)[order]]
    first_copies = np.unique(rows.hashes[order], return_index=True)[1]
    return order[np.sort(first_copies)[:STRANGEST]]


def _entry(rows: Scored, row: int, text: str, line: int) -> dict[str, Any]:
    novelty = None if np.isnan(rows.novelty[row]) else float(rows.novelty[row])
    return {"text": text, "line": line, "novelty": novelty, "confidence": float(rows.confidence[row])}
