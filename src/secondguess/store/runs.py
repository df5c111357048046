"""A finished run's folder. Its manifest is written last, and vouches for the other files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from secondguess.errors import SecondguessError
from secondguess.store.files import damaged_files, read_json, with_strings_edited
from secondguess.store.migrate import results
from secondguess.store.migrate.parts import todays_config

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 4
MANIFEST = "manifest.json"
UNFINISHED = "unfinished.json"
ALIAS = re.compile(r"^<([0-9a-f]{12})>/?")  # at the start of a path in a manifest: see `store.places`
_OWN_FILES = (MANIFEST, "model", "metrics.json", "predictions.parquet", "routing.parquet", "report.html")

# What every manifest has. `{str: X}` is any number of keys, and `[X]` a list.
_FIELDS = {
    "format": int,
    "task": str,
    "overrides": [str],
    "choices": {str: str | None},
    "config": {"seed": int, "dataset": {"name": str}, "mc": dict, "calibrator": {"_target_": str}},
    "directory": str,
    "data": {"checksums": {str: str}, "rows": dict.fromkeys(("train", "dev", "test"), int), "classes": int},
    "seeds": {"run": int},
    "notes": [str],
    "versions": {str: str},
    "commit": str | None,
    "hardware": dict,
    "files": {"metrics.json": str, "predictions.parquet": str},
}
_METRICS = {"accuracy": float, "confidence": {"calibrated": dict, "baseline": dict}}
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OSError)


def _conforms(value: Any, form: Any) -> bool:
    if isinstance(form, list):
        return isinstance(value, list) and all(_conforms(item, form[0]) for item in value)
    if not isinstance(form, dict):
        return isinstance(value, form)
    if not isinstance(value, dict):
        return False
    fields = dict.fromkeys(value, form[str]) if str in form else form
    return all(name in value and _conforms(value[name], inner) for name, inner in fields.items())


def _read_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_json(folder / MANIFEST)
    if manifest["format"] > FORMAT:
        raise SecondguessError(
            f"The run {folder} has format {manifest['format']}, and this version reads up to {FORMAT}. "
            "Upgrade secondguess."
        )
    if not _conforms(manifest, _FIELDS):
        raise ValueError("it lacks a field")
    return manifest | {"config": todays_config(manifest["config"], manifest["format"])}


def _why_unfinished(folder: Path) -> str:
    if not (folder / UNFINISHED).is_file():
        return f"{folder} is not a finished run: it has no {MANIFEST}."
    cause = "it was killed, or is still running"
    with suppress(*_MALFORMED):
        cause = read_json(folder / UNFINISHED)["error"]
    return f"The run {folder} did not finish: {cause}"


@dataclass(frozen=True)
class Run:
    """A finished run whose files are as they were written."""

    folder: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            raise SecondguessError(_why_unfinished(folder))
        try:
            manifest = _read_manifest(folder)
            damaged = damaged_files(folder, manifest["files"])
        except _MALFORMED:
            damaged = [MANIFEST]
        if damaged:
            raise SecondguessError(
                f"The run {folder} is damaged: {', '.join(damaged)} changed or went missing. Copy or run it again."
            )
        return cls(folder, manifest)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Checksums catch accidents, but a folder from someone else can be wrong and vouch for itself."""
        try:
            yield
        except (SecondguessError, ModuleNotFoundError):
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise SecondguessError(f"The run {self.folder} cannot be read ({cause}). Copy or run it again.") from error

    @property
    def config(self) -> dict[str, Any]:
        return self.manifest["config"]

    @property
    def dataset_name(self) -> str:
        dataset = self.config["dataset"]
        name = Path(str(dataset.get("path"))).name if dataset["name"] == "file" else dataset["name"]
        return str(dataset.get("title") or name)

    @property
    def test_name(self) -> str:
        """Where the test rows came from."""
        test = self.config["dataset"].get("test")
        return Path(str(test)).name if test else self.dataset_name

    @property
    def networks_had_no_say(self) -> bool:
        """Whether the fusion left the answers to the second opinions."""
        with self.reading():
            return bool(self.config.get("fusion")) and self.metrics.get("consensus_weights", {}).get("ensemble") == 0

    @cached_property
    def metrics(self) -> dict[str, Any]:
        with self.reading():
            metrics = results.read(self.folder / "metrics.json")
            if not _conforms(metrics, _METRICS):
                raise ValueError("metrics.json lacks the accuracy or the confidence's metrics")
            return metrics

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        import pandas as pd  # `predict` does without it.
        import pyarrow  # noqa: F401  # pandas would hide that it is missing.

        with self.reading():
            return results.predictions(pd.read_parquet(self.folder / "predictions.parquet"))


def result_settings(config: dict[str, Any]) -> dict[str, Any]:
    """The part of a config that decides a run's results. The data is known by its checksums, not by its folder."""
    settings = {key: value for key, value in config.items() if key not in ("executor", "logger", "objective")}
    return settings | {"dataset": with_strings_edited(config["dataset"], lambda _, value: ALIAS.sub("", value))}


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse to write a result over an input, or over a file that some run needs."""
    path = path.resolve()
    if path.is_dir():
        raise SecondguessError(f"{path} is a folder. Name a file to write.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise SecondguessError(f"That would replace the input, {path}. Choose another name.")
    for folder in path.parents:
        first = path.relative_to(folder).parts[0].casefold()
        if first in _OWN_FILES and (folder / MANIFEST).is_file() and (folder / "model").is_dir():
            raise SecondguessError(f"{path} belongs to the run in {folder}. Choose another name.")
