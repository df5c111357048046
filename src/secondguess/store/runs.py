"""A run's folder. Its manifest is written last, and vouches for the other files."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd
from filelock import FileLock, Timeout

from secondguess.errors import SecondguessError
from secondguess.store.files import checksums, damaged_files, read_json, write_json

FORMAT = 1
MANIFEST = "manifest.json"
UNFINISHED = "unfinished.json"
_LOCK = ".lock"
_VOUCHED_FOR = ("model/**/*", "metrics.json", "predictions.parquet")
_WRITTEN = (
    "model",
    "figures",
    "logs",
    "words",
    "metrics.json",
    "predictions.parquet",
    "routing.parquet",
    "report.html",
)


@dataclass(frozen=True)
class Run:
    """A finished run whose files are as they were written."""

    folder: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            if (folder / UNFINISHED).is_file():
                error = read_json(folder / UNFINISHED).get("error", "it was killed, or is still running")
                raise SecondguessError(f"The run {folder} did not finish: {error}")
            raise SecondguessError(f"{folder} is not a finished run: it has no {MANIFEST}.")
        try:
            manifest = read_json(folder / MANIFEST)
            if manifest["format"] > FORMAT:
                raise SecondguessError(
                    f"The run {folder} has format {manifest['format']}, and this version reads up to {FORMAT}. "
                    "Upgrade secondguess."
                )
            damaged = damaged_files(folder, manifest["files"])
        except (ValueError, KeyError, TypeError):
            damaged = [MANIFEST]
        if damaged:
            raise SecondguessError(
                f"The run {folder} is damaged: {', '.join(damaged)} changed or went missing. Copy or run it again."
            )
        return cls(folder, manifest)

    @property
    def config(self) -> dict[str, Any]:
        return self.manifest["config"]

    @property
    def dataset_name(self) -> str:
        dataset = self.config["dataset"]
        return Path(dataset["path"]).name if dataset["name"] == "file" else dataset["name"]

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.folder / "metrics.json")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "predictions.parquet")


def recipe(config: dict[str, Any]) -> dict[str, Any]:
    """The part of a config that decides a run's results."""
    return {key: value for key, value in config.items() if key not in ("executor", "logger")}


def flatten(values: dict[str, Any], separator: str = ".") -> dict[str, Any]:
    """Nested dictionaries as one, for comparing and logging."""
    return pd.json_normalize(values, sep=separator).to_dict("records")[0]


@contextmanager
def writing(folder: Path, overrides: list[str]) -> Iterator[dict[str, Any]]:
    """Claim `folder`, and yield a manifest for the block to fill. A failure is recorded in its place."""
    folder.mkdir(parents=True, exist_ok=True)
    present = {path.name for path in folder.iterdir()}
    if UNFINISHED not in present and any(not name.startswith(".") for name in present):
        raise SecondguessError(f"{folder} already holds other files. Choose an empty folder with hydra.run.dir.")
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout as error:
        raise SecondguessError(
            f"Another run is writing to {folder}. Choose a new folder with hydra.run.dir."
        ) from error
    with lock:
        if (folder / MANIFEST).exists():
            raise SecondguessError(f"{folder} already holds a finished run. Choose a new folder with hydra.run.dir.")
        write_json(folder / UNFINISHED, {"overrides": overrides})
        for path in (folder / name for name in _WRITTEN if name in present):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        manifest: dict[str, Any] = {"format": FORMAT}
        try:
            yield manifest
            manifest["files"] = checksums(folder, (path for pattern in _VOUCHED_FOR for path in folder.glob(pattern)))
            write_json(folder / MANIFEST, manifest)
        except BaseException as error:
            with suppress(OSError):  # The disk may be full.
                write_json(folder / UNFINISHED, {"overrides": overrides, "error": str(error) or type(error).__name__})
            raise
        (folder / UNFINISHED).unlink()
    (folder / _LOCK).unlink(missing_ok=True)
