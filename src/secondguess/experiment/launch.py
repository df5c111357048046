"""From overrides to a finished run, or to a sweep of them."""

import math
import shlex
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from secondguess.console import note, printable
from secondguess.errors import EXPECTED, SecondguessError, import_extra
from secondguess.experiment.compose import choices, our_hydra, plain
from secondguess.experiment.overrides import quote
from secondguess.store.cache import Cache
from secondguess.store.plugins import import_plugins
from secondguess.store.runs import Run

LOWER_IS_BETTER = ("aurc", "augrc", "brier", "ece", "nll")


def launch(
    overrides: list[str], sweep: bool, config_dir: str | None, plugins: Sequence[str], show: Callable[[Run], None]
) -> None:
    """An experiment may be a sweep of its own accord. `show` gets each finished run, in the process that made it."""
    given = dict(override.partition("=")[::2] for override in overrides)
    if given.get("hydra/launcher", "basic") != "basic":
        import_extra("submitit", "cluster")
    if given.get("hydra/launcher") == "cluster" and not shutil.which("sbatch"):
        raise SecondguessError("hydra/launcher=cluster needs sbatch on the PATH. Use a login node, or =parallel.")
    if searching := given.get("hydra/sweeper") == "optuna":
        import_extra("optuna", "search")
    with our_hydra(config_dir) as hydra:
        sweep = sweep or searching or hydra.get_mode("config", overrides) == RunMode.MULTIRUN
        right, wrong = ("hydra.sweep.dir", "hydra.run.dir") if sweep else ("hydra.run.dir", "hydra.sweep.dir")
        if wrong in given and right not in given:
            raise SecondguessError(f"This is {'a sweep' if sweep else 'one run'}: use {right}, not {wrong}.")
        if sweep:
            config, job = hydra.compose_config("config", overrides, RunMode.MULTIRUN), partial(_job, plugins, show)
            run_sweep = partial(hydra.multirun, "config", job)
            if "direction" in config.hydra.sweeper:
                _search(run_sweep, config, overrides, given)
            else:
                run_sweep([*overrides, "hydra.mode=MULTIRUN"])
            return
        config = hydra.compose_config("config", overrides, RunMode.RUN)
        HydraConfig.instance().set_config(config)
        show(_run(config, config.hydra, Path(config.hydra.run.dir).absolute(), None))


def _job(plugins: Sequence[str], show: Callable[[Run], None], config: DictConfig) -> float:
    """It returns the objective, to a sweeper that wants one."""
    import_plugins(plugins)  # A launcher may have started a new process.
    settings: Any = HydraConfig.get()
    folder = Path(OmegaConf.to_container(settings.runtime)["output_dir"])  # type: ignore
    note(f"Job {settings.job.num}: {' '.join(_task_overrides(settings))}")
    try:
        show(finished := _run(config, settings, folder, "/".join(folder.parent.parts[-2:])))
    except EXPECTED as error:
        note(f"Job {settings.job.num} failed: {error}")
        with suppress(OSError):
            folder.rmdir()  # Hydra made it, and a refused config leaves it empty.
            if [path.name for path in folder.parent.iterdir()] == ["multirun.yaml"]:
                shutil.rmtree(folder.parent)
        raise
    value = finished.metrics.get("dev", {}).get("confidence", {}).get("calibrated", {}).get(config.objective)
    if value is None and "direction" in settings.sweeper:
        note(f"Job {settings.job.num} has no {config.objective} on dev, and counts as the worst.")
    return (math.inf if config.objective in LOWER_IS_BETTER else -math.inf) if value is None else value


def _search(
    run_sweep: Callable[[list[str]], Any], config: DictConfig, overrides: list[str], given: dict[str, str]
) -> None:
    """In the direction that suits the objective, and seeded, so that the same command repeats and resumes a search."""
    sweeper, folder = config.hydra.sweeper, Path(config.hydra.sweep.dir)
    settings = {"hydra.mode": "MULTIRUN", "hydra.sweep.dir": quote(str(folder))}
    if config.objective not in LOWER_IS_BETTER and "hydra.sweeper.direction" not in given:
        settings["hydra.sweeper.direction"] = "maximize"
    if sweeper.get("sampler", {}).get("seed", 0) is None:
        settings["hydra.sweeper.sampler.seed"] = "0"
    run_sweep([*overrides, *(f"{key}={value}" for key, value in settings.items())])
    if (results := folder / "optimization_results.yaml").exists() and "best_value" in (best := OmegaConf.load(results)):
        chosen = shlex.join(f"{key}={value}" for key, value in best.best_params.items())
        print(printable(f"The best {config.objective} on dev is {best.best_value:.4f}, with {chosen}"))


def _run(config: DictConfig, settings: Any, folder: Path, sweep: str | None) -> Run:
    values = plain(config)
    from secondguess.experiment.run import Launch, run  # A misspelt key is refused before torch has been imported.

    return run(values, folder, Launch(_task_overrides(settings), choices(settings), sweep), Cache.default())


def _task_overrides(settings: Any) -> Any:
    return OmegaConf.to_container(settings.overrides.task)
