"""A frozen sentence encoder with a logistic head and an index of the training texts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import LogisticRegression

from secondguess.classifiers.base import Classifier, linear_head
from secondguess.classifiers.outputs import Outputs
from secondguess.console import stderr
from secondguess.errors import SecondguessError, import_extra
from secondguess.store.component import Count, Positive
from secondguess.store.files import checksums


class Encoder(Classifier):
    kind = "classifiers.encoder"
    libraries = ("torch", "scikit-learn", "sentence-transformers", "transformers")

    model: str = "sentence-transformers/all-MiniLM-L6-v2"  # a name on the Hugging Face hub, or a folder
    c: Positive = 30.0
    neighbours: Count = 3
    max_index: Count = 20_000  # A larger training set is sampled, so that a text's cost does not grow with it.

    _encoder: Any = None
    _device: str = "cpu"
    _arrays: dict[str, np.ndarray]

    def check(self) -> None:
        import_extra("sentence_transformers", "encoder")

    def use_device(self, device: str) -> None:
        self._device = device

    def fingerprint(self) -> object:
        folder = Path(self.model)
        return super().fingerprint(), checksums(folder, folder.rglob("*")) if folder.is_dir() else None

    def fit(self, texts: Sequence[str], classes: np.ndarray) -> None:
        self._open(self.model)
        vectors = self._embed(texts, progress=stderr.is_terminal)  # [N, D]
        head = LogisticRegression(C=self.c, max_iter=1000).fit(vectors, classes)
        centres = np.stack([vectors[classes == label].mean(0) for label in range(classes.max() + 1)])
        covariance = ledoit_wolf(vectors - centres[classes], assume_centered=True)[0]
        variances, axes = np.linalg.eigh(covariance)
        whitening = (axes / np.sqrt(variances.clip(min=1e-8))).astype(np.float32)
        indexed = np.random.default_rng(0).permutation(len(vectors))[: self.max_index]
        self._arrays = linear_head(head.coef_, head.intercept_) | {
            "index": vectors[indexed],
            "index_classes": classes[indexed].astype(np.int64),
            "whitening": np.ascontiguousarray(whitening),
            "centres": centres @ whitening,
        }

    def classify(self, texts: Sequence[str]) -> Outputs:
        arrays = {name: torch.from_numpy(array) for name, array in self._arrays.items()}
        vectors = torch.from_numpy(self._embed(texts))
        scores = vectors @ arrays["weight"] + arrays["bias"]
        distance = torch.cdist((vectors @ arrays["whitening"]).double(), arrays["centres"].double())  # Mahalanobis
        nearest, similarity = [], []
        for chunk in vectors.split(512):
            cosines = chunk @ arrays["index"].T  # [n, index]
            owners = arrays["index_classes"].expand_as(cosines)
            nearest.append(cosines.new_zeros(len(chunk), scores.shape[1]).scatter_reduce(1, owners, cosines, "amax"))
            similarity.append(cosines.topk(min(self.neighbours, cosines.shape[1])).values.mean(1))
        by_class = {"score": scores, "nearest": torch.cat(nearest)}
        overall = {"similarity": torch.cat(similarity), "closeness": -distance.amin(1), "top_score": scores.amax(1)}
        class_scores, typicality = (
            {name: value.double().numpy() for name, value in part.items()} for part in (by_class, overall)
        )
        return Outputs.of_scores(self.labels, class_scores["score"], class_scores=class_scores, typicality=typicality)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._embed(texts)

    def _open(self, name: str) -> None:
        library = import_extra("sentence_transformers", "encoder")
        import_extra("transformers", "encoder").logging.disable_progress_bar()
        try:
            self._encoder = library.SentenceTransformer(name, device="cpu")
        except (OSError, ValueError) as error:
            raise SecondguessError(
                f"opinions.encoder.model: cannot load '{name}' ({str(error).splitlines()[0]}). "
                "Name a sentence-transformers model on the Hugging Face hub, or a folder that holds one."
            ) from error

    def _embed(self, texts: Sequence[str], progress: bool = False) -> np.ndarray:
        return self._encoder.encode(
            list(texts), batch_size=64, device=self._device, normalize_embeddings=True, show_progress_bar=progress
        )

    def save_state(self, folder: Path) -> None:
        self._encoder.save(str(folder / "encoder"), create_model_card=False)
        (folder / "weights.safetensors").write_bytes(save(self._arrays))

    def load_state(self, folder: Path) -> None:
        self._open(str(folder / "encoder"))
        self._arrays = load_file(folder / "weights.safetensors")
