"""Training a classifier and its second opinions, and applying them, with every costly result kept in the cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.external import External
from secondguess.classifiers.fused import Parts
from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.classifiers.recurrent.words import WordEnsemble
from secondguess.console import note
from secondguess.data.answers import gather
from secondguess.data.tokens import Tokenizer
from secondguess.data.vectors import read_vectors, train_word2vec
from secondguess.experiment.config import Experiment
from secondguess.seeds import derive
from secondguess.store import provenance
from secondguess.store.cache import Cache
from secondguess.store.files import checksum, digest
from secondguess.training.job import Job


@dataclass(frozen=True)
class Trained:
    """A fitted classifier, with a key that stands for all that went into it."""

    classifier: Classifier
    key: str
    cache: Cache
    jobs: Sequence[Job] = ()  # of its members

    def cached(self, kind: str, build: Callable[[Path], object], *inputs: object) -> Path:
        """A folder that follows from this classifier and `inputs`."""
        return self.cache.entry(kind, digest(self.key, *inputs)).ensure(build)

    def outputs(self, texts: list[str], description: str, gradients: bool = False) -> Outputs:
        def build(folder: Path) -> None:
            note(f"Scoring {len(texts):,} {description}")
            self.classifier.outputs(texts, gradients, description).save(folder)

        return Outputs.load(self.cached("outputs", build, gradients, texts))

    def first_member(self) -> "Trained | None":
        if not isinstance(self.classifier, Ensemble):
            return None
        alone = self.classifier.with_networks(self.classifier.networks[:1])
        return replace(self, classifier=alone, key=digest(self.key, "first member"))


@dataclass(frozen=True)
class TrainedParts:
    main: Trained
    opinions: dict[str, Trained]
    gradients: bool  # whether a feature needs them

    def classify(self, rows: pd.DataFrame, split: str) -> Parts:
        texts, main = rows["text"].tolist(), self.main.classifier
        if isinstance(main, External):
            own = main.read(gather(rows["logged"].tolist()))
        else:
            own = self.main.outputs(texts, f"{split} texts", self.gradients)
        others = {name: one.outputs(texts, f"{split} texts ({name})") for name, one in self.opinions.items()}
        return {main.role: own} | others


def train(
    experiment: Experiment, labels: list[str], splits: dict[str, pd.DataFrame], dev: pd.DataFrame, cache: Cache
) -> Iterator[TrainedParts]:
    """The parts, once for each of the training `splits`. All their members go to the executor together."""
    model, gradients = experiment.model.for_labels(labels), any(f.needs_gradients for f in experiment.features.values())
    # Members from a cluster's GPUs may be scored without one.
    device = experiment.trainer.device() if torch.cuda.is_available() else "cpu"
    planned = {}
    if isinstance(model, Ensemble):
        planned = {name: plan_members(experiment, model, rows, dev, cache, name) for name, rows in splits.items()}
        experiment.executor.train([job for jobs in planned.values() for job in jobs])
    if isinstance(model, External):
        log = splits[""].dropna(subset="logged")
        model.fit_answers(gather(log["logged"].tolist()), log["label"].tolist())
    for name, rows in splits.items():
        opinions = {
            role: _fitted(opinion.for_labels(labels), f"{name}{role} opinion", rows, cache, device)
            for role, opinion in experiment.opinions.items()
        }
        if isinstance(model, External):
            main = Trained(model, "", cache)
        elif planned:
            main = _assembled(planned[name], experiment.tokens, device)
        else:
            main = _fitted(model, f"{name}model", rows, cache, device)
        yield TrainedParts(main, opinions, gradients)


def plan_members(
    experiment: Experiment, model: Ensemble, rows: pd.DataFrame, dev: pd.DataFrame, cache: Cache, name: str = ""
) -> list[Job]:
    """A member's seed does not depend on the ensemble's size, so a larger ensemble reuses a smaller one."""
    model, texts = model.model_copy(), rows["text"].tolist()
    model.prepare(experiment.tokens, texts, rows["label"].tolist())
    examples, held_out = (model.examples(part["text"].tolist(), part["label"].tolist()) for part in (rows, dev))
    source = experiment.embeddings.vectors
    vectors = _vectors(source, model, texts, cache) if source and isinstance(model, WordEnsemble) else None
    seeds = [derive(experiment.seed, index) for index in range(experiment.ensemble.size)]
    return [
        Job(f"{name}member {index}", model, model.sizes(), experiment.trainer, examples, held_out, seed, cache, vectors)
        for index, seed in enumerate(seeds)
    ]


def _assembled(jobs: list[Job], tokens: Tokenizer, device: str) -> Trained:
    model = jobs[0].architecture
    assert isinstance(model, Ensemble)
    ensemble = model.with_networks([job.trained() for job in jobs])
    ensemble.use_device(device)
    reading = model.vocabulary.words if isinstance(model, WordEnsemble) else (), tokens.describe()
    key = digest([job.key for job in jobs], model.fingerprint(), model.labels, reading, device, torch.get_num_threads())
    return Trained(ensemble, key, jobs[0].cache, jobs)


def _fitted(classifier: Classifier, name: str, rows: pd.DataFrame, cache: Cache, device: str) -> Trained:
    texts, labels = rows["text"].tolist(), classifier.labels
    classes = class_numbers(labels, rows["label"].tolist())

    def build(folder: Path) -> None:
        note(f"Fitting the {name}")
        fresh = classifier.for_labels(labels)
        fresh.use_device(device)
        fresh.fit(texts, classes)
        fresh.save(folder)

    key = digest(classifier.fingerprint(), texts, classes.tolist(), labels, device, torch.get_num_threads())
    return Trained(Classifier.open(cache.entry("classifiers", key).ensure(build), labels, device), key, cache)


def _vectors(source: str, model: WordEnsemble, texts: list[str], cache: Cache) -> Path:
    vocabulary, size, path = model.vocabulary, model.embedding_size, Path(source).expanduser()
    training = source == "word2vec"

    def build(folder: Path) -> None:
        note("Training word2vec" if training else f"Reading {path}")
        rows = train_word2vec(vocabulary, texts, size) if training else read_vectors(path, vocabulary, size)
        np.save(folder / "vectors.npy", rows)

    origin = (texts, vocabulary.tokenizer.describe(), provenance.version("gensim")) if training else checksum(path)
    return cache.entry("vectors", digest(origin, vocabulary.words, size)).ensure(build) / "vectors.npy"
