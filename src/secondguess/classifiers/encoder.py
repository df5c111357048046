"""A frozen sentence encoder with a logistic head and an index of the training texts."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from safetensors.numpy import load_file, save
from threadpoolctl import threadpool_limits

from secondguess.classifiers import pretrained
from secondguess.classifiers.base import Classifier, linear_head
from secondguess.classifiers.devices import usable
from secondguess.classifiers.distances import class_gaussians, mahalanobis, neighbours
from secondguess.classifiers.embedder import Embedder, TorchEmbedder
from secondguess.classifiers.int8_embedder import GRAPH, Int8Embedder, Unsupported
from secondguess.classifiers.outputs import Columns, Outputs
from secondguess.console import note
from secondguess.data.tokens import Tokenizer
from secondguess.messages import Message
from secondguess.store.component import Count, Positive
from secondguess.store.files import write_json
from secondguess.store.migrate import parts

# Rows times classes. Below this the solver's three thread pools mostly wait for each other.
THREADED_FROM = 5_000_000
LOADER = 2  # Raise it when the same files would give another embedder, so that a saved run keeps its own.


class Identity(NamedTuple):
    """All that decides a text's vector, but for the prompt."""

    revision: str
    keep: str
    int8: bool
    loader: int


class Encoder(Classifier):
    """It reads a text up to the model's own limit, which is 256 subwords for MiniLM and 384 for MPNet."""

    kind = "classifiers.encoder"
    libraries = ("torch", "scikit-learn", "sentence-transformers", "transformers", "onnxruntime", "tokenizers")
    signal_names = ("similarity", "closeness", "top_score", "relative_closeness")

    model: str = "sentence-transformers/all-MiniLM-L6-v2"  # a name on the Hugging Face hub, or a folder
    revision: str | None = None  # a branch, tag or commit on the hub; None takes the latest
    int8: bool = False  # for BERT models: several times as fast, without torch, and always on the CPU
    keep: Literal["first", "last"] = "first"  # the end of a long text that it reads
    prompt: str | None = None  # put before each text; None takes the model's own, if it names one
    fold_apostrophes: bool = False
    c: Positive = 30.0
    neighbours: Count = 3
    max_index: Count = 20_000  # A larger training set is sampled, so that a text's cost does not grow with it.

    _embedder: Embedder
    _identity: Identity
    _prompt: str | None
    _device: str = "cpu"

    def check(self) -> None:
        revision = pretrained.revision(self.model, self.revision)
        self._open(self.model, Identity(revision, self.keep, self.int8, LOADER))

    def use_device(self, device: str) -> None:
        self._device = usable(device)

    def fingerprint(self) -> object:
        return super().fingerprint(), pretrained.revision(self.model, self.revision)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors [N, D] of texts to learn from. It needs no `fit` before it."""
        self.check()
        self._prompt = self._embedder.own_prompt() if self.prompt is None else self.prompt
        if cut := self._embedder.count_truncated(texts):
            reads = f"reads the {self.keep} {self._embedder.limit()} subwords of a text"
            note(Message(f"{self.model} {reads}, and {cut:,} training texts are longer."))
        return self._embedder.embed(self._respelt(texts), self._prompt, self._device, training=True)

    def fit(self, texts: Sequence[str], classes: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression  # Slow to import, and only fitting needs it.

        vectors = self.vectors(texts)
        indexed = np.random.default_rng(0).permutation(len(vectors))[: self.max_index]
        with threadpool_limits(1 if len(vectors) * len(self.labels) < THREADED_FROM else None):
            head = LogisticRegression(C=self.c, max_iter=1000).fit(vectors, classes)
            state = linear_head(head.coef_, head.intercept_)
            state["whitening"], state["centres"] = class_gaussians(vectors, classes)
            state["overall_whitening"], state["overall_centre"] = class_gaussians(vectors, np.zeros_like(classes))
        self._state = _by_class(state | {"index": vectors[indexed], "index_classes": classes[indexed].astype(np.int64)})

    def classify(self, texts: Sequence[str]) -> Outputs:
        """`relative_closeness` is the relative Mahalanobis distance, negated. Only novelty reads it."""
        state = self._state
        vectors = self.embed(texts)  # [N, D]
        scores = (vectors @ state["weight"] + state["bias"]).astype(float)  # [N, C]
        present, starts = np.unique(state["index_classes"], return_index=True)
        by_class = {"score": scores, "nearest": np.zeros_like(scores)}
        similarity, highest = neighbours(vectors, state["index"], self.neighbours, starts)
        by_class["nearest"][:, present] = highest.clip(min=0)
        distance = mahalanobis(vectors, state["whitening"], state["centres"])
        typicality = {"similarity": similarity, "closeness": -distance, "top_score": scores.max(1)}
        signals = {}
        if "overall_centre" in state:
            overall = mahalanobis(vectors, state["overall_whitening"], state["overall_centre"])
            signals["relative_closeness"] = overall - distance
        return Outputs.of_scores(self.labels, scores, class_scores=by_class, typicality=typicality, signals=signals)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._embedder.embed(self._respelt(texts), self._prompt, self._device)

    def _respelt(self, texts: Sequence[str]) -> list[str]:
        return list(map(Tokenizer(fold_apostrophes=self.fold_apostrophes).respell, texts))

    def _open(self, name: str, identity: Identity) -> None:
        slot = shared(identity)
        if not slot:
            slot.append(_loaded(name, identity))
        self._identity = identity
        self._embedder = slot[0]

    def save_state(self, folder: Path) -> None:
        self._embedder.save(folder / "encoder")
        source = {"revision": self._identity.revision, "prompt": self._prompt, "loader": self._identity.loader}
        write_json(folder / "source.json", source)
        (folder / "weights.safetensors").write_bytes(save(self._state))

    def load_state(self, folder: Path) -> None:
        saved = folder / "encoder"
        source = parts.encoder_source(folder)
        revision = source["revision"] or pretrained.revision(str(saved))
        self._open(str(saved), Identity(revision, self.keep, (saved / GRAPH).exists(), source["loader"]))
        self._prompt = source["prompt"]
        self._state = _by_class(load_file(folder / "weights.safetensors"))


@lru_cache(maxsize=4)
def shared(identity: Identity) -> list[Embedder]:
    """The slot for a model's one embedder, whether it is read from the hub, the cache or a run."""
    return []


def _loaded(name: str, identity: Identity) -> Embedder:
    embedder: Embedder = Int8Embedder(identity.keep) if identity.int8 else TorchEmbedder(identity.keep)
    try:
        embedder.load(name, identity.revision)
    except Unsupported as reason:
        embedder = _loaded(name, identity._replace(int8=False))
        note(Message(f"{name} has no int8 form, because {reason}. It runs through torch, which is slower."))
    return embedder


def _by_class(state: Columns) -> Columns:
    """With the index sorted, so that each class is one slice of it."""
    order = np.argsort(state["index_classes"], kind="stable")
    return state | {name: state[name][order] for name in ("index", "index_classes")}
