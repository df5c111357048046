"""The files in a labelling's folder. One that a person may have touched is moved aside, and never deleted."""

import itertools
from collections import Counter
from pathlib import Path

import numpy as np

from secondguess.console import note
from secondguess.errors import SecondguessError
from secondguess.files.options import option, parse_mapping
from secondguess.files.spreadsheets import fits_a_cell
from secondguess.files.table import literal
from secondguess.files.writing import write_file
from secondguess.labelling.classes import UNSURE
from secondguess.labelling.progress import PAGE, RESULTS, SHEETS, TYPED, LabelEntry
from secondguess.labelling.result import Result
from secondguess.labelling.rounds import Labelling
from secondguess.labelling.sheets import FORMATS, SheetReader, Tab, write_sheet, write_typed
from secondguess.store.files import checksum, digest, write_text

SURELY_RENAMED = 10  # rows. If a class loses fewer, and has more in the file, those were mere corrections.


class Folder:
    """Each step can be repeated, so a kill at any moment loses nothing."""

    def __init__(self, labelling: Labelling, path: Path) -> None:
        self.labelling = labelling
        self.path = path
        self.sheet = path / f"review.{labelling.source.options.review}"

    def next_sheet(self) -> np.ndarray:
        """Take the labels from all the sheets, write the rows to review now into a new one, and return those rows."""
        while True:
            seen = self.take_labels()
            pending = self.labelling.pending()
            if seen == self._checksums():  # Or else a sheet was saved while we were planning.
                break
        reader = SheetReader(self.labelling)
        for path in filter(Path.exists, (self.path / name for name in SHEETS)):
            rows = sorted(answer.row for tab in reader.read(path) for answer in tab.answers)
            if path != self.sheet or not rows or rows != pending.tolist():
                _set_aside(path)
            else:
                note(f"No label has been saved in the column 'label' of {path} yet.")
        if len(pending):
            self.withdraw_result()
        if len(pending) and not self.sheet.exists():
            write_sheet(self.sheet, self.labelling, pending.tolist())
        return pending

    def take_labels(self) -> dict[Path, str]:
        """Record the corrections and the sheets' labels, all or none. Returns the checksums of the files that stay."""
        labelling = self.labelling
        seen = self._checksums()
        reader = SheetReader(labelling)
        sheets = {path: reader.read(path) for path in seen if path.suffix.lower() in FORMATS}
        listed = reader.read(self.path / TYPED) if (self.path / TYPED).exists() else []
        for path in seen:
            if not sheets.get(path):
                note(f"{path} was not read. A sheet is a .csv or .xlsx file with the columns line, text and label.")
        answers = self._answers([tab for tabs in sheets.values() for tab in tabs])
        if entries := [*self._corrections(listed), *answers]:
            labelling.record(entries)
        if entries or [(answer.row, answer.label) for tab in listed for answer in tab.answers] != [
            *labelling.typed.items()
        ]:
            copy = _set_aside(self.path / TYPED)
            write_typed(self.path / TYPED, labelling)
            if any(tab.has_own_columns for tab in listed):
                note(f"{TYPED} was written anew. Your own columns are in its copy, {copy}.")
        for path, tabs in sheets.items():
            if any(answer.label for tab in tabs for answer in tab.answers) and checksum(path) == seen[path]:
                _set_aside(path)
                del seen[path]
        return seen

    def finish(self, result: Result) -> Path:
        """Write the finished file and the page, unless they are up to date: somebody may have edited that file."""
        progress = self.labelling.progress
        header, rows = result.table()
        file = self.path / f"labelled{self.sheet.suffix}"
        if file.suffix == ".xlsx" and not all(fits_a_cell(literal(cell)) for row in rows for cell in row):
            note("A cell is too long for a workbook, so the finished file is CSV.")
            file = file.with_suffix(".csv")
        page = result.page()
        content = digest(file.name, page, header, repr(rows))
        if content != progress.finished:
            self.withdraw_result()
            progress.finished = content
            self.labelling.save()
        if not (self.path / PAGE).exists():
            write_text(self.path / PAGE, page)
        if not file.exists():
            write_file(file, header, [rows])
        return file

    def withdraw_result(self) -> None:
        for name in (*RESULTS, PAGE):
            _set_aside(self.path / name)

    def _checksums(self) -> dict[Path, str]:
        """Of the reviewers' files. The one that is being labelled may well be `reviews.csv`."""
        paths = [path for path in sorted(self.path.glob("[Rr][Ee][Vv][Ii][Ee][Ww]*")) if path.is_file()]
        return {path: checksum(path) for path in paths if path.resolve() not in self.labelling.source.paths}

    def _answers(self, tabs: list[Tab]) -> list[LabelEntry]:
        """Those that the record lacks. A sheet that is saved again answers the same old question."""
        progress = self.labelling.progress
        recorded = set(progress.record)
        entries = []
        for tab in tabs:
            sheet = progress.sheet_of({answer.row for answer in tab.answers})
            entries += [
                LabelEntry(row, label, tab.origin, sheet) for row, label, _ in sorted(set(tab.answers)) if label
            ]
        return [entry for entry in entries if entry not in recorded]

    def _corrections(self, listed: list[Tab]) -> list[LabelEntry]:
        """Only the latest list can give a row an earlier label back. An older copy would do so by mistake."""
        labelling = self.labelling
        progress = labelling.progress
        key = labelling.classes.key
        held = {(entry.row, key(entry.label)) for entry in progress.record}
        origins = progress.origins()
        entries = []
        changed: dict[int, str] = {}
        stale = []
        for row, label, origin in (answer for tab in listed for answer in tab.answers):
            if not label or key(label) == key(labelling.labels[row]):
                continue
            if (row, key(label)) in held and origin != origins[row]:
                stale.append(row)
                continue
            entries.append(LabelEntry(row, label, TYPED, progress.next_sheet, overrules=row not in changed))
            changed[row] = label
        if stale:
            lines = labelling.source.listed_lines(stale)
            note(f"{TYPED} was an older copy, so its outdated labels were not taken back: line {lines}.")
        self._follow_renames(changed)
        return entries

    def _follow_renames(self, changed: dict[int, str]) -> None:
        """Where all the rows of a class were given one other name, the model's frozen answers take that name too."""
        labelling = self.labelling
        source = labelling.source
        key = labelling.classes.key
        now: dict[str, set[str]] = {}  # for each class, the keys of its rows' labels
        for row, old in labelling.typed.items():
            now.setdefault(key(old), set()).add(key(changed.get(row, old)))
        in_use = set().union(*now.values())
        names = {key(label): label for label in changed.values() if label != UNSURE and labelling.classes.allows(label)}
        gone = {old: new.pop() for old, new in now.items() if len(new) == 1 and old not in in_use}
        renames = {old: names[new] for old, new in gone.items() if new in names}
        own = {name: key(name) for name in set(source.rows.labels) if key(name) in renames}
        counts = Counter(map(key, labelling.typed.values()))
        if halfway := {name: renames[old] for name, old in own.items() if counts[old] >= SURELY_RENAMED}:
            everywhere = option("rename", parse_mapping(source.schema.rename, "rename") | halfway)
            raise SecondguessError(
                f"{TYPED} renames a class that {source.name} has too. To rename it in both, add:\n  {everywhere}"
            )
        labelling.rename_answers({old: new for old, new in renames.items() if old not in own.values()})


def _set_aside(path: Path) -> Path | None:
    """Move it, if it exists, into the folder `earlier`, under a number."""
    if not path.exists():
        return None
    earlier = path.parent / "earlier"
    earlier.mkdir(exist_ok=True)
    names = (earlier / f"{number:02}-{path.name}" for number in itertools.count(1))
    try:
        return path.rename(next(name for name in names if not name.exists()))
    except PermissionError as error:
        raise SecondguessError(f"{path} cannot be moved. Close it, and run the same command again.") from error
