"""A recipe is the runs that differ only in their seed. Only those are ever averaged."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from secondguess.errors import SecondguessError
from secondguess.evaluation.scores import ScoreColumn, confidence_scores
from secondguess.store.files import digest
from secondguess.store.runs import MANIFEST, UNFINISHED, Run, result_settings


@dataclass(eq=False)
class Recipe:
    runs: list[Run]

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def name(self) -> str:
        return str(self.first.folder)

    @property
    def dataset(self) -> str:
        return self.first.config["dataset"]["name"]

    @property
    def by_seed(self) -> dict[int, Run]:
        return {run.config["seed"]: run for run in self.runs}

    @property
    def overrides(self) -> dict[str, str]:
        """The overrides that can change a result, apart from the seed."""
        pairs = (override.lstrip("+").partition("=") for override in self.first.manifest["overrides"])
        return {key: value for key, _, value in pairs if key.split(".")[0] not in ("seed", "executor", "logger")}

    @cached_property
    def scores(self) -> list[dict[str, ScoreColumn]]:
        """Each run's scores of the test rows, by name."""
        return [confidence_scores(run.predictions) for run in self.runs]


def rows_digest(run: Run) -> str:
    """The same for runs that were tested on the same texts and labels, in the same order."""
    return digest(run.predictions["text"].tolist(), run.predictions["label"].tolist())


def data_digest(run: Run) -> str:
    """The same for runs that may be averaged as far as their data and library versions go."""
    return digest(run.manifest["data"], run.manifest["versions"], rows_digest(run))


def settings_digest(run: Run) -> str:
    """The same for runs whose configs differ only in the seed."""
    return digest(result_settings(run.config) | {"seed": None})


def run_folders(root: Path) -> list[Path]:
    """Of finished and unfinished runs, with a sweep's job 2 before its job 10."""
    folders = {path.parent for name in (MANIFEST, UNFINISHED) for path in root.rglob(name)}
    return sorted(folders, key=lambda path: [part.zfill(8) if part.isdigit() else part for part in path.parts])


def find_recipes(folders: Iterable[Path]) -> tuple[list[Recipe], list[str]]:
    """The recipes, and a sentence for each run that could not join one."""
    recipes: dict[tuple[str, str], Recipe] = {}
    first_with: dict[str, Path] = {}
    problems = []
    for folder in folders:
        try:
            run = Run.open(folder)
            data = data_digest(run)
        except SecondguessError as error:
            problems.append(str(error))
            continue
        settings = digest(settings_digest(run), run.manifest["choices"].get("experiment"))
        if (settings, data) not in recipes:
            recipes[settings, data] = Recipe([run])
            if first_with.setdefault(settings, folder) != folder:
                problems.append(
                    f"{folder} is not comparable with {first_with[settings]}: their data or versions differ."
                )
        elif twin := recipes[settings, data].by_seed.get(run.config["seed"]):
            problems.append(f"{folder} repeats {twin.folder}, seed and all, and was left out.")
        else:
            recipes[settings, data].runs.append(run)
    return list(recipes.values()), problems


class Labels(NamedTuple):
    """What tells some recipes apart in a table."""

    header: list[str]
    cells: dict[Recipe, list[str]]
    names: dict[Recipe, str]  # the same in one phrase
    notes: list[str]


def label(recipes: list[Recipe]) -> Labels:
    """The overrides that differ. Where those are too many or too few, the folders, with the overrides in notes."""
    given = dict.fromkeys(key for recipe in recipes for key in recipe.overrides)
    keys = [key for key in given if len({recipe.overrides.get(key) for recipe in recipes}) > 1]
    cells, settings = {}, {}
    for recipe in recipes:
        cells[recipe] = [recipe.overrides.get(key, "(default)") for key in keys]
        own = " ".join(f"{key}={recipe.overrides[key]}" for key in keys if key in recipe.overrides)
        settings[recipe] = own or "the defaults"
    if 0 < len(keys) <= 3 and len(set(settings.values())) == len(recipes):
        return Labels(keys, cells, settings, caveats(settings))
    folders = {recipe: "/".join(recipe.first.folder.parts[-2:]) for recipe in recipes}
    notes = [f"{folders[recipe]}: {settings[recipe]}." for recipe in recipes if keys]
    return Labels(["run"], {recipe: [name] for recipe, name in folders.items()}, folders, notes + caveats(folders))


def caveats(names: dict[Recipe, str]) -> list[str]:
    """Where a comparison of the named recipes does not measure the settings that differ among them."""
    unheard = []
    alike: dict[str, list[str]] = {}
    for recipe, name in names.items():
        if count := sum(run.networks_had_no_say for run in recipe.runs):
            unheard.append(f"{name} ({count} of {len(recipe.runs)} runs)")
        outputs = [
            (run.predictions["prediction"].tolist(), run.predictions["confidence"].tolist()) for run in recipe.runs
        ]
        alike.setdefault(digest(outputs), []).append(name)
    notes = [
        f"{' and '.join(twins)} gave the very same answers and confidences: what differs between them had no effect."
        for twins in alike.values()
        if len(twins) > 1
    ]
    if unheard:
        notes.append(
            f"The second opinions alone answered in {', '.join(unheard)}, because the networks added nothing clear "
            "on dev. To measure the networks, run with fusion=false."
        )
    return notes
