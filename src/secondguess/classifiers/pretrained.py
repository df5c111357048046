"""Pretrained models, named by a folder or by a name on the Hugging Face hub."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from pathlib import Path

from safetensors import SafetensorError

from secondguess.console import stderr
from secondguess.errors import SecondguessError, import_extra
from secondguess.store.files import checksums, digest


def revision(name: str, pinned: str | None = None) -> str:
    """What changes when the model does: its commit on the hub, or a digest of its folder.

    `pinned` is a branch, tag or commit on the hub. Pass the result to `from_pretrained`, which ignores it for a folder.
    """
    if not _is_folder(name):
        return _commit(name, pinned)
    if pinned:
        raise SecondguessError(f"'{name}' is a folder, which has no revision '{pinned}'. Set revision to null.")
    return digest(checksums(Path(name), Path(name).rglob("*")))


@cache
def _commit(name: str, pinned: str | None) -> str:
    """Without a connection, the commit that was last downloaded."""
    return download(name, pinned, ["config.json"]).name


def download(name: str, revision: str | None, files: list[str]) -> Path:
    """A folder with those of `files` that the model has."""
    if _is_folder(name):
        return Path(name)
    from huggingface_hub import snapshot_download, utils

    fetch = partial(snapshot_download, revision=revision, allow_patterns=files)
    shown = stderr.is_terminal and len(files) > 1
    with explaining_failure(name), nullcontext() if shown else utils.disable_progress_bars():
        if "/" not in name:  # sentence-transformers takes its own models by their short names.
            with suppress(OSError):
                return Path(fetch(f"sentence-transformers/{name}"))
        return Path(fetch(name))


def _is_folder(name: str) -> bool:
    return bool(name) and Path(name).is_dir()


@contextmanager
def explaining_failure(name: str) -> Iterator[None]:
    """Turn a failure to load `name` into a message."""
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise SecondguessError(
            f"Cannot load the model '{name}' ({cause}). Check the spelling, any revision and the connection: "
            "it must be a text encoder on the Hugging Face hub, or a folder that holds one."
        ) from error


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Around transformers' `from_pretrained`."""
    with explaining_failure(name), quietly():
        yield


@contextmanager
def quietly() -> Iterator[None]:
    """transformers draws a bar for each file, and lists every weight of a head that we leave out."""
    logging = import_extra("transformers", "encoder").logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def encodable(text: str) -> str:
    """Hugging Face's tokenizers refuse a lone surrogate. Its replacement keeps every character's offset."""
    return text.encode(errors="replace").decode()
