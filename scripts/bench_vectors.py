#!/usr/bin/env python
"""Which property of the word vectors decides the shape of the word-level paper's Figure 2. It reads no test review.

A variant is SOURCE/LENGTHS/SCALE. The source is our word2vec (`ours`), or gensim's defaults, as in a file that a user
might bring. The lengths are `equal`, or as `trained`. The scale is the standard deviation of the vectors' entries.
Each variant trains one member of `experiment=word_level`, which takes about 4 minutes.

pinch, similarity  as in metrics.json, on 2,000 dev reviews with 20 passes
deletion           how far deleting the 5 most relevant words of 60 short reviews lowers the answer, beyond random ones
stability          the rank correlation of those reviews' words by total uncertainty, under two sets of 50 passes
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import gensim
import numpy as np
from benchmarking import arguments, report

from secondguess.classifiers.sampling import Sampling
from secondguess.data.vectors import train_word2vec
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment, for_data
from secondguess.experiment.training import plan_members
from secondguess.papers import claims, word_level
from secondguess.store.cache import Cache
from secondguess.store.files import read_json
from secondguess.training import fit
from secondguess.training.job import HISTORY

VARIANTS = (
    "ours/trained/0.3,ours/trained/0.167,ours/equal/0.3,ours/equal/0.167,ours/equal/0.139,ours/equal/0.1,"
    "gensim/trained/0.167,gensim/equal/0.167"
)


def with_gensims_defaults(vocabulary, texts: list[str], size: int) -> np.ndarray:
    whole = vocabulary.tokenizer.model_copy(update={"max_length": None})
    sentences = [[word for word in whole.words(text) if word in vocabulary.index] for text in texts]
    trained = gensim.models.Word2Vec(sentences, vector_size=size, min_count=1, workers=1, seed=0).wv
    vectors = np.zeros((len(vocabulary), size), np.float32)
    vectors[vocabulary.lookup(trained.index_to_key)] = trained.vectors
    return vectors


def as_they_are(embedding, vectors) -> None:
    known = vectors.any(1)
    embedding[known] = vectors[known]


def measure(variant: str, folder: Path) -> dict[str, float | None]:
    source, lengths, scale = variant.split("/")
    overrides = "experiment=word_level", "embeddings.vectors=null", f"model.embedding_scale={scale}"
    experiment = build_experiment(composed(*overrides))
    dataset = experiment.dataset.load("classification")
    (job,) = plan_members(experiment, for_data(experiment, dataset).model, dataset.train, dataset.dev, Cache(folder))
    vocabulary = job.architecture.vocabulary
    vectors = (train_word2vec if source == "ours" else with_gensims_defaults)(vocabulary, dataset.train.texts, 300)
    known = vectors.any(1)
    if lengths == "equal":
        vectors[known] /= np.linalg.norm(vectors[known], axis=1, keepdims=True)
    np.save(folder / "vectors.npy", vectors * (float(scale) / vectors[known].std()))
    job = replace(job, vectors=folder / "vectors.npy")
    with mock.patch.object(fit, "_start_from", as_they_are):
        fit.train(job)

    ensemble = job.architecture.with_networks([job.trained()])
    texts = dataset.dev.to_frame()["text"].sample(frac=1, random_state=0).tolist()
    short = [ids for ids in vocabulary.encode(texts) if 6 < len(ids) <= 80][:60]
    sampler = ensemble.sampler(Sampling(passes=20), 0)
    changes = word_level.word_changes([sampler], vocabulary, texts[:2000], 1)
    deleted = word_level.deletion_changes(sampler, short).groupby("ranking").mean()
    with mock.patch.object(word_level, "PASS_COUNTS", (50,)):
        stable = word_level.rank_correlations(lambda n, seed: ensemble.sampler(Sampling(passes=n), seed), short, 1)
    return claims.shape(claims.word_means(changes)) | {
        "dev_accuracy": max(epoch["dev_accuracy"] for epoch in read_json(job.entry.path / HISTORY)),
        "deletion": -float(deleted.loc["relevance", "probability_beyond_random"]),
        "stability": float(stable["total"].mean()),
    }


if __name__ == "__main__":
    options = arguments(__doc__, variants=VARIANTS)
    with TemporaryDirectory() as scratch:
        report({name: measure(name, Path(scratch)) for name in options.variants.split(",")}, options.json)
