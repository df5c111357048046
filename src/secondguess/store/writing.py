"""Writing a run's folder, so that it is either whole or says that it is not, and no other file is lost."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from secondguess.errors import SecondguessError
from secondguess.store.files import checksums, explaining_refusal, write_json
from secondguess.store.runs import FORMAT, MANIFEST, UNFINISHED, Run

_LOCK, _DRAFT = ".lock", ".secondguess-draft"
_VOUCHED_FOR = ("model/**/*", "metrics.json", "predictions.parquet")


@contextmanager
def writing(folder: Path, overrides: list[str]) -> Iterator[Run]:
    """Claim `folder`, and yield a draft of the run, in a hidden folder, whose files and manifest the block fills."""
    try:
        with explaining_refusal(folder):
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout as error:
        raise SecondguessError(f"Another run is writing to {folder}. Choose a new folder.") from error
    draft = Run(folder / _DRAFT, {"format": FORMAT})
    with lock:
        try:
            _claim(folder, draft.folder)
            write_json(folder / UNFINISHED, {"overrides": overrides})
            with _recording_failure(folder, overrides):
                yield draft
                vouched = (path for pattern in _VOUCHED_FOR for path in draft.folder.glob(pattern))
                write_json(draft.folder / MANIFEST, draft.manifest | {"files": checksums(draft.folder, vouched)})
                _move(draft.folder, folder)
            (folder / UNFINISHED).unlink()
        finally:
            (folder / _LOCK).unlink(missing_ok=True)


def _claim(folder: Path, draft: Path) -> None:
    present = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    if MANIFEST in present:
        raise SecondguessError(f"{folder} already holds a finished run. Choose a new folder.")
    if (draft / MANIFEST).exists():  # An attempt was killed while it moved its files in.
        shutil.rmtree(folder / "model", ignore_errors=True)
    elif present and (UNFINISHED not in present or present & {"model", "metrics.json", "report.html"}):
        raise SecondguessError(f"{folder} already holds other files. Choose an empty folder.")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()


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
