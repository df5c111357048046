"""Pretrained models, named by a folder or by a name on the Hugging Face hub."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from safetensors import SafetensorError

from secondguess.errors import SecondguessError, import_extra
from secondguess.store.files import checksums, digest


def revision(name: str) -> str:
    """What changes when the model does: its commit on the hub, or a digest of its folder."""
    folder = Path(name)
    return digest(checksums(folder, folder.rglob("*"))) if name and folder.is_dir() else _commit(name)


@cache
def _commit(name: str) -> str:
    """Without a connection, the commit that was last downloaded."""
    with loading(name):
        hub = import_extra("huggingface_hub", "encoder")
        if "/" not in name:  # sentence-transformers takes its own models by their short names.
            with suppress(OSError):
                return Path(hub.snapshot_download(f"sentence-transformers/{name}", allow_patterns="config.json")).name
        return Path(hub.snapshot_download(name, allow_patterns="config.json")).name


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn a failure to load `name` into a message."""
    try:
        with quietly():
            yield
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise SecondguessError(
            f"Cannot load the model '{name}' ({cause}). Check the spelling and the connection: "
            "it must be a text encoder on the Hugging Face hub, or a folder that holds one."
        ) from error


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
