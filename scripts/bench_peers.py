#!/usr/bin/env python
"""Our recipes beside what a careful user would build instead, on the three intent sets and on BERT's answers.

tfidf    an SVM on words and characters, under scikit-learn's calibration
encoder  MiniLM with a logistic head
bert     the audited model's own confidence

Their settings are chosen on dev, and MAPIE's risk control gives their thresholds. Ours come from `evaluate --certify`'s
procedure. Each certifies on half of the test rows at 95%, and `certified` is the share accepted of the other half, as
a mean over --draws halvings. `certified_by_ours` is a peer's share under our procedure. `seconds` are processor
seconds, from an empty cache to the test rows' answers. bench_quick.py measures `experiment=quick`.
"""

import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bert_logs
import numpy as np
import pandas as pd
from benchmarking import arguments, report
from mapie.risk_control import BinaryClassificationController
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

from secondguess.confidence.scored import Scored
from secondguess.data.copies import text_hashes
from secondguess.data.dataset import Dataset
from secondguess.data.splits import split
from secondguess.errors import import_extra
from secondguess.evaluation.metrics import aurc
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.guarantee.held_out import HeldOut
from secondguess.serving.recertifying import recertified
from secondguess.serving.scored_file import ScoredFile

SentenceTransformer = import_extra("sentence_transformers", "encoder").SentenceTransformer  # It keeps stdout clean.

RATES = (0.02, 0.05)
Answers = dict[str, tuple[np.ndarray, np.ndarray]]  # for dev and for test: confidence, and correctness
Threshold = Callable[[np.ndarray, float], float | None]  # from some test rows' numbers and a rate


def processor_seconds() -> float:
    return sum(os.times()[:4])


def tuned(models: list, features: dict[str, np.ndarray], data: Dataset) -> Answers:
    """The answers of the model with the lowest AURC on dev."""

    def answers(model: LogisticRegression, name: str) -> tuple[np.ndarray, np.ndarray]:
        shares = model.predict_proba(features[name])
        return shares.max(1), 1.0 * (model.classes_[shares.argmax(1)] == np.array(getattr(data, name).labels))

    best = min(models, key=lambda model: aurc(*answers(model, "dev")))
    return {name: answers(best, name) for name in ("dev", "test")}


def tfidf(data: Dataset) -> Answers:
    terms = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    train = terms.fit_transform(data.train.texts)
    features = {name: terms.transform(getattr(data, name).texts) for name in ("dev", "test")}
    svms = [FrozenEstimator(LinearSVC(C=c, tol=0.1).fit(train, data.train.labels)) for c in (0.25, 1)]
    models = [
        CalibratedClassifierCV(svm, method=method, cv=2).fit(features["dev"], data.dev.labels)
        for svm in svms
        for method in ("sigmoid", "temperature")
    ]
    return tuned(models, features, data)


def encoder(data: Dataset) -> Answers:
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    features = {name: model.encode(getattr(data, name).texts) for name in ("train", "dev", "test")}
    heads = [LogisticRegression(C=c, max_iter=1000).fit(features["train"], data.train.labels) for c in (10, 30, 100)]
    return tuned(heads, features, data)


def bert(data: Dataset) -> Answers:
    sides = {"dev": pd.concat([data.train.to_frame(), data.dev.to_frame()]), "test": data.test.to_frame()}
    return {
        name: (rows["confidence"].to_numpy(), 1.0 * (rows["prediction"] == rows["label"]).to_numpy())
        for name, rows in sides.items()
    }


def with_mapie(answers: Answers, rows: np.ndarray, rate: float) -> float | None:
    """Its strongest procedure here: a fixed sequence of thresholds, in an order that it learns on dev."""
    controller = BinaryClassificationController(
        lambda confidence: np.column_stack([1 - confidence, confidence]),
        "precision",
        1 - rate,
        0.95,
        list_predict_params=np.quantile(answers["dev"][0], np.linspace(0, 0.95, 96)),
        fwer_method="split_fixed_sequence",
    )
    confidence, correct = answers["test"]
    controller.learn_fixed_sequence_order(answers["dev"][0], answers["dev"][1].astype(int))
    return controller.calibrate(confidence[rows], correct[rows].astype(int)).best_predict_param


def with_ours(test: Scored, rows: np.ndarray, rate: float) -> float | None:
    half = test.take(rows)
    rule = recertified(ScoredFile(HeldOut(half, None), half), None, 0.95).at(rate)
    return rule.thresholds[0] if rule.certified[0] else None


def scored(texts: Iterable[str], confidence: np.ndarray, correct: np.ndarray, eligible: Any = True) -> Scored:
    return Scored.of(text_hashes(texts), confidence=confidence, correct=correct, eligible=eligible)


def ranking(rows: Scored) -> np.ndarray:
    """A row that is never accepted comes last."""
    return np.where(rows.eligible, rows.confidence, -np.inf)


def measured(confidence: np.ndarray, correct: np.ndarray, threshold: Threshold, draws: int) -> dict[str, object]:
    halves = [np.array_split(np.random.default_rng(draw).permutation(len(correct)), 2) for draw in range(draws)]
    certified = {
        str(rate): np.mean([np.mean(confidence[new] >= (threshold(held, rate) or np.inf)) for held, new in halves])
        for rate in RATES
    }
    return {"accuracy": correct.mean(), "aurc": aurc(confidence, correct), "certified": certified}


def peer(build: Callable[[Dataset], Answers], data: Dataset, draws: int) -> dict[str, object]:
    started, answers, ended = processor_seconds(), build(data), processor_seconds()
    own = measured(*answers["test"], partial(with_ours, scored(data.test.texts, *answers["test"])), draws)
    further = {"certified_by_ours": own["certified"], "seconds": ended - started}
    return measured(*answers["test"], partial(with_mapie, answers), draws) | further


def ours(words: list[str], draws: int) -> dict[str, object]:
    """The default, and then `best` from the same cache. Its seconds include the default's, whose networks it uses."""
    found = {}
    with TemporaryDirectory() as scratch:
        environment, seconds = os.environ | {"SECONDGUESS_CACHE": scratch}, 0.0
        for name, recipe in (("default", "features=fused"), ("best", "experiment=best")):
            command = [sys.executable, "-m", "secondguess", *words, recipe, f"hydra.run.dir={scratch}/{name}"]
            started = processor_seconds()
            subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
            seconds += processor_seconds() - started
            rows = pd.read_parquet(Path(scratch, name, "predictions.parquet"))
            test = scored(rows["text"], rows["confidence"], rows["correct"], rows["eligible"])
            found[name] = measured(ranking(test), test.correct, partial(with_ours, test), draws) | {"seconds": seconds}
    return found


def compared(name: str, draws: int) -> dict[str, object]:
    peers: tuple[Callable[[Dataset], Answers], ...] = (tfidf, encoder)
    if name == "banking77_bert":
        data, peers = (
            Dataset(*split(bert_logs.answers("calibration"), 0.2), bert_logs.answers("test"), {}),
            (*peers, bert),
        )
        log, test = bert_logs.path("calibration"), bert_logs.path("test")
        words = ["audit", str(log), "dataset.scores=label_", f"dataset.test={test}", "dataset.certify=0"]
    else:
        data = build_experiment(composed(f"dataset={name}")).dataset.load("classification")
        words = ["run", f"dataset={name}", "mc.passes=0"]
    with warnings.catch_warnings(action="ignore"):  # MAPIE warns whenever it certifies nothing.
        return {one.__name__: peer(one, data, draws) for one in peers} | ours(words, draws)


if __name__ == "__main__":
    options = arguments(__doc__, datasets="clinc150,banking77,hwu64,banking77_bert", draws=20)
    report({name: compared(name, options.draws) for name in options.datasets.split(",")}, options.json)
