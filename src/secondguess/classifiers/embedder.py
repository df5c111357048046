"""A pretrained model that a process loads once, and that embeds a text once while things are fitted."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.classifiers import pretrained
from secondguess.classifiers.devices import room
from secondguess.console import progress
from secondguess.data.batches import by_length
from secondguess.errors import import_extra

TOKENS_PER_BATCH = 1024
SETTINGS = ["config.json", "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"]
MOST_KEPT = 50_000  # vectors, besides those of the training texts


class Embedder(ABC):
    def __init__(self, keep: str) -> None:
        self.keep = keep
        self.truncation_side = "right" if keep == "first" else "left"
        self.model: Any = None
        self._kept: dict[tuple[str | None, str], np.ndarray] = {}  # by prompt and text
        self._room = 0  # A process that only predicts keeps nothing.
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        """A `Predictor` can be pickled. Private attributes, such as the lock, start afresh."""
        return {name: value for name, value in self.__dict__.items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, state["keep"])
        self.__dict__.update(state)

    @abstractmethod
    def load(self, name: str, revision: str) -> None:
        """From the hub, a model's folder, or a folder that `save` wrote."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def own_prompt(self) -> str | None: ...

    @abstractmethod
    def limit(self) -> float:
        """The most subwords that it reads."""

    @abstractmethod
    def count_truncated(self, texts: Sequence[str]) -> int: ...

    @abstractmethod
    def batches(self, texts: list[str], prompt: str | None, device: str) -> Iterator[tuple[list[int], np.ndarray]]:
        """Some of the texts' indices and their unit vectors, until all have been given."""

    def embed(self, texts: Sequence[str], prompt: str | None, device: str, training: bool = False) -> np.ndarray:
        """Unit vectors, [N, D]."""
        new = [text for text in dict.fromkeys(texts) if (prompt, text) not in self._kept]
        batches = self.batches([pretrained.encodable(text) for text in new], prompt, device)
        fresh: dict[str, np.ndarray] = {}
        with progress("Embedding", len(new)) if training else nullcontext(None) as update:
            for rows, vectors in batches:
                fresh.update(zip([new[row] for row in rows], vectors, strict=True))
                if update:
                    update(advance=len(rows))
        kept = new if training else new[: max(self._room, 0)]
        self._kept.update({(prompt, text): fresh[text] for text in kept})
        self._room = MOST_KEPT if training else self._room - len(kept)
        return np.stack([fresh[text] if text in fresh else self._kept[prompt, text] for text in texts])


def chosen_prompt(prompts: dict[Any, str], default: str | None) -> str | None:
    """What the model's authors put before a text to classify, or else before a query."""
    return next(filter(None, map(prompts.get, ("classification", "Classification", default, "query"))), None)


class TorchEmbedder(Embedder):
    """Any model that sentence-transformers can load. Its tokenizer serves one thread at a time."""

    def load(self, name: str, revision: str) -> None:
        library = import_extra("sentence_transformers", "encoder")
        pretrained.download(name, revision, SETTINGS)  # If a cache lacked these, the library would guess them.
        source = pretrained.source(name, revision)
        with pretrained.loading(name):
            self.model = library.SentenceTransformer(source, device="cpu", revision=revision).float()
        tokenizer: Any = getattr(self.model, "tokenizer", None)
        if hasattr(tokenizer, "pad_token"):
            tokenizer.truncation_side = self.truncation_side
            if tokenizer.pad_token is None:  # Padding is masked, so any special subword will do.
                tokenizer.pad_token = next(iter(tokenizer.all_special_tokens), tokenizer.convert_ids_to_tokens(0))

    def save(self, folder: Path) -> None:
        with pretrained.quietly():
            self.model.save(str(folder), create_model_card=False)

    def own_prompt(self) -> str | None:
        return chosen_prompt(self.model.prompts, self.model.default_prompt_name)

    def limit(self) -> float:
        return self.model.max_seq_length or np.inf

    def count_truncated(self, texts: Sequence[str]) -> int:
        return int(np.sum(np.array(self._lengths(texts)) > self.limit()))

    def _lengths(self, texts: Sequence[str]) -> list[int]:
        """In subwords, before any is cut off. Models of word vectors have no subwords, and split at spaces."""
        split = getattr(getattr(self.model, "tokenizer", None), "encode", str.split)
        with self._lock, pretrained.quietly():
            return [len(split(pretrained.encodable(text))) for text in texts]

    def batches(self, texts: list[str], prompt: str | None, device: str) -> Iterator[tuple[list[int], np.ndarray]]:
        from secondguess.classifiers.linear_kernel import OneDnnLinear

        options = {"prompt": prompt, "device": device, "normalize_embeddings": True, "show_progress_bar": False}
        # The library would batch by characters, which pads a quarter more than batching by subwords.
        lengths = np.minimum(self._lengths(texts), TOKENS_PER_BATCH // 4).tolist()
        for rows in by_length(lengths, TOKENS_PER_BATCH * room(device)):
            with self._lock, OneDnnLinear():
                vectors = self.model.encode([texts[row] for row in rows], batch_size=len(rows), **options)
            yield rows, vectors
