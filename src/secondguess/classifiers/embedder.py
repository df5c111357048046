"""A sentence-transformers model that a process loads once, and that embeds a text once while things are fitted."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from secondguess.classifiers import pretrained
from secondguess.classifiers.linear_kernel import OneDnnLinear
from secondguess.console import track
from secondguess.data.lengths import by_length
from secondguess.errors import import_extra

TOKENS_PER_BATCH = 1024
MOST_KEPT = 50_000  # vectors, besides those of the training texts


class Embedder:
    def __init__(self) -> None:
        self.model: Any = None
        self._kept: dict[tuple[str | None, str], np.ndarray] = {}  # by prompt and text
        self._room = 0  # A process that only predicts keeps nothing.
        self._lock = threading.Lock()  # A tokenizer serves one thread at a time.

    def __reduce__(self) -> tuple[Any, ...]:
        """A lock cannot be pickled, and a `Predictor` can."""
        return Embedder, (), {"model": self.model}

    def load(self, name: str) -> None:
        if self.model is None:
            library = import_extra("sentence_transformers", "encoder")
            with pretrained.loading(name):
                self.model = library.SentenceTransformer(name, device="cpu").float()

    def own_prompt(self) -> str | None:
        """What the model's authors put before a text to classify, or else before a query."""
        names = ("classification", "Classification", self.model.default_prompt_name, "query")
        return next(filter(None, map(self.model.prompts.get, names)), None)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """In subwords, before any is cut off. Models of word vectors have no subwords, and split at spaces."""
        split = getattr(getattr(self.model, "tokenizer", None), "encode", str.split)
        with self._lock, pretrained.quietly():
            return [len(split(pretrained.encodable(text))) for text in texts]

    def embed(self, texts: Sequence[str], prompt: str | None, device: str, training: bool = False) -> np.ndarray:
        """Unit vectors, [N, D]."""
        new = [text for text in dict.fromkeys(texts) if (prompt, text) not in self._kept]
        # The library would batch by characters, which pads a quarter more than batching by subwords.
        batches = by_length(np.minimum(self.lengths(new), TOKENS_PER_BATCH // 4).tolist(), TOKENS_PER_BATCH)
        fresh: dict[str, np.ndarray] = {}
        for rows in track(batches, "Embedding") if training else batches:
            batch = [new[row] for row in rows]
            fresh.update(zip(batch, self._encode(batch, prompt, device), strict=True))
        kept = new if training else new[: max(self._room, 0)]
        self._kept.update({(prompt, text): fresh[text] for text in kept})
        self._room = MOST_KEPT if training else self._room - len(kept)
        return np.stack([fresh[text] if text in fresh else self._kept[prompt, text] for text in texts])

    def _encode(self, texts: list[str], prompt: str | None, device: str) -> np.ndarray:
        with self._lock, OneDnnLinear():
            return self.model.encode(
                [pretrained.encodable(text) for text in texts],
                prompt=prompt,
                batch_size=len(texts),
                device=device,
                normalize_embeddings=True,
                show_progress_bar=False,
            )


@lru_cache(maxsize=4)
def shared(revision: str) -> Embedder:
    """The one embedder of a model's `revision`, whether it is read from the hub, the cache or a run."""
    return Embedder()
