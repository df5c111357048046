"""All that a labelling has done so far, and the folder that keeps it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from secondguess.errors import SecondguessError
from secondguess.store.files import write_text

STATE = "progress.json"
TYPED = "typed.csv"
PAGE = "report.html"
SHEETS = ("review.csv", "review.xlsx")
RESULTS = ("labelled.csv", "labelled.xlsx")

Step = Literal["learn", "check", "finish"]


class Round(BaseModel):
    step: Step
    rows: list[int]  # indices, as everywhere here
    reviewed: int  # before it
    forecast: int | None  # of the reviews in all; the first round has no model to make one


class FrozenCheck(BaseModel):
    order: list[int]  # the rows that were open, the surest first
    answers: list[str]  # in that order
    sample: list[int]  # places in that order
    allowed: int  # errors in the sample before the cut


class Progress(BaseModel):
    format: Literal[1] = 1
    rows: int
    fingerprint: dict[str, str]
    max_error: float
    assurance: float
    seed: int
    typed: dict[int, str] = {}  # by row, in the order in which they came
    values: dict[str, bool | int | float] = {}  # the labels that `ask` gave as numbers, by their text
    rounds: list[Round] = []
    check: FrozenCheck | None = None

    def save(self, folder: Path) -> None:
        write_text(folder / STATE, self.model_dump_json())

    def resumed(self, folder: Path, name: str, keep_assurance: bool) -> "Progress":
        """What `folder` holds, if it is about the same file and promise as this new one. `name` is the file's."""
        if not (folder / STATE).exists():
            if found := [file for file in (*SHEETS, *RESULTS, TYPED, PAGE) if (folder / file).exists()]:
                raise SecondguessError(f"{folder} holds {found[0]} but no {STATE}. Choose a new folder.")
            return self
        kept = f"The labels given so far are kept in {folder}"
        try:
            saved = Progress.model_validate_json((folder / STATE).read_bytes())
        except ValidationError as error:
            raise SecondguessError(
                f"{folder / STATE} is damaged, or from a later release. {kept}: copy those of {TYPED} into your file, "
                "and start again in a new folder."
            ) from error
        if changed := [part for part, value in self.fingerprint.items() if saved.fingerprint.get(part) != value]:
            cause = (
                f"it has {self.rows:,} rows, not {saved.rows:,}"
                if self.rows != saved.rows
                else f"its {changed[0]} differ"
            )
            raise SecondguessError(
                f"{name} has changed since this labelling began: {cause}. {kept}. "
                "Restore the file and give the same dataset options as before. Or copy the labels into the new file, "
                "and start again in a new folder."
            )
        asked = {"max_error": self.max_error, "seed": self.seed}
        if not keep_assurance:
            asked["assurance"] = self.assurance
        for key, value in asked.items():
            if saved.check and value != getattr(saved, key):
                raise SecondguessError(
                    f"The check was drawn with {key}={getattr(saved, key)}, which cannot become {value} now: choosing "
                    f"it after the draw would break the promise. {kept}, so go on with the earlier value."
                )
        return saved.model_copy(update=asked)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock of a process that was killed."""
    if folder.is_file():
        raise SecondguessError(f"{folder} is a file. Name a folder for the rounds.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise SecondguessError(f"Another call is labelling in {folder}. Wait for it to end, and try again.") from None
    with held:
        yield
