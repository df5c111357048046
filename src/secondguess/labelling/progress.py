"""All that a labelling has done so far, and the folder that keeps it."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel

from secondguess.errors import SecondguessError
from secondguess.store.files import digest, write_text
from secondguess.store.migrate import labellings

STATE = "progress.json"
TYPED = "typed.csv"
PAGE = "report.html"
SHEETS = ("review.csv", "review.xlsx")
RESULTS = ("labelled.csv", "labelled.xlsx")

Step = Literal["learn", "check", "finish"]


class Goal(BaseModel):
    """It has a rate or a budget."""

    max_error: float | None = None
    budget: int | None = None  # rows to review
    assurance: float
    seed: int


class LabelEntry(NamedTuple):
    """One label that somebody gave, or "" where we asked again."""

    row: int  # an index, as everywhere here
    label: str
    origin: str
    sheet: int  # the number of the sheet that it answers
    overrules: bool = False  # whether it voids the row's earlier labels, and any answer to an earlier sheet


class Round(BaseModel):
    step: Step
    rows: list[int]
    reviewed: int  # before it
    forecast: int | None  # of the reviews in all; the first round has no model to make one


class FrozenCheck(BaseModel):
    order: list[int]  # the rows that were open, the surest first
    answers: list[str]  # in that order
    sample: list[int]  # places in that order
    allowed: int  # errors in the sample before the cut
    confused: dict[int, str] = {}  # by place: the other frozen class that a sampled row was found to have


class Progress(BaseModel):
    format: Literal[2] = 2
    rows: int
    fingerprint: dict[str, str]
    goal: Goal
    overrides: list[str] = []  # those that later calls need not repeat
    classes: list[str] = []  # the only labels that count, if the user listed them
    sheets: list[list[int]] = []  # the rows of each that was handed out; the first has the number 1
    record: list[LabelEntry] = []  # It only grows.
    values: dict[str, bool | int | float] = {}  # the labels that `ask` gave as numbers, by their text
    rounds: list[Round] = []
    check: FrozenCheck | None = None
    finished: str = ""  # a digest of the finished file that was written

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / STATE).exists():
            if found := [file for file in (*SHEETS, *RESULTS, TYPED, PAGE) if (folder / file).exists()]:
                raise SecondguessError(f"{folder} holds {found[0]} but no {STATE}. Choose a new folder.")
            return None
        try:
            saved = labellings.progress(folder / STATE)
            if saved.pop("checksum") != digest(saved):
                raise ValueError("The checksum differs.")
            return cls.model_validate(saved)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise SecondguessError(
                f"{folder / STATE} was edited or damaged, or is from a later release. Restore it. Or copy the labels "
                f"of {folder / TYPED} into your file, and start again in a new folder."
            ) from error

    def save(self, folder: Path) -> None:
        saved = self.model_dump(mode="json")
        write_text(folder / STATE, json.dumps(saved | {"checksum": digest(saved)}))

    @property
    def next_sheet(self) -> int:
        return len(self.sheets) + 1

    def sheet_of(self, rows: set[int]) -> int:
        """The number of the latest sheet that had all these rows, or 0."""
        return max((number for number, sheet in enumerate(self.sheets, 1) if rows.issubset(sheet)), default=0)

    def votes(self) -> dict[int, list[LabelEntry]]:
        """Each row's labels that nothing has overruled. The rows are in the order of their first label."""
        votes: dict[int, list[LabelEntry]] = {}
        since: dict[int, int] = {}
        for entry in self.record:
            if entry.overrules:
                votes[entry.row] = []
                since[entry.row] = entry.sheet
            if entry.label and entry.sheet >= since.get(entry.row, 0):
                votes.setdefault(entry.row, []).append(entry)
        return votes

    def origins(self) -> dict[int, str]:
        """Where each row's votes came from. It changes with every entry, so it tells a stale list of labels."""
        counts = Counter(entry.row for entry in self.record)
        origins = {}
        for row, votes in self.votes().items():
            origins[row] = "; ".join(dict.fromkeys(vote.origin for vote in votes))
            if counts[row] > 1:
                origins[row] += f" (entry {counts[row]})"
        return origins


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock of a process that was killed."""
    if folder.is_file():
        raise SecondguessError(f"{folder} is a file. Name a folder for the rounds.")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise SecondguessError(f"Another call is labelling in {folder}. Wait for it to end, and try again.") from None
    try:
        with held:
            yield
    finally:
        if is_new and {path.name for path in folder.iterdir()} <= {".lock"}:  # The call was refused.
            shutil.rmtree(folder)
