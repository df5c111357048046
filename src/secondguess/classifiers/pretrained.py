"""Pretrained models, named by a folder or by a name on the Hugging Face hub."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

from secondguess.console import note, stderr
from secondguess.errors import SecondguessError, import_extra
from secondguess.messages import Message
from secondguess.store.files import checksums, digest

PATIENCE = 10.0  # seconds for the hub to answer. Its client would wait for ever.
MOST_SUBWORDS = 32_768
# For `from_pretrained`. With use_kernels, or an implementation that a config names, it would fetch code from the hub.
OWN_CODE_ONLY = {
    "dtype": "float32",
    "trust_remote_code": False,
    "use_kernels": False,
    "attn_implementation": None,
    "experts_implementation": None,
}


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
    """Without the hub, the commit that was last downloaded."""
    from huggingface_hub import constants

    commit = download(name, pinned, ["config.json"]).name
    if not (_on_the_hub(name) or constants.HF_HUB_OFFLINE):
        note(Message(f"The hub does not serve {name} now, so this uses the copy in its cache, at commit {commit[:7]}."))
    return commit


def source(name: str, commit: str | None) -> str:
    """What to give `from_pretrained`: the repository, or its folder in the cache if the hub does not serve it."""
    if _is_folder(name):
        return name
    return _on_the_hub(name) or str(download(name, commit, ["config.json"]))


def download(name: str, revision: str | None, files: list[str]) -> Path:
    """A folder with those of `files` that the model has."""
    if _is_folder(name):
        return Path(name)
    from huggingface_hub import snapshot_download, utils

    if repository := _on_the_hub(name):
        shown = stderr.is_terminal and "model.safetensors" in files
        patterns = [*files, "modules.json"]  # Every model has this or config.json, and no match would be warned of.
        with explaining_failure(name), nullcontext() if shown else utils.disable_progress_bars():
            return Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
    for repository in _repositories(name):
        with suppress(OSError, ValueError):
            return Path(snapshot_download(repository, revision=revision, allow_patterns=files, local_files_only=True))
    failure = _failure(name)
    _failure.cache_clear()  # The next attempt asks again.
    raise _cannot_load(name, failure)


def config_and_tokenizer(name: str, source: str, commit: str | None) -> tuple[Any, Any]:
    """Of an encoder or a decoder."""
    library = import_extra("transformers", "encoder")
    with loading(name):
        config = library.AutoConfig.from_pretrained(source, revision=commit, trust_remote_code=False)
        if config.is_encoder_decoder:
            raise SecondguessError(
                f"'{name}' is an encoder-decoder ({config.model_type}). Name an encoder such as BERT, or a decoder "
                "such as GPT-2. In Python, audit(classifier=pipeline) judges any model's answers."
            )
        tokenizer = library.AutoTokenizer.from_pretrained(source, revision=commit, trust_remote_code=False)
        if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer.json")
    return config, tokenizer


def longest_text(config: Any, tokenizer: Any) -> int:
    """In subwords."""
    positions = max(0, getattr(config, "max_position_embeddings", None) or 0) or MOST_SUBWORDS
    return tokenizer.model_max_length if tokenizer.model_max_length <= positions else positions - 2  # as in RoBERTa


def _repositories(name: str) -> list[str]:
    """sentence-transformers takes its own models by their short names."""
    return [name] if "/" in name else [f"sentence-transformers/{name}", name]


def _on_the_hub(name: str) -> str | None:
    """The repository under which the hub serves the model now, if it does."""
    return next((repository for repository in _repositories(name) if _failure(repository) is None), None)


@cache
def _failure(repository: str) -> Exception | None:
    from huggingface_hub import model_info

    try:
        model_info(repository, timeout=PATIENCE)
    except Exception as error:  # The classes of its transport errors differ between its releases.
        return error
    return None


def _is_folder(name: str) -> bool:
    return bool(name) and Path(name).is_dir()


@contextmanager
def explaining_failure(name: str) -> Iterator[None]:
    """Turn a failure to load `name` into a message."""
    try:
        yield
    except (SecondguessError, ImportError):
        raise
    except Exception as error:  # tokenizers raises this bare class, and a proxy's refusal has no narrower parent.
        raise _cannot_load(name, error) from error


def _cannot_load(name: str, error: Exception | None) -> SecondguessError:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return SecondguessError(
        f"Cannot load the model '{name}' ({cause}). Check the spelling, any revision and the connection: "
        "it must be a text encoder on the Hugging Face hub, or a folder that holds one."
    )


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Around transformers' `from_pretrained`."""
    with explaining_failure(name), quietly():
        yield


@contextmanager
def quietly() -> Iterator[None]:
    """transformers draws a bar for each file, and lists every weight of a head that we leave out."""
    logging = import_extra("transformers", "encoder").logging
    level = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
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
