"""One call of `secondguess label`: take the labels that were typed, and write the next sheet or the finished file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.labelling.result import Result
from secondguess.labelling.rounds import Labelling, begun, check_rates
from secondguess.labelling.sheets import next_sheet
from secondguess.labelling.source import Source


@dataclass(frozen=True)
class Standing:
    labelling: Labelling
    file: Path  # the sheet to fill in, or the finished file
    pending: int  # rows in that sheet
    result: Result | None  # once it is finished

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        labelling = self.labelling
        most = len(labelling.source.rows) - labelling.budget
        summary = {
            "done": self.result is not None,
            "file": str(self.file),
            "reviewed": int(labelling.reviewed.sum()),
            "forecast": labelling.forecast(self.pending) or most,
        }
        if self.result:
            shares = zip(self.result.classes, *self.result.shares, strict=True)
            summary["shares"] = {name: {"share": share, "low": low, "high": high} for name, share, low, high in shares}
        return summary


def advance(file: Path, folder: Path, max_error: float, assurance: float | None, overrides: Sequence[str]) -> Standing:
    check_rates(max_error, assurance)
    choices = [word for word in overrides if word.startswith("review=")]
    form = choices[-1].removeprefix("review=").lower() if choices else "csv"
    if form not in ("csv", "xlsx"):
        raise SecondguessError(f"review={form}: the sheets can be csv or xlsx.")
    source = Source.read(file, [word for word in overrides if word not in choices])
    sheet = folder / f"review.{form}"
    finished = folder / f"labelled.{form}"
    with begun(source, max_error, assurance, folder) as labelling:
        if pending := len(next_sheet(labelling, sheet)):
            return Standing(labelling, sheet, pending=pending, result=None)
        result = Result(labelling)
        result.write(finished)
        return Standing(labelling, finished, pending=0, result=result)
