"""Scoring a later file for `evaluate`."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Scored
from secondguess.console import track
from secondguess.data.grouping import find_grouping, grouped
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.files.labels import label_key, spellings
from secondguess.files.table import Row, literal
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.spot_checks import SpotChecks
from secondguess.serving.reading import RowReader
from secondguess.serving.scored_file import ScoredFile

STRANGEST = 10
YES = ("true", "1", "yes")


@dataclass
class Scoring:
    """One pass over a file. It keeps a few numbers for each row, and the texts and cells only where they are shown."""

    reader: RowReader
    pipeline: Pipeline
    held_out: HeldOut
    rival: tuple[Pipeline, bool] | None = None  # an older run's, and whether it folds digits
    by: int | None = None  # a column whose values are kept
    keep_errors: bool = False
    ranked: bool = False  # whether a recall is asked for
    answers: list[str] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)  # of the column `by`
    errors: dict[int, Row] = field(default_factory=dict)  # the wrong rows' records, by index
    notes: list[str] = field(default_factory=list)
    _batches: list[Rows] = field(default_factory=list)
    _scored: list[Scored] = field(default_factory=list)
    _by_rival: list[Scored] = field(default_factory=list)
    _marks: list[tuple[bool, bool]] = field(default_factory=list)  # accepted, and drawn for a spot check
    _strange: dict[int, tuple[str, int]] = field(default_factory=dict)  # texts and lines, by hash

    def read(self, certifying: bool = False, assume_random: bool = False) -> ScoredFile:
        reader = self.reader
        if not reader.table.peek(1):
            raise SecondguessError(f"{reader.table.name} has no rows.")
        finds_groups = certifying and not assume_random and bool(self.pipeline.labels) and reader.schema.group is None
        written_by = reader.survey(ids=finds_groups)
        records: deque[Row] = deque()
        reader.table.rows = _tapped(reader.table.rows, records)
        for batch in track(reader.grouped_batches(), "Evaluating"):
            self._add(batch, [records.popleft() for _ in range(len(batch))])

        rows = Scored.join(self._scored).assign(times=self.rows.time_values())
        self._scored.clear()
        if grouping := find_grouping(self.rows, rows.wrong) if finds_groups else None:
            rows = rows.assign(groups=grouped([self.rows], grouping.name)[0].groups)
            self.notes.append(f"{grouping.reason}, so each such group counts once. To undo that, add --assume-random")
        accepted, drawn = np.array(self._marks, dtype=bool).reshape(-1, 2).T
        return ScoredFile(
            self.held_out,
            rows,
            spot_checks=SpotChecks(accepted, drawn & accepted) if accepted.any() else None,
            time_column=self.rows.time_column,
            written_by=written_by,
            missing_group=reader.schema.group if self.rows.groups is None else None,
            assume_random=assume_random,
            found_group=grouping.name if grouping else None,
        )

    @cached_property
    def rows(self) -> Rows:
        """Without their texts, if the file has no labels."""
        return self.reader.finished(Rows.join(self._batches))

    @property
    def by_rival(self) -> Scored:
        return Scored.join(self._by_rival)

    def strangest(self, rows: Scored) -> list[dict[str, Any]]:
        found = []
        for row in _strangest(rows, self.held_out):
            text, line = self._strange.get(int(rows.hashes[row]), ("", 0))
            novelty = None if np.isnan(rows.novelty[row]) else float(rows.novelty[row])
            found.append({"text": text, "line": line, "novelty": novelty, "confidence": float(rows.confidence[row])})
        return [entry for entry in found if entry["line"]]

    def _add(self, batch: Rows, records: list[Row]) -> None:
        labelled = self.reader.label is not None
        batch = _respelt(batch, self.pipeline)
        answers, scored = _judged(self.pipeline, batch, ranked=labelled or self.ranked)
        if self.keep_errors:
            self.errors |= {len(self.answers) + row: records[row] for row in np.flatnonzero(scored.wrong).tolist()}
        self.answers += answers
        self._scored.append(scored)
        self._batches.append(replace(batch, answers={}, texts=batch.texts if labelled else [""] * len(batch)))
        if self.rival:
            pipeline, fold_digits = self.rival
            self._by_rival.append(_judged(pipeline, replace(batch, fold_digits=fold_digits))[1])
        if self.by is not None:
            self.values += [record.cells[self.by] for record in records]
        header = self.reader.table.header
        if "decision" in header and "spot_check" in header:
            decision, drawn = header.index("decision"), header.index("spot_check")
            self._marks += [(_says(row.cells[decision], ["accept"]), _says(row.cells[drawn], YES)) for row in records]
        for row in _strangest(scored, self.held_out):
            self._strange.setdefault(int(batch.hashes[row]), (batch.texts[row], records[row].number))


def _says(cell: Any, words: Sequence[str]) -> bool:
    return label_key(literal(cell)) in words


def _tapped(rows: Iterator[Row], seen: deque[Row]) -> Iterator[Row]:
    for row in rows:
        seen.append(row)
        yield row


def _respelt(batch: Rows, pipeline: Pipeline) -> Rows:
    spelling = spellings(pipeline.labels)
    return replace(batch, labels=[spelling.get(label_key(label), label) for label in batch.labels])


def _judged(pipeline: Pipeline, batch: Rows, ranked: bool = False) -> tuple[list[str], Scored]:
    judge = SameLabel() if pipeline.labels else SameWords()
    outputs = pipeline.classify(batch)
    correct = np.where(batch.labelled, judge.correct(outputs.answers, batch.labels), np.nan)
    return outputs.answers, pipeline.score(batch, outputs, correct, ranked)


def _strangest(rows: Scored, held_out: HeldOut) -> np.ndarray:
    """Indices of different new texts. Novelty has ties at 1, and a rewriter has none, so then confidence decides."""
    order = np.lexsort((rows.hashes, rows.confidence, -np.nan_to_num(rows.novelty)))
    order = order[held_out.is_new(rows)[order]]
    first_copies = np.unique(rows.hashes[order], return_index=True)[1]
    return order[np.sort(first_copies)[:STRANGEST]]
