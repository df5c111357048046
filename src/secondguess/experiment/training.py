"""From an experiment and its training rows to a scorer, with every costly step kept in the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from secondguess.classifiers.base import Opinion
from secondguess.classifiers.fused import fit_weights
from secondguess.classifiers.recurrent.ensemble import Ensemble
from secondguess.confidence.calibrators.base import Scores
from secondguess.confidence.pipeline import Scorer
from secondguess.console import note
from secondguess.data.vectors import read_vectors, train_word2vec
from secondguess.data.vocabulary import Vocabulary
from secondguess.experiment.config import Experiment
from secondguess.seeds import derive
from secondguess.store.cache import Cache
from secondguess.store.files import checksum, digest, read_json, write_json
from secondguess.store.provenance import versions
from secondguess.training.examples import class_numbers, examples
from secondguess.training.job import HISTORY, WEIGHTS, Job


@dataclass(frozen=True)
class Assembly:
    experiment: Experiment
    cache: Cache
    train: pd.DataFrame
    dev: pd.DataFrame
    name: str = "member"

    @cached_property
    def untrained(self) -> Ensemble:
        model, labels = self.experiment.model, sorted(set(self.train["label"]))
        texts = [*self.train["text"], *(self.train["label"] if model.task == "rewriting" else [])]
        vocabulary = Vocabulary.fit(self.experiment.tokens, texts)
        return Ensemble(model, vocabulary, labels if model.task == "classification" else [])

    @cached_property
    def vectors(self) -> Path | None:
        source, size = self.experiment.embeddings.vectors, self.experiment.model.embedding_size
        if source is None:
            return None
        vocabulary, texts, path = self.untrained.vocabulary, self.train["text"].tolist(), Path(source).expanduser()

        def build(folder: Path) -> None:
            note("Training word2vec" if source == "word2vec" else f"Reading {path}")
            rows = (
                train_word2vec(vocabulary, texts, size)
                if source == "word2vec"
                else read_vectors(path, vocabulary, size)
            )
            np.save(folder / "vectors.npy", rows)

        origin = (
            (texts, vocabulary.tokenizer.describe(), versions()["gensim"]) if source == "word2vec" else checksum(path)
        )
        return self.cache.entry("vectors", digest(origin, vocabulary.words, size)).ensure(build) / "vectors.npy"

    @cached_property
    def jobs(self) -> list[Job]:
        """A member's seed does not depend on the ensemble's size, so a larger ensemble reuses a smaller one."""
        e, sizes = self.experiment, self.untrained.sizes
        train, dev = examples(self.untrained, self.train), examples(self.untrained, self.dev)
        return [
            Job(
                f"{self.name} {index}",
                e.model,
                sizes,
                e.trainer,
                train,
                dev,
                derive(e.seed, index),
                self.cache,
                self.vectors,
            )
            for index in range(e.ensemble.size)
        ]

    def curves(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"member": index} | row
            for index, job in enumerate(self.jobs)
            for row in read_json(job.entry.path / HISTORY)
        )

    @property
    def device(self) -> str:
        """Where the features and passes are computed. Members from a cluster's GPUs may be scored without one."""
        return self.experiment.trainer.device() if torch.cuda.is_available() else "cpu"

    @cached_property
    def scorer(self) -> Scorer:
        """The jobs must have been trained."""
        ensemble = self.untrained.with_members([job.entry.path / WEIGHTS for job in self.jobs], self.device)
        scorer = Scorer(ensemble, list(self.experiment.features.values()), self.opinions)
        if not self.opinions:
            return scorer

        def fit(folder: Path) -> None:
            dev = self.dev.sample(min(len(self.dev), 5000), random_state=0)  # plenty for a handful of weights
            outputs = scorer.classify(dev["text"].tolist())
            write_json(folder / "weights.json", fit_weights(outputs, class_numbers(ensemble.labels, dev)))

        folder = self.cached("fusion", fit, self.dev["text"].tolist(), self.dev["label"].tolist())
        return replace(scorer, weights=read_json(folder / "weights.json"), fusion=self.experiment.fusion)

    @cached_property
    def opinions(self) -> dict[str, Opinion]:
        texts, classes = self.train["text"].tolist(), class_numbers(self.untrained.labels, self.train)

        def fitted(name: str, opinion: Opinion) -> Opinion:
            def fit(folder: Path) -> None:
                note(f"Fitting the {name} opinion")
                fresh = opinion.model_copy()
                fresh.use_device(self.device)
                fresh.fit(texts, classes)
                fresh.save(folder)

            return Opinion.load(self.cache.entry("opinions", self._opinion_keys[name]).ensure(fit))

        return {name: fitted(name, opinion) for name, opinion in self.experiment.opinions.items()}

    @cached_property
    def _opinion_keys(self) -> dict[str, str]:
        rows = digest(self.train["text"].tolist(), self.train["label"].tolist())
        libraries = [versions().get(name) for name in ("scikit-learn", "sentence-transformers")]
        return {
            name: digest(opinion.fingerprint(), rows, libraries) for name, opinion in self.experiment.opinions.items()
        }

    def cached(self, kind: str, build: Callable[[Path], object], *inputs: object) -> Path:
        """A folder that follows from the members, the opinions and `inputs`."""
        fitted = (
            [job.key for job in self.jobs],
            self._opinion_keys,
            self.untrained.vocabulary.words,
            self.untrained.labels,
        )
        settings = self.experiment.model.describe(), self.experiment.tokens.describe(), self.device
        return self.cache.entry(kind, digest(fitted, settings, *inputs)).ensure(build)

    def scores(self, texts: Sequence[str], description: str, rivals: bool = False) -> Scores:
        def build(folder: Path) -> None:
            note(f"Scoring {len(texts):,} {description} texts")
            self.scorer.score(texts, description, rivals).save(folder)

        features = [feature.describe() for feature in self.scorer.features]
        return Scores.load(
            self.cached("scores", build, features, self.scorer.weights, self.scorer.fusion, rivals, list(texts))
        )
