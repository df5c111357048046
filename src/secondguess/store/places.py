"""A run may be shared, so it names no folder of the machine that made it.

In a manifest, an alias such as `<3fa2c41b09de>` takes a folder's place. Only the user's cache knows what it stands for.
"""

# Path would raise on a long text, and on a home that does not exist.
# ruff: noqa: PTH110, PTH111, PTH117

import os
import re
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from secondguess.store.cache import Cache
from secondguess.store.files import digest, flatten, read_json, with_strings_edited, write_json
from secondguess.store.runs import ALIAS

# Our keys whose values are paths. Those of a plugin are known by their values.
PATH_KEYS = re.compile(
    r"dataset\.(path|train|dev|test|join|out_of_scope)|embeddings\.vectors|opinions\.\w+\.model|model\.(name|model)"
    r"|callbacks\.routing\.partner"
)
_LISTED = re.compile(r"""[^][,'"\s][^][,'"]*""")  # an item of a list that was typed, such as [a, 'b']


def without_places(manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest with an alias for each folder, and with only the inputs' names in its notes."""
    config = with_aliases(manifest["config"])
    before = flatten(manifest["config"])
    aliased = {key: value for key, value in flatten(config).items() if isinstance(value, str) and value != before[key]}

    def shortened(text: str) -> str:
        for key in aliased:
            for typed in _LISTED.findall(before[key]) if _is_list(key, before[key]) else [before[key]]:
                path = Path(os.path.expanduser(typed))
                text = text.replace(typed, path.name).replace(str(path), path.name)
        return text

    overrides = []
    for override in manifest["overrides"]:
        key = override.partition("=")[0]
        value = aliased.get(key.lstrip("+"))
        overrides.append(f"{key}='{value}'" if value else shortened(override))
    hidden: dict[str, Any] = {"config": config, "overrides": overrides}
    for key in manifest.keys() & {"notes", "warnings"}:
        hidden[key] = [shortened(message) for message in manifest[key]]
    if os.path.isabs(manifest["directory"]):
        hidden["directory"] = _alias(Path(manifest["directory"]))
    if manifest.get("sweep"):
        hidden["sweep"] = Path(manifest["sweep"]).name
    return manifest | hidden


def with_aliases(config: dict[str, Any]) -> dict[str, Any]:
    """Each absolute path becomes its folder's alias and its own name."""

    def aliased(key: str, value: str) -> str:
        path = Path(os.path.expanduser(value))
        if path.is_absolute() and path.name and (PATH_KEYS.fullmatch(key) or os.path.exists(path)):
            return f"{_alias(path.parent)}/{path.name}"
        return value

    return _with_paths_edited(config, aliased)


def with_real_paths(config: dict[str, Any], directory: str) -> dict[str, Any]:
    """A saved config whose paths lead to its inputs from here. `directory` is the manifest's."""
    made_in = _real(directory)

    def real(key: str, value: str) -> str:
        if ALIAS.match(value):
            return str(_real(value))
        is_path = PATH_KEYS.fullmatch(key) and value != "word2vec"
        if is_path and made_in.absolute() != Path.cwd() and os.path.exists(made_in / value):
            return str(made_in / value)
        return value

    return _with_paths_edited(config, real)


def _with_paths_edited(config: dict[str, Any], edit: Callable[[str, str], str]) -> dict[str, Any]:
    def each(key: str, value: str) -> str:
        return _LISTED.sub(lambda item: edit(key, item[0]), value) if _is_list(key, value) else edit(key, value)

    return with_strings_edited(config, each)


def _is_list(key: str, value: str) -> bool:
    return key == "model.name" and value.startswith("[")


def _records() -> Path:
    return Cache.default().root / "places"


def _alias(folder: Path) -> str:
    """It is salted, so that nobody can confirm a guess at the folder."""
    records = _records()
    records.mkdir(parents=True, exist_ok=True)
    with FileLock(records / "salt.lock"):
        if not (records / "salt.json").exists():
            write_json(records / "salt.json", secrets.token_hex())
        name = digest(read_json(records / "salt.json"), str(folder))[:12]
        write_json(records / f"{name}.json", str(folder))
    return f"<{name}>"


def _real(path: str) -> Path:
    """Where this cache does not know an alias, as on another machine, the current folder stands in."""
    alias = ALIAS.match(path)
    if not alias:
        return Path(path)
    record = _records() / f"{alias[1]}.json"
    folder = Path(read_json(record)) if record.exists() else Path.cwd()
    return folder / path[alias.end() :]
