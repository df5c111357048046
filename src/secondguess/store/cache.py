"""Costly results, kept under a key made of everything that determines them."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from secondguess.console import note
from secondguess.store import provenance
from secondguess.store.files import checksums, damaged_files, read_json, write_json

SEAL = "checksums.json"
_ENTRY = re.compile(r"entries-v[0-9a-f]+/([a-z]+/[0-9a-f]{32}(\.partial|\.lock)?|slurm/(\d+(_\d+|_%a)?|%A_%a|%j))")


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
    code: str = field(default_factory=provenance.code)  # so that an edit or an upgrade of ours serves no stale result

    @classmethod
    def default(cls) -> "Cache":
        root = os.environ.get("SECONDGUESS_CACHE") or user_cache_path("secondguess")
        return cls(Path(root).expanduser().absolute())

    def entry(self, kind: str, key: str) -> Entry:
        return Entry(self.root / f"entries-v{self.code}" / kind / key)

    def size(self) -> int:
        paths = (path for entry in self._ours() for path in (entry, *entry.rglob("*")))
        return sum(path.stat().st_size for path in paths if path.is_file())

    def clear(self) -> None:
        for path in self._ours():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
            for emptied in path.parents[:2]:
                with suppress(OSError):
                    emptied.rmdir()

    def _ours(self) -> list[Path]:
        """Only what has the very form of an entry: the root may hold datasets, or files of the user's."""
        return [
            path
            for path in self.root.glob("entries-v*/*/*")
            if _ENTRY.fullmatch(path.relative_to(self.root).as_posix()) and not path.is_symlink()
        ]
