"""One call of `evaluate`: a run held against a later file, and all that it is asked to write."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.confidence.pipeline import Pipeline
from secondguess.errors import SecondguessError
from secondguess.evaluation import rivals
from secondguess.evaluation.mistakes import mistakes
from secondguess.files.columns import ColumnSpec, distinct_names
from secondguess.files.selecting import add_path
from secondguess.files.table import literal
from secondguess.files.times import looks_like_dates, parse_times
from secondguess.files.writing import output_format, write_file
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.promises import Rule
from secondguess.serving import findings
from secondguess.serving.reading import Reader, RowReader
from secondguess.serving.scored_file import ScoredFile
from secondguess.serving.scoring import Scoring
from secondguess.store.files import write_text
from secondguess.store.guarantees import load_held_out
from secondguess.store.runs import MANIFEST, Run, check_output

USUAL_RATE = 0.05  # for `by`, where no promise is asked for
MOST_VALUES = 200  # of the column `by`


@dataclass(frozen=True)
class FileEvaluation:
    run: Run
    pipeline: Pipeline
    certificate: Certificate | None
    against: Path | None = None
    by: str | None = None
    errors: Path | None = None
    html: Path | None = None
    certify: Path | None = None
    assume_random: bool = False

    def check_outputs(self, data: object) -> None:
        inputs = [Path(data)] if isinstance(data, str | PathLike) else []
        for path in filter(None, (self.html, self.errors)):
            check_output(path, *inputs)
        if self.errors:
            output_format(self.errors)
        folder = self.certify
        inside = folder and folder.resolve().is_relative_to(self.run.folder.resolve())
        if folder and (inside or (folder / MANIFEST).exists() or folder.is_file()):
            raise SecondguessError(f"--certify writes a new run, and {folder} is taken. Choose a new folder.")

    def of(self, reader: RowReader, held_out: HeldOut, rule: Rule | None) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        name = Path(reader.table.name).name
        for flag in ("certify", "against", "errors"):
            if getattr(self, flag) and reader.label is None:
                raise SecondguessError(f"--{flag} needs labels, and {name} has none. Name their column with --label.")
        width = len(reader.table.header)
        old = Run.open(self.against) if self.against else None
        scoring = Scoring(
            reader,
            self.pipeline,
            held_out,
            rival=self._rival(old) if old else None,
            by=self._by_column(reader),
            keep_errors=bool(self.errors),
            ranked=bool(rule and any(promise.of_all for promise in rule.promises)),
        )
        file = scoring.read(bool(self.certify), self.assume_random)

        found = findings.summary(file, self.certificate, rule, self.pipeline.labels, bool(self.certify))
        found["strangest"] = scoring.strangest(file.rows)
        found["notes"] = [*map(str, reader.table.notes), *scoring.notes, *found["notes"], *self._notes(reader, file)]
        if self.pipeline.labels and (labelled := file.counts & file.rows.labelled).any():
            answers = np.array(scoring.answers, dtype=object)[labelled].tolist()
            rows = file.rows.take(labelled)
            found["mistakes"] = mistakes(scoring.rows.take(labelled), answers, rows.wrong, rows.confidence)
        if old:
            found |= _against(file, scoring, old)
        if self.by:
            rule = rule or findings.rule_at(self.certificate, USUAL_RATE)
            found["by"] = findings.by_value(file, _parts(scoring, self.by), rule)
            found["by_promise"] = str(rule.promises[0])
        self._write(found, file, scoring, name, width)
        return found

    def _write(self, found: dict[str, Any], file: ScoredFile, scoring: Scoring, name: str, width: int) -> None:
        if self.errors:
            _write_errors(self.errors, file, scoring, width)
        if self.html:
            from secondguess.report.evaluation_report import page  # matplotlib is slow to import

            write_text(self.html, page(name, found, file.held_out.reference, file.counted))
        if self.certify:
            from secondguess.serving.recertifying import recertified, write_copy

            certificate = recertified(file, self.certificate, self.run.config["guarantee"]["confidence"])
            write_copy(self.run, self.pipeline, certificate, file, name, self.certify)

    def _notes(self, reader: RowReader, file: ScoredFile) -> list[str]:
        if reader.label is None:
            return ["There is no label column, so accuracy is only estimated and no rate is checked."]
        if len(file.sample) and "tagger" in self.run.metrics:
            return ["Here a rewrite must match exactly, which is stricter than the run's own NLU judge."]
        return []

    def _rival(self, old: Run) -> tuple[Pipeline, bool]:
        pipeline = Pipeline.load(old)
        if bool(pipeline.labels) != bool(self.pipeline.labels):
            raise SecondguessError("--against compares two classifiers or two rewriters, not one of each.")
        return pipeline, Reader(old, pipeline.classifier).schema.fold_digits

    def _by_column(self, reader: RowReader) -> int | None:
        if not self.by:
            return None
        spec = ColumnSpec("--by ", self.by, ())
        add_path(reader.table, spec)
        return spec.index_in(reader.table.header, reader.table.name)


def _against(file: ScoredFile, scoring: Scoring, old: Run) -> dict[str, Any]:
    """On the rows that neither run was fitted on."""
    theirs = scoring.by_rival
    rows = file.judges & file.held_out.is_new(file.rows) & load_held_out(old).is_new(theirs)
    if file.unfair or file.accepted_only:
        rows[:] = False
    return {"against": rivals.against(file.rows.take(rows), theirs.take(rows)), "against_rows": int(rows.sum())}


def _parts(scoring: Scoring, column: str) -> np.ndarray:
    """Each row's value, or for a date the Monday of its week."""
    if looks_like_dates(column, scoring.values[:200]):
        times = parse_times(scoring.values, scoring.rows.columns["line"], scoring.reader.table.name)
        if times.dtype.kind == "f":  # since 1970
            times = (times * np.where(times > 1e11, 1e-3, 1)).astype("datetime64[s]")
        mondays = np.busday_offset(times.astype("datetime64[D]"), 0, roll="backward", weekmask="Mon")
        values = np.where(np.isnat(mondays), "", np.datetime_as_string(mondays))
    else:
        values = np.array([literal(value).strip()[:100] for value in scoring.values])
    if (count := len(np.unique(values))) > MOST_VALUES:
        raise SecondguessError(
            f"--by {column}: it has {count:,} values, and the limit is {MOST_VALUES}. Choose another."
        )
    return values


def _write_errors(path: Path, file: ScoredFile, scoring: Scoring, width: int) -> None:
    """Every wrong row, the surest first, with the first `width` columns, which are the user's own."""
    table = scoring.reader.table
    added: dict[str, Any] = {"line": int, "prediction": str, "confidence": float}
    confidence = file.rows.confidence.tolist()
    rows = [
        [*record.cells[:width], record.number, scoring.answers[row], confidence[row]]
        for row, record in sorted(scoring.errors.items(), key=lambda item: -confidence[item[0]])
    ]
    types = [*(table.types or [str] * width)[:width], *added.values()]
    write_file(path, [*distinct_names(table.header[:width], added), *added], [rows], types)
