"""Training a classifier and its second opinions, and applying them, with every costly result kept in the cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from secondguess.classifiers.base import Classifier, HasDropout, HasEmbeddings
from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.fused import Parts
from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.classifiers.recurrent.words import WordEnsemble
from secondguess.classifiers.sampling import Sampling
from secondguess.console import note, step
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.tokens import Tokenizer
from secondguess.data.vectors import read_vectors, train_word2vec
from secondguess.experiment.config import Experiment
from secondguess.seeds import derive
from secondguess.store import provenance
from secondguess.store.cache import Cache
from secondguess.store.files import checksum, digest
from secondguess.threads import pool_size
from secondguess.training.job import Job


@dataclass(frozen=True)
class Trained:
    """A fitted classifier, with a key that stands for all that went into it."""

    classifier: Classifier
    key: str
    cache: Cache
    jobs: Sequence[Job] = ()  # of its members
    known: tuple[list[str], Outputs] | None = None  # texts that are asked about in many selections, with their outputs

    def cached(self, kind: str, build: Callable[[Path], object], *inputs: object) -> Path:
        """A folder that follows from this classifier and `inputs`."""
        return self.cache.entry(kind, digest(self.key, *inputs)).ensure(build)

    def classify(self, rows: Rows, description: str, gradients: bool = False) -> Outputs:
        if self.classifier.needs_answers:  # It only reads them from the rows.
            return self.classifier.classify_rows(rows)
        if known := self._known(rows):
            return known

        def build(folder: Path) -> None:
            scoring = f"Scoring {len(rows):,} {description}"
            with step(scoring):
                self.classifier.classify_rows(rows, gradients, scoring).save(folder)

        return Outputs.load(self.cached("outputs", build, gradients, rows.texts))

    def embed(self, rows: Rows) -> np.ndarray | None:
        """The last hidden layer, if it has one."""
        classifier = self.classifier.offering(HasEmbeddings)
        if not classifier:
            return None
        if known := self._known(rows):
            return known.embeddings
        texts = rows.texts
        path = self.cached("embeddings", lambda to: np.save(to / "vectors.npy", classifier.embed(texts)), texts)
        return np.load(path / "vectors.npy")

    def sample(self, texts: list[str], sampling: Sampling, seed: int) -> pd.DataFrame:
        """For each text, the dropout passes' likeliest `class`, its `posterior`, and the traces of Equation 1."""

        def build(folder: Path) -> None:
            classifier = self.classifier.offering(HasDropout)
            assert classifier
            with step(f"Sampling {sampling.passes} dropout passes for {len(texts):,} texts"):
                means = classifier.sample(texts, sampling, seed)
            top = means.probability.max(1)
            traces = {"aleatoric": means.aleatoric.sum(1), "epistemic": means.epistemic.sum(1)}
            pd.DataFrame({"posterior": top.values, "class": top.indices} | traces).to_parquet(folder / "top.parquet")

        folder = self.cached("passes", build, sampling.model_dump(exclude={"decomposition"}), seed, texts)
        return pd.read_parquet(folder / "top.parquet")

    def _known(self, rows: Rows) -> Outputs | None:
        if self.known is None:
            return None
        texts, outputs = self.known
        places = class_numbers(texts, rows.texts)
        return Outputs.join([outputs], places) if (places >= 0).all() else None

    def first_member(self) -> "Trained | None":
        ensemble = self.classifier.offering(Ensemble)
        if not ensemble:
            return None
        first = ensemble.with_networks(ensemble.networks[:1])
        return replace(self, classifier=first, key=digest(self.key, "first member"))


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
        main, *opinions = self.parts
        outputs = {main: self.main.classify(rows, f"{split} texts", self.gradients)}
        for name in opinions:
            outputs[name] = self.parts[name].classify(rows, f"{split} texts ({name})")
        return outputs


def train(
    experiment: Experiment,
    labels: list[str],
    dataset: Dataset,
    folds: list[np.ndarray],
    cache: Cache,
    refit: bool = False,
) -> Iterator[TrainedParts]:
    """The parts, trained on all the training rows and then without each fold. All members are trained together."""
    splits = {"refitted " if refit else "": dataset.train}  # by the word that names their models to the user
    for number, fold in enumerate(folds):
        splits[f"fold {number} "] = dataset.train.take(~fold)
    splits = {name: Rows.join([rows, dataset.extra]) for name, rows in splits.items()}

    device = experiment.trainer.scoring_device()
    model = experiment.model.for_labels(labels)
    if ensemble := model.offering(Ensemble):
        dev = dataset.early_stopping or dataset.dev
        planned = [plan_members(experiment, ensemble, rows, dev, cache, name) for name, rows in splits.items()]
        whole = [replace(job, purpose="refit" if refit else "run") for job in planned[0]]
        experiment.executor.train(whole + [replace(job, purpose="fold") for jobs in planned[1:] for job in jobs])
        mains = (_assembled(jobs, experiment.tokens) for jobs in planned)
    elif model.needs_answers:  # It has nothing to overfit, so every fold shares it.
        model.fit_rows(dataset.train)
        mains = (Trained(model, "", cache) for _ in splits)
    elif model.fixed_answers:
        published = _published(model, dataset, experiment.needs_gradients, cache, device)
        mains = (published for _ in splits)
    else:
        mains = (_fitted(model, f"{name}model", rows, cache, device) for name, rows in splits.items())

    rivals = {}  # An audit's other models are second opinions.
    for number, column in enumerate(list(dataset.train.answers)[1:], 2):
        rival = model.model_copy(update={"column": column})
        rival.fit_rows(dataset.train)
        rivals[f"{model.role}_{number}"] = Trained(rival, "", cache)

    for (name, rows), main in zip(splits.items(), mains, strict=True):
        parts = {model.role: main} | rivals
        for role, opinion in experiment.opinions.items():
            taught = rows.take(class_numbers(labels, rows.labels) >= 0)  # A published model may lack a label.
            parts[role] = _fitted(opinion.for_labels(labels), f"{name}{role} opinion", taught, cache, device)
        yield TrainedParts(parts, experiment.needs_gradients)


def retrain(experiment: Experiment, labels: list[str], dataset: Dataset, cache: Cache) -> TrainedParts:
    """The parts, trained on `refit_rows`. No rows are left to stop on, so networks train to the end."""
    if late := int(_after_the_test_begins(dataset).sum()):
        note(f"The refit leaves out the {late:,} dev rows that are dated after the first test row.")
    trainer = experiment.trainer.model_copy(update={"patience": None})
    to_the_end = experiment.model_copy(update={"trainer": trainer})
    return next(train(to_the_end, labels, replace(dataset, train=refit_rows(dataset)), [], cache, refit=True))


def refit_rows(dataset: Dataset) -> Rows:
    """Train and dev together, without the dev rows that would show the model the test rows' future."""
    earlier = dataset.dev.take(~_after_the_test_begins(dataset))
    return replace(dataset, dev=earlier).with_dev_in_train().train


def _after_the_test_begins(dataset: Dataset) -> np.ndarray:
    """A mask over dev. A group of test rows is dated by its latest row, as it is when the rows are split."""
    dev, test = dataset.dev, dataset.test
    if dev.times is None or test.times is None:
        return np.zeros(len(dev), dtype=bool)
    times = pd.Series(test.times)
    if test.groups is not None:
        times = times.groupby(test.groups).max()
    return (pd.Series(dev.times) > times.min()).to_numpy()


def plan_members(
    experiment: Experiment, model: Ensemble, rows: Rows, dev: Rows, cache: Cache, name: str = ""
) -> list[Job]:
    """A member's seed does not depend on the ensemble's size, so a larger ensemble reuses a smaller one."""
    model = model.model_copy()
    model.prepare(experiment.tokens, rows.texts, rows.labels)
    examples = model.examples(rows.texts, rows.labels)
    held_out = model.examples(dev.texts, dev.labels)
    vectors = None
    if experiment.embeddings.vectors and isinstance(model, WordEnsemble):
        vectors = _vectors(experiment.embeddings.vectors, model, rows.texts, cache)
    return [
        Job(
            name=f"{name}member {index}",
            architecture=model,
            sizes=model.sizes(),
            trainer=experiment.trainer,
            train=examples,
            dev=held_out,
            seed=derive(experiment.seed, index),
            cache=cache,
            vectors=vectors,
        )
        for index in range(experiment.ensemble.size)
    ]


def _assembled(jobs: list[Job], tokens: Tokenizer) -> Trained:
    model = jobs[0].architecture
    assert isinstance(model, Ensemble)
    ensemble = model.with_networks([job.trained() for job in jobs])
    device = jobs[0].trainer.scoring_device()  # Only now is torch sure to be imported.
    ensemble.use_device(device)
    words = model.vocabulary.words if isinstance(model, WordEnsemble) else ()
    members = [job.key for job in jobs]
    key = digest(members, model.fingerprint(), model.labels, words, tokens.describe(), device, pool_size())
    return Trained(ensemble, key, jobs[0].cache, jobs)


def _published(model: Classifier, dataset: Dataset, gradients: bool, cache: Cache, device: str) -> Trained:
    """It learns nothing, so every fold shares it, and each row is scored once."""
    model.use_device(device)
    trained = Trained(model, digest(model.fingerprint(), model.labels, device, pool_size()), cache)
    rows = Rows.join([dataset.train, dataset.dev, dataset.certify, dataset.test])
    return replace(trained, known=(rows.texts, trained.classify(rows, "texts", gradients)))


def _fitted(classifier: Classifier, name: str, rows: Rows, cache: Cache, device: str) -> Trained:
    labels = classifier.labels

    def build(folder: Path) -> None:
        fresh = classifier.for_labels(labels)
        fresh.use_device(device)
        with step(f"Fitting the {name}"):
            fresh.fit_rows(rows)
        fresh.save(folder)

    key = digest(classifier.fingerprint(), rows.texts, rows.labels, labels, device, pool_size())
    folder = cache.entry("classifiers", key).ensure(build)
    return Trained(Classifier.open(folder, labels, device), key, cache)


def _vectors(source: str, model: WordEnsemble, texts: list[str], cache: Cache) -> Path:
    """A .npy file with a row for each word of the model's vocabulary."""
    vocabulary = model.vocabulary
    size = model.embedding_size
    path = Path(source).expanduser()

    def train_them(folder: Path) -> None:
        with step("Training word2vec"):
            np.save(folder / "vectors.npy", train_word2vec(vocabulary, texts, size))

    def read_them(folder: Path) -> None:
        with step(f"Reading {path}"):
            np.save(folder / "vectors.npy", read_vectors(path, vocabulary, size))

    if source == "word2vec":
        key = digest(texts, vocabulary.tokenizer.describe(), provenance.version("gensim"), vocabulary.words, size)
        return cache.entry("vectors", key).ensure(train_them) / "vectors.npy"
    key = digest(checksum(path), vocabulary.words, size)
    return cache.entry("vectors", key).ensure(read_them) / "vectors.npy"
