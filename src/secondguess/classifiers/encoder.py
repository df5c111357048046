"""A frozen sentence encoder with a logistic head and an index of the training texts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save
from sklearn.linear_model import LogisticRegression

from secondguess.classifiers import embedder, pretrained
from secondguess.classifiers.base import Classifier, linear_head
from secondguess.classifiers.outputs import Outputs
from secondguess.classifiers.whitening import whitening
from secondguess.console import note
from secondguess.data.tokens import Tokenizer
from secondguess.store.component import Count, Positive
from secondguess.store.files import read_json, write_json


class Encoder(Classifier):
    """It reads a text up to the model's own limit, which is 256 pieces for MiniLM and 384 for MPNet."""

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
        self._open(self.model, pretrained.revision(self.model))
        self._prompt = self._embedder.own_prompt() if self.prompt is None else self.prompt
        limit = self._embedder.model.max_seq_length or np.inf
        if cut := sum(length > limit for length in self._embedder.lengths(texts)):
            note(f"{self.model} reads the first {limit} pieces of a text, and {cut:,} training texts are longer.")
        vectors = self._embedder.embed(self._respelt(texts), self._prompt, self._device, training=True)  # [N, D]
        head = LogisticRegression(C=self.c, max_iter=1000).fit(vectors, classes)
        centres = np.stack([vectors[classes == label].mean(0) for label in range(classes.max() + 1)])
        within, overall = (whitening(vectors - mean).astype(np.float32) for mean in (centres[classes], vectors.mean(0)))
        indexed = np.random.default_rng(0).permutation(len(vectors))[: self.max_index]
        self._state = linear_head(head.coef_, head.intercept_) | {
            "index": vectors[indexed],
            "index_classes": classes[indexed].astype(np.int64),
            "whitening": within,
            "centres": centres @ within,
            "overall_whitening": overall,
            "overall_centre": vectors.mean(0) @ overall,
        }

    def classify(self, texts: Sequence[str]) -> Outputs:
        """`relative_closeness` is the relative Mahalanobis distance, negated. Only novelty reads it."""
        arrays = {name: torch.from_numpy(array) for name, array in self._state.items()}
        vectors = torch.from_numpy(self.embed(texts))
        scores = vectors @ arrays["weight"] + arrays["bias"]
        distance = torch.cdist((vectors @ arrays["whitening"]).double(), arrays["centres"].double()).amin(1)
        nearest, similarity = [], []
        for chunk in vectors.split(512):
            cosines = chunk @ arrays["index"].T  # [n, index]
            owners = arrays["index_classes"].expand_as(cosines)
            nearest.append(cosines.new_zeros(len(chunk), scores.shape[1]).scatter_reduce(1, owners, cosines, "amax"))
            similarity.append(cosines.topk(min(self.neighbours, cosines.shape[1])).values.mean(1))
        by_class = {"score": scores, "nearest": torch.cat(nearest)}
        overall = {"similarity": torch.cat(similarity), "closeness": -distance, "top_score": scores.amax(1)}
        further = {}
        if "overall_centre" in arrays:  # Format 1 lacks it.
            from_all = (vectors @ arrays["overall_whitening"] - arrays["overall_centre"]).norm(dim=1)
            further["relative_closeness"] = from_all - distance
        class_scores, typicality, signals = (
            {name: value.double().numpy() for name, value in part.items()} for part in (by_class, overall, further)
        )
        return Outputs.of_scores(
            self.labels, class_scores["score"], class_scores=class_scores, typicality=typicality, signals=signals
        )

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
        source = read_json(folder / "source.json") if (folder / "source.json").exists() else {}  # Format 1 lacks it.
        self._open(saved, source.get("revision") or pretrained.revision(saved))
        self._prompt, self._state = source.get("prompt"), load_file(folder / "weights.safetensors")
