"""The runs under a folder, grouped so that only repeats of one recipe are ever averaged."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.evaluation.bootstrap import Interval
from secondguess.evaluation.scores import ALONE, Score, confidence_scores
from secondguess.report.measuring import difference, value
from secondguess.report.table import MISSING, numeric
from secondguess.store.files import digest
from secondguess.store.runs import MANIFEST, UNFINISHED, Run, result_settings

DIGITS = {"aurc": 4, "augrc": 4}  # for the metrics that need more than 3
SEEDS = "With several seeds, a cell is their mean ± their standard deviation."
INTERVALS = "A difference has a paired 95% bootstrap interval over test texts, and is bold only if that excludes zero."


@dataclass
class Group:
    """Runs of one config on the same data, with different seeds."""

    runs: list[Run] = field(default_factory=list)

    @property
    def first(self) -> Run:
        return self.runs[0]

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
    def scores(self) -> list[dict[str, Score]]:
        """The confidence scores of each run, by name."""
        return [confidence_scores(run.predictions) for run in self.runs]

    @property
    def parts(self) -> list[str]:
        """The scores of those of a fusion's parts whose own answers were saved, the main classifier's first."""
        names = self.scores[0]
        return [name for name in names if name.startswith(ALONE)] or ["ensemble"] * ("ensemble" in names)

    @property
    def fusion_decides(self) -> bool:
        """Whether the fusion changed any of the main classifier's answers. An audit never does."""
        return "audit" not in self.first.metrics and any(
            (run.predictions[f"{main}_prediction"] != run.predictions["prediction"]).any()
            for run in self.runs
            for main in self.parts[:1]
        )

    @property
    def calibrator_input(self) -> str:
        """The score that the calibrator starts from: the consensus if there is one, unless it returns the baseline."""

        def is_baseline(scores: dict[str, Score]) -> bool:
            if "baseline" not in scores:
                return False
            rated = ~np.isnan(baseline := scores["baseline"].values)
            return np.array_equal(scores["calibrated"].values[rated].clip(0, 1), baseline[rated].clip(0, 1))

        own = self.first.metrics.get("audit", {}).get("given")  # An audit starts from the model's own confidence.
        if "consensus" in self.scores[0] and not own and not all(map(is_baseline, self.scores)):
            return "consensus"
        return "baseline"

    def metric(self, score: str, name: str) -> str:
        values = [value(run, scores, score, name) for run, scores in zip(self.runs, self.scores, strict=True)]
        return mean_and_spread(values, DIGITS.get(name, 3))

    def gain(self, name: str, of: str = "calibrated", over: str | None = None) -> Interval | None:
        """One score's metric minus another's, averaged over seeds. By default, what the calibrator adds."""
        over = over or self.calibrator_input
        if not all(of in scores and over in scores for scores in self.scores):
            return None
        return difference(self.first, [(scores[of], scores[over]) for scores in self.scores], name)


def rows_digest(run: Run) -> str:
    """The same for runs that were tested on the same texts and labels, in the same order."""
    return digest(*(run.predictions[column].tolist() for column in ("text", "label")))


def data_digest(run: Run) -> str:
    """The same for runs that may be averaged as far as their data and library versions go."""
    return digest(run.manifest["data"], run.manifest["versions"], rows_digest(run))


def recipe_digest(run: Run) -> str:
    """The same for runs whose configs differ only in the seed."""
    return digest(result_settings(run.config) | {"seed": None})


def mean_and_spread(values: list[Any], digits: int = 3) -> str:
    """The mean and the sample standard deviation. One missing value leaves the cell empty."""
    if not values or None in values:
        return MISSING
    mean = np.mean(values)
    if len(values) == 1:
        return numeric(f"{mean:.{digits}f}", value=mean)
    spread = np.std(values, ddof=1)
    return numeric(f"{mean:.{digits}f} ± {spread:.{digits}f}", value=mean, sd=spread)


def varied(groups: list[Group]) -> tuple[list[str], list[list[str]], list[str]]:
    """Column names and each group's values: the overrides that differ among them.

    Where those are too many or do not tell the groups apart, the folder names each, and notes give the overrides.
    """
    keys = list(dict.fromkeys(key for group in groups for key in group.overrides))
    keys = [key for key in keys if len({group.overrides.get(key) for group in groups}) > 1]
    rows = [[group.overrides.get(key, "(default)") for key in keys] for group in groups]
    if 0 < len(keys) <= 3 and len(set(map(tuple, rows))) == len(rows):
        return keys, rows, []
    names = ["/".join(group.first.folder.parts[-2:]) for group in groups]
    settings = (", ".join(f"{key}={one.overrides[key]}" for key in keys if key in one.overrides) for one in groups)
    notes = [f"{name}: {text or 'the defaults'}." for name, text in zip(names, settings, strict=True) if keys]
    return ["run"], [[name] for name in names], notes


def collect(root: Path, planned: dict[Path, list[str]]) -> tuple[list[Group], list[str]]:
    """The groups, and a sentence for each run that could not join one, or was `planned` and never began."""
    if not root.is_dir():
        raise SecondguessError(f"There is no folder {root}.")
    groups: dict[tuple[str, str], Group] = {}
    problems = []
    folders = {path.parent for name in (MANIFEST, UNFINISHED) for path in root.rglob(name)}
    for folder in sorted(folders, key=lambda path: [part.zfill(8) if part.isdigit() else part for part in path.parts]):
        try:
            run = Run.open(folder)
            data = data_digest(run)
        except SecondguessError as error:
            problems.append(str(error))
            continue
        config = digest(recipe_digest(run), run.manifest["choices"].get("experiment"))
        group = groups.setdefault((config, data), Group())
        if twin := group.by_seed.get(run.config["seed"]):
            problems.append(f"{folder} repeats {twin.folder}, seed and all, and was left out.")
            continue
        near = next((one for other, one in groups.items() if other[0] == config and one.runs), None)
        if near and not group.runs:
            problems.append(f"{folder} is not comparable with {near.first.folder}: their data or versions differ.")
        group.runs.append(run)
    if not groups:
        raise SecondguessError("\n".join([f"There is no finished run under {root}.", *problems]))
    problems += [f"The run {path} is missing: {' '.join(one)}" for path, one in planned.items() if path not in folders]
    return list(groups.values()), problems
