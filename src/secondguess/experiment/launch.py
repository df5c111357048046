"""From overrides to a finished run, or to a sweep of them."""

import math
import shlex
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from secondguess.console import note, printable
from secondguess.errors import EXPECTED, SecondguessError, Stopped, exit_with, import_extra
from secondguess.evaluation.metrics import describe, objective_parts
from secondguess.experiment.compose import is_search, our_hydra, plain, sweep_jobs
from secondguess.experiment.overrides import key_of, quote
from secondguess.experiment.unread import refuse_unread
from secondguess.store.cache import Cache
from secondguess.store.plugins import import_plugins
from secondguess.store.runs import MANIFEST, Run

SweepJob = Callable[[DictConfig], float]


def launch(
    overrides: list[str], sweep: bool, config_dir: str | None, plugins: Sequence[str], show: Callable[[Run], None]
) -> None:
    """An experiment may be a sweep of its own accord. `show` gets each finished run, in the process that made it."""
    given = {key_of(override): override.partition("=")[2] for override in overrides}
    _check_extras(given)
    with our_hydra(config_dir) as hydra:
        if sweep or given.get("hydra/sweeper") == "optuna" or hydra.get_mode("config", overrides) == RunMode.MULTIRUN:
            if "hydra.run.dir" in given and "hydra.sweep.dir" not in given:
                raise SecondguessError("This is a sweep: use hydra.sweep.dir, not hydra.run.dir.")
            _sweep(hydra, overrides, partial(_job, plugins, show))
            return
        if "hydra.sweep.dir" in given and "hydra.run.dir" not in given:
            raise SecondguessError("This is one run: use hydra.run.dir, not hydra.sweep.dir.")
        if "objective" in given:
            raise SecondguessError("objective would have no effect: it is for a search. Leave it out.")
        config = hydra.compose_config("config", overrides, RunMode.RUN)
        refuse_unread(overrides, [config])
        HydraConfig.instance().set_config(config)
        show(_run(config, Path(config.hydra.run.dir).absolute(), sweep=None))


def _check_extras(given: dict[str, str]) -> None:
    launcher = given.get("hydra/launcher", "basic")
    if launcher != "basic":
        import_extra("submitit", "cluster")
    if launcher == "cluster" and not shutil.which("sbatch"):
        raise SecondguessError("hydra/launcher=cluster needs sbatch on the PATH. Use a login node, or =parallel.")
    if given.get("hydra/sweeper") == "optuna":
        import_extra("optuna", "search")


def _sweep(hydra: Hydra, overrides: list[str], job: SweepJob) -> None:
    config = hydra.compose_config("config", overrides, RunMode.MULTIRUN)
    jobs = sweep_jobs(hydra, config.hydra.sweeper.get("params"), overrides)
    refuse_unread(overrides, (hydra.compose_config("config", own, RunMode.RUN) for own in jobs))
    folder = Path(config.hydra.sweep.dir)
    overrides = [*overrides, "hydra.mode=MULTIRUN", f"hydra.sweep.dir={quote(str(folder))}"]
    try:
        if is_search(config.hydra.sweeper):
            _search(hydra, config, overrides, job)
        else:
            hydra.multirun("config", job, overrides)
    finally:
        if [path.name for path in folder.glob("*")] == ["multirun.yaml"]:  # Every job was refused.
            shutil.rmtree(folder)


def _search(hydra: Hydra, config: DictConfig, overrides: list[str], job: SweepJob) -> None:
    """In the direction that suits the objective, and seeded, so that the same command repeats and resumes a search."""
    sweeper = config.hydra.sweeper
    defaults = []
    if not _lower_is_better(config):
        defaults.append("hydra.sweeper.direction=maximize")
    if sweeper.get("sampler", {}).get("seed", 0) is None:
        defaults.append("hydra.sweeper.sampler.seed=0")
    if sweeper.get("max_failure_rate") == 0:
        defaults.append("hydra.sweeper.max_failure_rate=1.0")
    try:
        hydra.multirun("config", job, [*defaults, *overrides])
    except ValueError as error:
        if not str(error).startswith("No trials are completed"):
            raise
        raise SecondguessError("Every job of the search failed, for the causes given above.") from error
    _say_best(Path(config.hydra.sweep.dir), config.objective)


def _say_best(folder: Path, objective: str) -> None:
    results = folder / "optimization_results.yaml"
    best = OmegaConf.load(results) if results.exists() else DictConfig({})
    if "best_value" not in best:
        return
    trials = [Run.open(manifest.parent) for manifest in folder.glob(f"*/{MANIFEST}")]
    values = {tuple(trial.manifest["overrides"]): _objective_value(trial, objective) for trial in trials}
    if unheard := sum(trial.networks_had_no_say for trial in trials):
        note(
            f"The second opinions alone answered in {unheard} of {len(trials)} trials, because the networks added "
            "nothing clear on dev. To tune the networks, search with fusion=false."
        )
    if len(values) > 1 and len(set(values.values())) == 1:
        print(printable(f"No setting is best: every trial has the same {objective} on dev, {best.best_value:.4f}."))
    else:
        chosen = shlex.join(f"{key}={value}" for key, value in best.best_params.items())
        print(printable(f"The best {objective} on dev is {best.best_value:.4f}, with {chosen}"))


def _job(plugins: Sequence[str], show: Callable[[Run], None], config: DictConfig) -> float:
    """One job of a sweep. It returns the objective, to a sweeper that wants one."""
    import_plugins(plugins)  # A launcher may have started a new process.
    settings = HydraConfig.get()
    name = f"Job {settings.job.num}"
    folder = Path(_as_typed(settings.runtime)["output_dir"])
    note(f"{name}: {' '.join(_as_typed(settings.overrides)['task'])}")
    try:
        finished = _run(config, folder, sweep="/".join(folder.parent.parts[-2:]))
        show(finished)
    except Stopped as error:
        exit_with(error)  # Hydra would keep an exception for the end of the sweep.
    except EXPECTED as error:
        note(f"{name} failed: {error}")
        with suppress(OSError):
            folder.rmdir()  # Hydra made it, and a refused config leaves it empty.
        raise
    value = _objective_value(finished, config.objective)
    if value is not None:
        return value
    if is_search(settings.sweeper):
        note(f"{name} has no {config.objective} on dev, and counts as the worst.")
    return math.inf if _lower_is_better(config) else -math.inf


def _objective_value(run: Run, objective: str) -> float | None:
    score, metric = objective_parts(objective)
    return run.metrics.get("dev", {}).get("confidence", {}).get(score, {}).get(metric)


def _lower_is_better(config: DictConfig) -> bool:
    return describe(objective_parts(config.objective)[1]).lower_is_better


def _run(config: DictConfig, folder: Path, sweep: str | None) -> Run:
    values = plain(config)
    from secondguess.experiment.run import Launch, run  # A misspelt key is refused before torch has been imported.

    settings = HydraConfig.get()
    choices = {group: option for group, option in settings.runtime.choices.items() if not group.startswith("hydra")}
    asked = Launch(overrides=_as_typed(settings.overrides)["task"], choices=choices, sweep=sweep)
    return run(values, folder, asked, Cache.default())


def _as_typed(node: object) -> Any:
    """One of Hydra's own nodes, where a `${...}` is a user's text."""
    return OmegaConf.to_container(node, resolve=False)
