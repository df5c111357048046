"""Training a classifier and its second opinions, and applying them, with every costly result kept in the cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.fused import Parts
from secondguess.classifiers.outputs import Outputs
from secondguess.classifiers.recurrent.words import WordEnsemble
from secondguess.console import note
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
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

    def classify(self, rows: Rows, description: str, gradients: bool = False) -> Outputs:
        if self.classifier.fixed_answers:
            return self.classifier.classify_rows(rows)

        def build(folder: Path) -> None:
            note(f"Scoring {len(rows):,} {description}")
            self.classifier.classify_rows(rows, gradients, description).save(folder)

        return Outputs.load(self.cached("outputs", build, gradients, rows.texts))

    def first_member(self) -> "Trained | None":
        if not (ensemble := self.classifier.offering(Ensemble)):
            return None
        return replace(
            self, classifier=ensemble.with_networks(ensemble.networks[:1]), key=digest(self.key, "first member")
        )


@dataclass(frozen=True)
class TrainedParts:
    parts: dict[str, Trained]  # the main classifier first
    gradients: bool  # whether a feature needs the main classifier's

    @property
    def main(self) -> Trained:
        return next(iter(self.parts.values()))

    @property
    def classifiers(self) -> dict[str, Classifier]:
        return {name: part.classifier for name, part in self.parts.items()}

    def classify(self, rows: Rows, split: str) -> Parts:
        return {
            name: part.classify(rows, f"{split} texts" + f" ({name})" * bool(index), self.gradients and not index)
            for index, (name, part) in enumerate(self.parts.items())
        }


def train(
    experiment: Experiment,
    labels: list[str],
    dataset: Dataset,
    folds: list[np.ndarray],
    cache: Cache,
    refit: bool = False,
) -> Iterator[TrainedParts]:
    """The parts, trained on all the training rows and then without each fold. All members are trained together."""
    model, gradients = experiment.model.for_labels(labels), any(f.needs_gradients for f in experiment.features.values())
    splits = {"refitted " if refit else "": dataset.train}
    splits |= {f"fold {k} ": dataset.train.take(~fold) for k, fold in enumerate(folds)}
    splits = {name: Rows.join([rows, dataset.extra]) for name, rows in splits.items()}
    # Members from a cluster's GPUs may be scored without one.
    device = experiment.trainer.device() if torch.cuda.is_available() else "cpu"
    if ensemble := model.offering(Ensemble):
        dev = dataset.early_stopping or dataset.dev
        planned = [plan_members(experiment, ensemble, rows, dev, cache, name) for name, rows in splits.items()]
        experiment.executor.train([replace(job, dev_held_out=not refit) for jobs in planned for job in jobs])
        mains = (_assembled(jobs, experiment.tokens, device) for jobs in planned)
    elif model.fixed_answers:  # It has nothing to overfit, so every fold shares it.
        model.fit_rows(dataset.train)
        mains = (Trained(model, "", cache) for _ in splits)
    else:
        mains = (_fitted(model, f"{name}model", rows, cache, device) for name, rows in splits.items())
    for (name, rows), main in zip(splits.items(), mains, strict=True):
        opinions = {
            role: _fitted(opinion.for_labels(labels), f"{name}{role} opinion", rows, cache, device)
            for role, opinion in experiment.opinions.items()
        }
        yield TrainedParts({model.role: main} | opinions, gradients)


def retrain(experiment: Experiment, labels: list[str], dataset: Dataset, cache: Cache) -> TrainedParts:
    """The parts, trained on train and dev together. No rows are left to stop on, so networks train to the end."""
    trainer = experiment.trainer.model_copy(update={"patience": None})
    joined = replace(dataset.with_dev_in_train(), early_stopping=dataset.early_stopping or dataset.dev)
    return next(train(experiment.model_copy(update={"trainer": trainer}), labels, joined, [], cache, refit=True))


def plan_members(
    experiment: Experiment, model: Ensemble, rows: Rows, dev: Rows, cache: Cache, name: str = ""
) -> list[Job]:
    """A member's seed does not depend on the ensemble's size, so a larger ensemble reuses a smaller one."""
    model = model.model_copy()
    model.prepare(experiment.tokens, rows.texts, rows.labels)
    examples, held_out = (model.examples(part.texts, part.labels) for part in (rows, dev))
    source = experiment.embeddings.vectors
    vectors = _vectors(source, model, rows.texts, cache) if source and isinstance(model, WordEnsemble) else None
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


def _fitted(classifier: Classifier, name: str, rows: Rows, cache: Cache, device: str) -> Trained:
    labels = classifier.labels

    def build(folder: Path) -> None:
        note(f"Fitting the {name}")
        fresh = classifier.for_labels(labels)
        fresh.use_device(device)
        fresh.fit_rows(rows)
        fresh.save(folder)

    key = digest(classifier.fingerprint(), rows.texts, rows.labels, labels, device, torch.get_num_threads())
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
