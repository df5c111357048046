"""Writing a run's folder, so that it is either whole or says that it is not, and no other file is lost."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from secondguess.errors import SecondguessError
from secondguess.store import plugins
from secondguess.store.files import checksums, explaining_refusal, write_json
from secondguess.store.places import without_places
from secondguess.store.runs import FORMAT, MANIFEST, UNFINISHED, Run, result_settings

_LOCK = ".lock"
_DRAFT = ".secondguess-draft"
_VOUCHED_FOR = ("model/**/*", "metrics.json", "predictions.parquet")


@contextmanager
def writing(folder: Path, overrides: list[str]) -> Iterator[Run]:
    """Claim `folder`, and yield a draft of the run, in a hidden folder, whose files and manifest the block fills."""
    draft = Run(folder / _DRAFT, {"format": FORMAT})
    with _locked(folder):
        _check_free(folder)  # Another run may have finished just before the lock was ours.
        _clear_last_attempt(folder)
        write_json(folder / UNFINISHED, {"overrides": overrides})
        with _recording_failure(folder, overrides):
            yield draft
            draft.manifest.setdefault("plugins", plugins.sources(result_settings(draft.config)))
            vouched = (path for pattern in _VOUCHED_FOR for path in draft.folder.glob(pattern))
            files = checksums(draft.folder, vouched)
            write_json(draft.folder / MANIFEST, without_places(draft.manifest) | {"files": files})
            _move(draft.folder, folder)
        (folder / UNFINISHED).unlink()
    # Windows cannot delete a lock that is held. Now that the run is finished, whoever takes the lock is refused.
    with suppress(OSError):
        (folder / _LOCK).unlink()


def _locked(folder: Path) -> AbstractContextManager[object]:
    try:
        with explaining_refusal(folder):
            folder.mkdir(parents=True, exist_ok=True)
            _check_free(folder)  # A folder that is refused gets no lock file.
            return FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout as error:
        raise SecondguessError(f"Another run is writing to {folder}. Choose a new folder.") from error


def _check_free(folder: Path) -> None:
    """It must be empty, or hold an attempt that did not finish."""
    present = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    if MANIFEST in present:
        raise SecondguessError(f"{folder} already holds a finished run. Choose a new folder.")
    if not present or _was_killed_while_moving(folder):
        return
    if UNFINISHED not in present or present & {"model", "metrics.json", "report.html"}:
        raise SecondguessError(f"{folder} already holds other files. Choose an empty folder.")


def _was_killed_while_moving(folder: Path) -> bool:
    return (folder / _DRAFT / MANIFEST).exists()


def _clear_last_attempt(folder: Path) -> None:
    if _was_killed_while_moving(folder):
        shutil.rmtree(folder / "model", ignore_errors=True)
    shutil.rmtree(folder / _DRAFT, ignore_errors=True)
    (folder / _DRAFT).mkdir()


@contextmanager
def _recording_failure(folder: Path, overrides: list[str]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        with suppress(OSError):  # The disk may be full.
            write_json(folder / UNFINISHED, {"overrides": overrides, "error": str(error) or type(error).__name__})
        raise


def _move(draft: Path, folder: Path) -> None:
    """File by file, so that a `figures` or `logs` folder of the user's keeps what it has. The manifest goes last."""
    files = [path for path in draft.rglob("*") if path.is_file()]
    for path in sorted(files, key=lambda path: path == draft / MANIFEST):
        target = folder / path.relative_to(draft)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    shutil.rmtree(draft)
