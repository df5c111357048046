"""`secondguess run`: Hydra composes the config, and launches a job or a sweep of them."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from secondguess.console import note
from secondguess.errors import EXPECTED, SecondguessError, exit_with, import_extra
from secondguess.experiment.compose import CONF, plain, register_experiments, to_overrides


def main(arguments: Namespace) -> None:
    flags = ["--multirun"] * arguments.multirun + ["--cfg", "job"] * arguments.show_config
    if arguments.config_dir:
        flags += ["--config-dir", arguments.config_dir]
    overrides = to_overrides(arguments.overrides, arguments.multirun)
    if any(override.startswith("hydra/launcher=") and not override.endswith("=basic") for override in overrides):
        import_extra("submitit", "cluster")
    register_experiments()
    # Hydra reads only sys.argv, and would print its own tracebacks.
    with patch.object(sys, "argv", ["secondguess", *flags, *overrides]), patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
        try:
            hydra.main(CONF, "config", version_base="1.3")(job)()
        except OverrideParseException as error:
            raise SecondguessError(
                f"Cannot read the override {error.override}. Write KEY=VALUE, and quote a value that has special "
                """characters: "KEY='a (b)'". A data file comes before the overrides."""
            ) from error
        except (HydraException, OmegaConfBaseException) as error:
            message = str(error).partition("Config search path")[0].strip()
            if "To append to your config" in message:
                message = f"{message.splitlines()[0]} There is no such key; --show-config lists them all."
            raise SecondguessError(message) from error


def job(config: DictConfig) -> None:
    from secondguess.experiment import run as pipeline  # A misspelt key is refused before torch has been imported.
    from secondguess.report import terminal
    from secondguess.store.cache import Cache

    settings: Any = HydraConfig.get()
    overrides: Any = OmegaConf.to_container(settings.overrides.task)
    choices = {group: option for group, option in settings.runtime.choices.items() if not group.startswith("hydra")}
    folder, sweeping = Path(OmegaConf.to_container(settings.runtime)["output_dir"]), settings.mode == RunMode.MULTIRUN  # type: ignore
    given: Any = OmegaConf.to_container(settings.overrides.hydra)
    right, wrong = ("hydra.sweep.dir", "hydra.run.dir") if sweeping else ("hydra.run.dir", "hydra.sweep.dir")
    if {right, wrong} & {override.partition("=")[0] for override in given} == {wrong}:
        exit_with(SecondguessError(f"This is {'a sweep' if sweeping else 'one run'}: use {right}, not {wrong}."))
    if sweeping:
        note(f"Job {settings.job.num}: {' '.join(overrides)}")
    launch = pipeline.Launch(overrides, choices, "/".join(folder.parent.parts[-2:]) if sweeping else None)
    try:
        run = pipeline.run(plain(config), folder, launch, Cache.default())
    except EXPECTED as error:
        if not sweeping:
            exit_with(error)  # Hydra would put a line of its own before the message.
        note(f"Job {settings.job.num} failed: {error}")
        raise
    terminal.show_run(run)
