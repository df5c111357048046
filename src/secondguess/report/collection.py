"""The runs under a folder, grouped so that only repeats of one recipe are ever averaged."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.evaluation.bootstrap import Interval, interval
from secondguess.evaluation.metrics import MEASURES
from secondguess.evaluation.scores import confidence_scores
from secondguess.report.table import MISSING
from secondguess.store.files import digest
from secondguess.store.runs import MANIFEST, UNFINISHED, Run, recipe

DRAWS = 500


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
        """Those that can change a result, apart from the seed."""
        pairs = (override.lstrip("+").partition("=") for override in self.first.manifest["overrides"])
        return {key: value for key, _, value in pairs if key.split(".")[0] not in ("seed", "executor", "logger")}

    def cell(self, value: Callable[[Run], float | None]) -> str:
        return mean_and_spread([value(run) for run in self.runs])

    def metric(self, score: str, name: str) -> str:
        return self.cell(lambda run: run.metrics["confidence"].get(score, {}).get(name))

    def gain(self, name: str, over: str = "baseline") -> Interval | None:
        """The calibrated score's metric minus another score's, averaged over seeds.

        One draw of test rows serves both scores and every seed, so the interval is paired. It covers the choice
        of test rows; the spread over seeds stands beside it.
        """
        measure = MEASURES[name]
        pairs = [
            (scores["calibrated"], scores[over]) for scores in (confidence_scores(r.predictions) for r in self.runs)
        ]

        def difference(rows: np.ndarray) -> float:
            return float(
                np.mean([measure(c[rows], y[rows]) - measure(b[rows], z[rows]) for (c, y, _), (b, z, _) in pairs])
            )

        return interval(difference, len(self.first.predictions), DRAWS)


def mean_and_spread(values: list[Any], digits: int = 3) -> str:
    """The mean and the sample standard deviation. One missing value leaves the cell empty."""
    if not values or None in values:
        return MISSING
    spread = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{spread}"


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
        except SecondguessError as error:
            problems.append(str(error))
            continue
        config = digest(recipe(run.config) | {"seed": None}, run.manifest["choices"].get("experiment"))
        key = config, digest(run.manifest["data"], run.manifest["versions"])
        group = groups.setdefault(key, Group())
        if twin := group.by_seed.get(run.config["seed"]):
            problems.append(f"{folder} repeats {twin.folder}, seed and all, and was left out.")
            continue
        if not group.runs and (
            near := next((one for other, one in groups.items() if other[0] == config and one.runs), None)
        ):
            problems.append(f"{folder} is not comparable with {near.first.folder}: their data or versions differ.")
        group.runs.append(run)
    if not groups:
        raise SecondguessError("\n".join([f"There is no finished run under {root}.", *problems]))
    missing = {folder: overrides for folder, overrides in planned.items() if folder not in folders}
    return list(groups.values()), problems + [
        f"The run {path} is missing: {' '.join(one)}" for path, one in missing.items()
    ]
