"""Costly results, kept under a key made of everything that determines them."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from secondguess.console import note
from secondguess.store.files import checksums, damaged_files, read_json, write_json

VERSION = 1  # Raise it when the same key would give another result.
SEAL = "checksums.json"


@dataclass(frozen=True)
class Entry:
    """One folder of the cache. It is built under a lock in `workspace`, and renamed when whole."""

    path: Path

    @property
    def workspace(self) -> Path:
        """It outlives a killed build, so that the next one can resume."""
        return self.path.with_suffix(".partial")

    def intact(self) -> bool:
        try:
            return not damaged_files(self.path, read_json(self.path / SEAL))
        except (FileNotFoundError, ValueError):
            return False

    def ensure(self, build: Callable[[Path], object]) -> Path:
        """Return the folder, after `build` has filled it unless some process already has."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            if self.intact():
                return self.path
            if self.path.exists():
                note(f"Rebuilding the damaged cache entry {self.path}")
                shutil.rmtree(self.path)
            self.workspace.mkdir(exist_ok=True)
            (self.workspace / SEAL).unlink(missing_ok=True)
            build(self.workspace)
            write_json(self.workspace / SEAL, checksums(self.workspace, self.workspace.rglob("*")))
            return self.workspace.rename(self.path)


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def default(cls) -> "Cache":
        return cls(Path(os.environ.get("SECONDGUESS_CACHE") or user_cache_path("secondguess")).expanduser().absolute())

    def entry(self, kind: str, key: str) -> Entry:
        return Entry(self.root / f"entries-v{VERSION}" / kind / key)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.root.glob("entries-v*/**/*") if path.is_file())

    def clear(self) -> None:
        """Remove our entries only: the root may hold datasets, or files of the user's."""
        for folder in self.root.glob("entries-v*"):
            shutil.rmtree(folder)
