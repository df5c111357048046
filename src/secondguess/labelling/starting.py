"""Begin a labelling or resume one, unless its bound would be false."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.console import note
from secondguess.errors import SecondguessError
from secondguess.files.labels import label_key
from secondguess.files.options import option, parse_mapping, quoted_names
from secondguess.files.table import literal
from secondguess.guarantee.checks import errors_stop_dead
from secondguess.labelling.classes import Classes
from secondguess.labelling.progress import Goal, Progress, locked
from secondguess.labelling.rounds import Labelling
from secondguess.labelling.sheets import decoded
from secondguess.labelling.source import LabelSource
from secondguess.serving.terms import check_share

REMEMBERED = ("review", "dataset.rename", "dataset.train")
MISSING = {"na", "n/a", "<na>", "nan", "null", "\\n", "-", "--", "todo", "tbd", "unlabeled", "unlabelled"}
MISSING_OR_CLASS = {"none", "unknown", "missing", "pending", "?", ".", "-1"}  # suspect if no label is empty
TRUST = "trust_labels=true"


@dataclass(frozen=True)
class LabelRequest:
    """What a call asks for. Without an assurance or classes, a folder keeps its own."""

    max_error: float | None
    budget: int | None
    assurance: float | None
    classes: str | PathLike[str] | Sequence[Any] | None
    overrides: Sequence[str]

    def __post_init__(self) -> None:
        if (self.max_error is None) == (self.budget is None):
            raise SecondguessError("Give either a rate, such as --max-error 0.05, or a budget, such as --budget 500.")
        if self.budget is None:
            check_share(self.max_error, "The error rate", "0.05 for 5%")
        elif not isinstance(self.budget, Integral) or self.budget < 1:
            raise SecondguessError(f"The budget must be a number of rows, such as 500; got {self.budget!r}.")
        if self.assurance is not None:
            check_share(self.assurance, "The assurance", "0.95 for 95%")


@contextmanager
def begun(data: Any, request: LabelRequest, folder: Path | None) -> Iterator[Labelling]:
    """A new labelling of a file or a frame, or the one in `folder`, which is locked meanwhile."""
    with locked(folder) if folder else nullcontext():
        saved = Progress.load(folder) if folder else None
        words = (*(saved.overrides if saved else ()), *request.overrides)
        overrides = {word.lstrip("+").partition("=")[0]: word for word in words}
        source = LabelSource.read(data, list(overrides.values()))
        assurance = request.assurance or (saved.goal.assurance if saved else source.options.confidence)
        goal = Goal(max_error=request.max_error, budget=request.budget, assurance=assurance, seed=source.options.seed)
        progress = saved or Progress(rows=len(source.rows), fingerprint=source.fingerprints[0], goal=goal)
        progress.overrides = [overrides[key] for key in REMEMBERED if key in overrides]
        if request.classes is not None:
            progress.classes = _listed(request.classes)
        if saved:
            _check_resumable(saved, source, goal)
        labelling = Labelling(source, progress, goal, folder)
        _check_names(source, labelling.classes)
        if not saved and source.options.trust_labels != "true":
            _check_reviewed(source, labelling.classes)
        if not saved:
            for message in source.notes:
                note(message)
        yield labelling


def _listed(classes: str | PathLike[str] | Sequence[Any]) -> list[str]:
    if isinstance(classes, str | PathLike):
        path = Path(classes).expanduser()
        if not path.is_file():
            raise SecondguessError(f"There is no file {path}. --classes takes a text file with one class a line.")
        classes = decoded(path.read_bytes())[0].splitlines()
    names = [name for name in (literal(value).strip() for value in classes) if name]
    if len(set(names)) < 2 or any("\0" in name for name in names):
        raise SecondguessError("--classes takes a text file with one class a line, and at least two of them.")
    return names


def _check_resumable(saved: Progress, source: LabelSource, goal: Goal) -> None:
    if saved.fingerprint not in source.fingerprints:
        part = next(part for part, value in source.fingerprints[0].items() if saved.fingerprint.get(part) != value)
        rows = len(source.rows)
        cause = f"its {part} differ" if rows == saved.rows else f"it has {rows:,} rows, not {saved.rows:,}"
        raise SecondguessError(
            f"{source.name} has changed since this labelling began: {cause}. The labels given so far are kept. "
            "Restore the file and give the same dataset options as before. Or copy the labels into the new file, "
            "and start again in a new folder."
        )
    drawn = saved.goal.model_dump(exclude_none=True)
    if goal.budget:  # A rate may give way to a budget, which draws a fresh sample.
        drawn.pop("max_error", None)
    for key, value in drawn.items():
        if saved.check and getattr(goal, key) != value:
            raise SecondguessError(
                f"The check was drawn with {key}={value}, which cannot become another now: choosing it after the "
                "draw would break the promise. The labels given so far are kept, so go on with the earlier value."
            )


def _check_names(source: LabelSource, classes: Classes) -> None:
    """Among the labels that came with the file."""
    classes.among(source.rows.labels)  # It refuses too many.
    if unlisted := [name for name in dict.fromkeys(source.rows.labels) if name and not classes.allows(name)]:
        raise SecondguessError(
            f"{source.name} has labels that are not among the classes: {quoted_names(unlisted)}. Add them to the "
            f"list, or give each its class with dataset.rename. To read one as no label, add:\n"
            f"  {_as_missing(source, unlisted[:1])}"
        )


def _check_reviewed(source: LabelSource, classes: Classes) -> None:
    """The labels that came with the file count as reviewed, so the promise does not cover their errors."""
    labels = source.rows.labels
    marks = MISSING if "" in labels else MISSING | MISSING_OR_CLASS
    named = {*classes.listed, *map(label_key, source.naming.renames.values())}
    if missing := [name for name in dict.fromkeys(labels) if label_key(name) in marks - named]:
        raise SecondguessError(
            f"{source.name} has the label {quoted_names(missing)}. If that is a class, add {TRUST}, or list it with "
            f"--classes. If it means that a row has no label, add:\n  {_as_missing(source, missing)}"
        )
    if column := source.scored_by():
        raise SecondguessError(
            f"Each label in {source.name} has a '{column}', as a model's answers do. If people checked them "
            f"all, add {TRUST}. If they are answers, add:\n  {option('prediction', source.schema.label)}"
        )
    if _look_copied(source, classes):
        raise SecondguessError(
            f"The labels in {source.name} look copied from its answers, at least from the confident ones, and the "
            "promise would not cover their errors. Empty those that nobody checked, or ignore them all with "
            f"dataset.label=''. If people checked them all, add {TRUST}."
        )


def _as_missing(source: LabelSource, names: list[str]) -> str:
    return option("rename", parse_mapping(source.schema.rename, "rename") | dict.fromkeys(names, ""))


def _look_copied(source: LabelSource, classes: Classes) -> bool:
    given = source.rows.labelled
    if not source.rows.logged or given.sum() < 50:
        return False
    logged = source.logged(classes.among(source.rows.labels))
    pairs = zip(logged.answers, source.rows.labels, strict=True)
    wrong = np.array([label_key(answer) != label_key(label) for answer, label in pairs])
    rated = given & ~np.isnan(logged.posterior)
    return wrong[given].mean() <= 0.01 or errors_stop_dead(logged.posterior[rated], 1.0 * wrong[rated])[0] <= 0.01
