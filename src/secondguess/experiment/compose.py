"""Hydra composes a config, and launches a sweep of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from secondguess.console import note
from secondguess.errors import SecondguessError
from secondguess.experiment.overrides import to_overrides

_PACKAGE = Path(__file__).parents[1]
ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1]  # in a wheel, or in a clone
CONF = str(ROOT / "conf")
MOST_JOBS = 10_000  # of a sweep, that are looked for


@contextmanager
def our_hydra(config_dir: str | None = None) -> Iterator[Hydra]:
    """A Hydra of our own, whose mistakes read as ours. `hydra.main` would take over sys.argv and the tracebacks.

    Its global state is put back afterwards, since a notebook or a script may use Hydra too.
    """
    store, base, job = ConfigStore.instance(), version.VersionBase.instance(), HydraConfig.instance()
    before = store.repo, base.version_base, job.cfg
    store.repo = {name: group for name, group in store.repo.items() if "hydra" in name or name.startswith("_dummy")}
    try:
        version.setbase("1.3")
        search = create_config_search_path(CONF)
        if config_dir:
            if not Path(config_dir).is_dir():
                raise SecondguessError(f"--config-dir: there is no folder {config_dir}.")
            search.prepend("command-line", f"file://{Path(config_dir).absolute()}", SearchPathQuery(provider="schema"))
        for path in (ROOT / "experiments").glob("*.yaml"):  # Hydra would look in a folder called `experiment`.
            store.store(path.stem, OmegaConf.load(path), group="experiment", package="_global_")
        yield Hydra("secondguess", ConfigLoaderImpl(search))
    except OverrideParseException as error:
        raise SecondguessError(
            f"Cannot read the override {error.override}. Write KEY=VALUE, and quote a value that has special "
            """characters: "KEY='a (b)'". A data file comes before the overrides."""
        ) from error
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error).partition("Config search path")[0].strip()
        if "To append to your config" in message:
            message = f"{message.splitlines()[0]} There is no such key; --show-config lists them all."
        if key := re.match(r"Could not override 'model\.((loss|head)\.[\w.]+)'", message):
            message = f"Write {key[1]}=VALUE, without `model.`, and choose an option that has this key with {key[2]}=."
        if group := re.match(r"Could not override '(loss|head)'\.\s*(No match|Did you)", message):
            message = f"{group[1]}= is for model=lstm, gru, bilstm and transformer. This model has none to choose."
        raise SecondguessError(message) from error
    except ValueError as error:
        if not str(error).startswith("Config group override"):
            raise
        raise SecondguessError("A config group needs the name of an option. For none, leave it out.") from error
    finally:
        store.repo, base.version_base, job.cfg = before


def plain(config: DictConfig, complete: bool = True) -> dict[str, Any]:
    """Without Hydra's own keys, and without `tuned`, which has done its work once the values are resolved."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    try:
        values: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=complete)
    except MissingMandatoryValue as error:
        raise SecondguessError(f"{error.full_key} has no value. Set it with {error.full_key}=VALUE.") from error
    used = {"tuned"} | {"loss", "head"} & set(values.get("model") or ())  # The model holds these two.
    return {key: value for key, value in values.items() if key not in used}


def choices(hydra: Any) -> dict[str, str | None]:
    """The option taken in each config group, from a config's `hydra` node."""
    return {group: option for group, option in hydra.runtime.choices.items() if not group.startswith("hydra")}


def composed(*overrides: str) -> dict[str, Any]:
    """The config that `secondguess run` would use, for scripts and tests."""
    with our_hydra() as hydra:
        return plain(hydra.compose_config("config", to_overrides(overrides), RunMode.RUN))


def planned_jobs(root: Path) -> dict[Path, list[str]]:
    """The folder and overrides of every job of the sweeps under `root`, from the multirun.yaml that Hydra leaves."""
    jobs: dict[Path, list[str]] = {}
    for plan in sorted(root.rglob("multirun.yaml")):
        try:
            jobs |= {plan.parent / str(number): overrides for number, overrides in enumerate(_planned(plan))}
        except Exception as error:  # It may be from someone else, and the finished runs do without it.
            note(f"{plan} cannot be read ({type(error).__name__}), so jobs that never began go unnoticed.")
    return jobs


def _planned(plan: Path) -> list[list[str]]:
    saved: Any = OmegaConf.to_container(OmegaConf.load(plan))
    settings = saved["hydra"]
    if settings["sweep"]["subdir"] != "${hydra.job.num}":
        return []
    asked = [f"{key}={value}" for key, value in (settings["sweeper"].get("params") or {}).items()]
    with our_hydra() as hydra:  # A `glob(*)` stands for the options of a group.
        axes = {
            one.get_key_element(): [*islice(one.sweep_string_iterator(), MOST_JOBS)]
            if one.is_sweep_override()
            else [one.get_value_element_as_str()]
            for one in OverridesParser.create(hydra.config_loader).parse_overrides(
                asked + settings["overrides"]["task"]
            )
        }
    combinations = islice(product(*axes.values()), MOST_JOBS)
    return [[f"{key}={value}" for key, value in zip(axes, values, strict=True)] for values in combinations]
