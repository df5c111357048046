"""Where the configs are, and how a user's words get through Hydra's grammar unchanged."""

import os
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf

from secondguess.errors import SecondguessError

_PACKAGE = Path(__file__).parents[1]
ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1]  # in a wheel, or in a clone
CONF = str(ROOT / "conf")

# Their values are paths and names, never numbers or interpolations.
_TEXT_KEYS = re.compile(
    r"dataset\.(path|dev|test|text|label|name)|embeddings\.vectors|opinions\.encoder\.model"
    r"|callbacks\.routing\.partner|study\.positive|hydra\.(run|sweep)\.dir"
)


def register_experiments() -> None:
    """Hydra would look for `experiment=NAME` in a folder of exactly that name."""
    for path in (ROOT / "experiments").glob("*.yaml"):
        ConfigStore.instance().store(path.stem, OmegaConf.load(path), group="experiment", package="_global_")


def quote(text: str, interpolate: bool = False) -> str:
    """`text` as an override's value. In both grammars, backslashes count only before the character that they escape."""
    if not interpolate:
        text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return "'" + re.sub(r"(\\*)('|\Z)", lambda match: match[1] * 2 + ("\\'" if match[2] else ""), text) + "'"


def to_overrides(arguments: Sequence[str], sweeping: bool = False) -> list[str]:
    """Turn a leading FILE into overrides, and quote the values that are a user's text.

    A value that is already quoted is left alone, and in a sweep a comma still separates values.
    """
    overrides = []
    for place, argument in enumerate(arguments):
        key, equals, value = argument.partition("=")
        if Path(argument).is_file() or (place == 0 and not equals and not re.match(r"~\w[\w.]*$", argument)):
            if "dataset=file" in overrides:
                raise SecondguessError(f"Give one FILE. To score on {argument}, write dataset.test={argument}.")
            overrides += ["dataset=file", f"dataset.path={quote(argument)}"]
        elif _TEXT_KEYS.fullmatch(key) and value != "null" and not re.fullmatch(r"'.*'|\".*\"", value):
            folder = key.startswith("hydra.")  # It may use ${now:...}.
            value = os.path.expanduser(value)  # noqa: PTH111  (Path would also rewrite a column's name)
            values = value.split(",") if sweeping and not folder and not Path(value).exists() else [value]
            overrides.append(f"{key}={','.join(quote(one, interpolate=folder) for one in values)}")
        else:
            overrides.append(argument)
    return overrides


def plain(config: DictConfig) -> dict[str, Any]:
    try:
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise SecondguessError(f"{error.full_key} has no value. Set it with {error.full_key}=VALUE.") from error
    return values


def composed(*overrides: str) -> dict[str, Any]:
    """The config that `secondguess run` would use, for scripts and tests."""
    register_experiments()
    with initialize_config_dir(CONF, version_base="1.3"):
        return plain(compose("config", to_overrides(overrides)))


def planned_jobs(root: Path) -> dict[Path, list[str]]:
    """The folder and overrides of every job of the sweeps under `root`, from the multirun.yaml that Hydra leaves."""
    jobs = {}
    for plan in sorted(root.rglob("multirun.yaml")):
        saved: Any = OmegaConf.to_container(OmegaConf.load(plan))
        hydra = saved["hydra"]
        if hydra["sweep"]["subdir"] != "${hydra.job.num}":
            continue
        asked = [f"{key}={value}" for key, value in (hydra["sweeper"].get("params") or {}).items()]
        axes = {
            one.get_key_element(): one.sweep_string_iterator()
            if one.is_sweep_override()
            else [one.get_value_element_as_str()]
            for one in OverridesParser.create().parse_overrides(asked + hydra["overrides"]["task"])
        }
        for number, values in enumerate(product(*axes.values())):
            jobs[plan.parent / str(number)] = [f"{key}={value}" for key, value in zip(axes, values, strict=True)]
    return jobs
