#!/usr/bin/env python
"""How the defaults fare on little or faulty data. Each figure is a mean over --draws.

small_files   the default on 300 rows, against a TF-IDF SVM on the same training rows
dozen_errors  an audit of a log with 12 errors, against the model's own confidence
wrong_labels  `check-labels` on 4,000 BANKING77 rows with 100 labels swapped, against cleanlab

The first two are scored on dev texts, or on other rows of the audited file. It needs the extras `encoder` and `dev`.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import bert_logs
import numpy as np
import pandas as pd
from benchmarking import arguments, report
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from secondguess.classifiers.encoder import Encoder
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.evaluation.metrics import auroc
from secondguess.experiment.compose import composed
from secondguess.experiment.config import Experiment, build_experiment
from secondguess.experiment.fit import Fitted, fit
from secondguess.experiment.suspects import out_of_fold_probabilities
from secondguess.files.answers import Answers
from secondguess.store.cache import Cache

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def experiment(*overrides: str) -> Experiment:
    return build_experiment(composed(*overrides))


def fitted_on(rows: pd.DataFrame, *overrides: str) -> tuple[Fitted, Dataset]:
    with TemporaryDirectory() as scratch:
        rows.to_csv(file := Path(scratch, "rows.csv"), index=False)
        asked = experiment(*overrides, f"dataset.path={file}")
        dataset = asked.dataset.load("classification")
        return fit(asked, dataset, Cache(Path(scratch))), dataset


def small_files(draws: int) -> dict[str, object]:
    found = {}
    for name in ("rotten_tomatoes", "clinc150_domain", "hwu64"):
        public, scores = experiment(f"dataset={name}").dataset.load("classification"), []
        texts, labels = public.dev.texts, np.array(public.dev.labels)
        for draw in range(draws):
            fitted, small = fitted_on(
                public.train.to_frame().sample(300, random_state=draw), "dataset=file", "executor.workers=1"
            )
            words, pieces = TfidfVectorizer(sublinear_tf=True), TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5))
            rivals = (make_pipeline(terms, LinearSVC()) for terms in (words, make_union(words, pieces)))
            answers = [svm.fit(small.train.texts, small.train.labels).predict(texts) for svm in rivals]
            answers.append(fitted.pipeline.classifier.classify(texts).answers)
            scores.append([np.mean(np.array(one) == labels) for one in answers])
        found[name] = dict(zip(("svm_words", "svm_words_and_pieces", "default"), np.mean(scores, 0), strict=True))
    return found


def dozen_errors(draws: int) -> dict[str, object]:
    """In a short log, at BERT's accuracy; and in a long one, from which most of its errors were taken."""
    log, found = bert_logs.answers("calibration"), {}
    wrong = log["label"] != log["prediction"]
    for right in (150, 1000):
        scores = []
        for draw in range(4 * draws):
            rows = pd.concat([log[wrong].sample(12, random_state=draw), log[~wrong].sample(right, random_state=draw)])
            pipeline, new = fitted_on(rows, "dataset=log")[0].pipeline, log.drop(rows.index)
            given = Answers(new["prediction"].astype(str).tolist(), new["confidence"].to_numpy(), [], None)
            ours = pipeline.score(Rows(new["text"].tolist(), [""] * len(new), {"model": given})).confidence
            scores.append([auroc(one, 1.0 - wrong[new.index].to_numpy()) for one in (ours, given.confidence)])
        found[f"{right + 12}_rows"] = dict(zip(("ours", "own"), np.mean(scores, 0), strict=True))
    return found


def wrong_labels(draws: int) -> dict[str, object]:
    """How many of the first 100 were swapped. cleanlab gets logistic regression's out-of-fold probabilities."""
    from cleanlab.rank import get_label_quality_scores

    recipes = {"default": experiment(), "encoder": experiment("features=encoder")}
    train, scores = experiment("dataset=banking77").dataset.load("classification").train.to_frame(), []
    for draw in range(draws):
        rows, random = train.sample(4000, random_state=draw), np.random.default_rng(draw)
        classes, names = pd.factorize(rows["label"], sort=True)
        classes[:100] = (classes[:100] + random.integers(1, len(names), 100)) % len(names)
        rows, quality = rows.assign(label=names[classes]), {}
        for name, recipe in recipes.items():
            quality[name] = out_of_fold_probabilities(recipe, Rows.of(rows))[1][np.arange(len(rows)), classes]
        tfidf = TfidfVectorizer(sublinear_tf=True).fit_transform(rows["text"])
        vectors = Encoder(model=ENCODER).vectors(rows["text"].tolist())
        for name, features in (("cleanlab_tfidf", tfidf), ("cleanlab_encoder", vectors)):
            head = LogisticRegression(C=30, max_iter=1000)
            quality[name] = get_label_quality_scores(
                classes, cross_val_predict(head, features, classes, cv=5, method="predict_proba")
            )
        scores.append({name: (np.argsort(values)[:100] < 100).sum() for name, values in quality.items()})
    return pd.DataFrame(scores).mean().to_dict()


if __name__ == "__main__":
    options = arguments(__doc__, draws=5, only="")
    chosen = [one for one in (small_files, dozen_errors, wrong_labels) if options.only in ("", one.__name__)]
    report({one.__name__: one(options.draws) for one in chosen}, options.json)
