"""Hydra composes a config from overrides, and spells out the jobs of a sweep."""

import re
from collections.abc import Iterator, Sequence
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
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from secondguess.console import note
from secondguess.errors import SecondguessError
from secondguess.experiment.overrides import to_overrides
from secondguess.experiment.unread import refuse_unread

_PACKAGE = Path(__file__).parents[1]
ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1]  # in a wheel, or in a clone
CONF = str(ROOT / "conf")
MOST_JOBS = 10_000  # of a sweep, that are looked for
VECTOR_LENGTH = 2.4  # that word vectors start with; longer ones make explanations noisier


def _embedding_scale(vectors: str | None, size: object, usual: float) -> float:
    """The default of `model.embedding_scale`. A `size` that is no size is refused later."""
    return round(VECTOR_LENGTH / size**0.5, 3) if vectors and isinstance(size, int) and size > 0 else usual


OmegaConf.register_new_resolver("secondguess.embedding_scale", _embedding_scale, replace=True)


def composed(*arguments: str) -> dict[str, Any]:
    """The config that `secondguess run` would use."""
    overrides = to_overrides(arguments)
    with our_hydra() as hydra:
        config = hydra.compose_config("config", overrides, RunMode.RUN)
        refuse_unread(overrides, [config])
        return plain(config)


def as_yaml(overrides: list[str], sweep: bool, config_dir: str | None) -> str:
    """Every key with its value, also where some have none yet."""
    with our_hydra(config_dir) as hydra:
        config = hydra.compose_config("config", overrides, RunMode.MULTIRUN if sweep else RunMode.RUN)
        return OmegaConf.to_yaml(plain(config, complete=False))


@contextmanager
def our_hydra(config_dir: str | None = None) -> Iterator[Hydra]:
    """A Hydra of our own, whose mistakes read as ours. `hydra.main` would take over sys.argv and the tracebacks."""
    if config_dir and not Path(config_dir).is_dir():
        raise SecondguessError(f"--config-dir: there is no folder {config_dir}.")
    with _clean_store() as store, _in_our_words():
        version.setbase("1.3")
        search = create_config_search_path(CONF)
        if config_dir:
            search.prepend("command-line", f"file://{Path(config_dir).absolute()}", SearchPathQuery(provider="schema"))
        for path in (ROOT / "experiments").glob("*.yaml"):  # Hydra would look in a folder called `experiment`.
            store.store(path.stem, OmegaConf.load(path), group="experiment", package="_global_")
        yield Hydra("secondguess", ConfigLoaderImpl(search))


@contextmanager
def _clean_store() -> Iterator[ConfigStore]:
    """Hydra's global state is put back afterwards, since a notebook or a script may use Hydra too."""
    store = ConfigStore.instance()
    base = version.VersionBase.instance()
    job = HydraConfig.instance()
    before = store.repo, base.version_base, job.cfg
    store.repo = {name: group for name, group in store.repo.items() if "hydra" in name or name.startswith("_dummy")}
    try:
        yield store
    finally:
        store.repo, base.version_base, job.cfg = before


@contextmanager
def _in_our_words() -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        raise SecondguessError(
            f"Cannot read the override {error.override}. Write KEY=VALUE, and quote a value that has special "
            """characters: "KEY='a (b)'". A data file comes before the overrides."""
        ) from error
    except (HydraException, OmegaConfBaseException) as error:
        raise SecondguessError(_reworded(str(error))) from error
    except ValueError as error:
        if not str(error).startswith("Config group override"):
            raise
        raise SecondguessError("A config group needs the name of an option. For none, leave it out.") from error


def _reworded(message: str) -> str:
    if key := re.match(r"Could not override 'model\.((loss|head)\.[\w.]+)'", message):
        return f"Write {key[1]}=VALUE, without `model.`, and choose an option that has this key with {key[2]}=."
    if group := re.match(r"Could not override '(loss|head)'\.\s*(No match|Did you)", message):
        return f"{group[1]}= is for model=lstm, gru, bilstm and transformer. This model has none to choose."
    if "To append to your config" in message:
        return f"{message.splitlines()[0]} There is no such key; --show-config lists them all."
    return message.partition("Config search path")[0].strip()


def plain(config: DictConfig, complete: bool = True) -> dict[str, Any]:
    """The resolved values, without Hydra's own keys and those that only lend their values to others."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    try:
        values: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=complete)
    except MissingMandatoryValue as error:
        raise SecondguessError(f"{error.full_key} has no value. Set it with {error.full_key}=VALUE.") from error
    values.pop("tuned", None)
    for key in ("loss", "head"):
        if key in (values.get("model") or ()):
            values.pop(key, None)
    if isinstance(values.get("features"), dict):  # A later config leaves a feature out by setting it to null.
        values["features"] = {name: feature for name, feature in values["features"].items() if feature is not None}
    return values


def sweep_jobs(hydra: Hydra, params: dict[str, Any] | None, overrides: Sequence[str]) -> Iterator[list[str]]:
    """The overrides of each job of a sweep. `params` is the config's `hydra.sweeper.params`."""
    asked = [f"{key}={value}" for key, value in (params or {}).items()]
    parser = OverridesParser.create(hydra.config_loader)  # A `glob(*)` stands for the options of a group.
    axes = {axis.get_key_element(): _choices(axis) for axis in parser.parse_overrides([*asked, *overrides])}
    return map(list, islice(product(*axes.values()), MOST_JOBS))


def _choices(axis: Override) -> list[str]:
    key = axis.get_key_element()
    value = axis.value()
    if isinstance(value, IntervalSweep):
        return [f"{key}={value.start}"]
    if axis.is_sweep_override():
        return [f"{key}={choice}" for choice in islice(axis.sweep_string_iterator(), MOST_JOBS)]
    return [str(axis.input_line)]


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
    if settings["sweep"]["subdir"] != "${hydra.job.num}" or is_search(settings["sweeper"]):
        return []
    with our_hydra() as hydra:
        return list(sweep_jobs(hydra, settings["sweeper"].get("params"), settings["overrides"]["task"]))


def is_search(sweeper: DictConfig | dict[str, Any]) -> bool:
    """Whether the sweeper chooses its jobs as it goes, by their results."""
    return "direction" in sweeper
