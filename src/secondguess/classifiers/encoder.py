"""A frozen sentence encoder with a logistic head and an index of the training texts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from secondguess.classifiers import embedder, pretrained
from secondguess.classifiers.base import Classifier, linear_head
from secondguess.classifiers.distances import class_gaussians, mahalanobis, neighbours
from secondguess.classifiers.outputs import Columns, Outputs
from secondguess.console import note
from secondguess.data.tokens import Tokenizer
from secondguess.store.component import Count, Positive
from secondguess.store.files import read_json, write_json


class Encoder(Classifier):
    """It reads a text up to the model's own limit, which is 256 subwords for MiniLM and 384 for MPNet."""

    kind = "classifiers.encoder"
    libraries = ("torch", "scikit-learn", "sentence-transformers", "transformers")

    model: str = "sentence-transformers/all-MiniLM-L6-v2"  # a name on the Hugging Face hub, or a folder
    prompt: str | None = None  # put before each text; None takes the model's own, if it names one
    fold_apostrophes: bool = False
    c: Positive = 30.0
    neighbours: Count = 3
    max_index: Count = 20_000  # A larger training set is sampled, so that a text's cost does not grow with it.

    _embedder: embedder.Embedder
    _revision: str
    _prompt: str | None
    _device: str = "cpu"

    def check(self) -> None:
        embedder.shared(pretrained.revision(self.model)).load(self.model)

    def use_device(self, device: str) -> None:
        self._device = device

    def fingerprint(self) -> object:
        return super().fingerprint(), pretrained.revision(self.model)

    def fit(self, texts: Sequence[str], classes: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression  # Slow to import, and only fitting needs it.

        self._open(self.model, pretrained.revision(self.model))
        self._prompt = self._embedder.own_prompt() if self.prompt is None else self.prompt
        limit = self._embedder.model.max_seq_length or np.inf
        if cut := sum(length > limit for length in self._embedder.lengths(texts)):
            note(f"{self.model} reads the first {limit} subwords of a text, and {cut:,} training texts are longer.")
        vectors = self._embedder.embed(self._respelt(texts), self._prompt, self._device, training=True)  # [N, D]
        head = LogisticRegression(C=self.c, max_iter=1000).fit(vectors, classes)
        indexed = np.random.default_rng(0).permutation(len(vectors))[: self.max_index]
        state = linear_head(head.coef_, head.intercept_)
        state["whitening"], state["centres"] = class_gaussians(vectors, classes)
        state["overall_whitening"], state["overall_centre"] = class_gaussians(vectors, np.zeros_like(classes))
        self._state = _by_class(state | {"index": vectors[indexed], "index_classes": classes[indexed].astype(np.int64)})

    def classify(self, texts: Sequence[str]) -> Outputs:
        """`relative_closeness` is the relative Mahalanobis distance, negated. Only novelty reads it."""
        state, vectors, signals = self._state, self.embed(texts), {}
        scores = (vectors @ state["weight"] + state["bias"]).astype(float)
        present, starts = np.unique(state["index_classes"], return_index=True)
        by_class = {"score": scores, "nearest": np.zeros_like(scores)}
        similarity, highest = neighbours(vectors, state["index"], self.neighbours, starts)
        by_class["nearest"][:, present] = highest.clip(min=0)
        distance = mahalanobis(vectors, state["whitening"], state["centres"])
        typicality = {"similarity": similarity, "closeness": -distance, "top_score": scores.max(1)}
        if "overall_centre" in state:
            overall = mahalanobis(vectors, state["overall_whitening"], state["overall_centre"])
            signals["relative_closeness"] = overall - distance
        return Outputs.of_scores(self.labels, scores, class_scores=by_class, typicality=typicality, signals=signals)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._embedder.embed(self._respelt(texts), self._prompt, self._device)

    def _respelt(self, texts: Sequence[str]) -> list[str]:
        return list(map(Tokenizer(fold_apostrophes=self.fold_apostrophes).respell, texts))

    def _open(self, name: str, revision: str) -> None:
        self._revision, self._embedder = revision, embedder.shared(revision)
        self._embedder.load(name)

    def save_state(self, folder: Path) -> None:
        with pretrained.quietly():
            self._embedder.model.save(str(folder / "encoder"), create_model_card=False)
        write_json(folder / "source.json", {"revision": self._revision, "prompt": self._prompt})
        (folder / "weights.safetensors").write_bytes(save(self._state))

    def load_state(self, folder: Path) -> None:
        saved = str(folder / "encoder")
        source = read_json(folder / "source.json") if (folder / "source.json").exists() else {}
        self._open(saved, source.get("revision") or pretrained.revision(saved))
        self._prompt, self._state = source.get("prompt"), _by_class(load_file(folder / "weights.safetensors"))


def _by_class(state: Columns) -> Columns:
    """With the index sorted, so that each class is one slice of it."""
    order = np.argsort(state["index_classes"], kind="stable")
    return state | {name: state[name][order] for name in ("index", "index_classes")}
