#!/usr/bin/env python
"""Time 50 dropout passes with a score for every prefix, at the word-level paper's size, on IMDB reviews.

`authors`: pad to 500 words, draw fresh masks, and loop over the passes with batches of 100.
`folded`: sort by length, draw fresh masks, and fold the passes into the batch, at the best of several sizes.
Both get the fused LSTM kernel, and so are spared the recurrent dropout that ours applies.
The network is untrained, unless --run names a word-level run; that matters only for bfloat16's error.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from benchmarking import arguments, best_seconds, report
from torch import Tensor
from torch.nn.functional import dropout, pad

from secondguess.api import Model
from secondguess.classifiers.recurrent.network import ClassifierNetwork
from secondguess.classifiers.recurrent.sampler import Sampler, Sampling
from secondguess.data import batches
from secondguess.data.vocabulary import Vocabulary
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.store.runs import Run


def fresh_masks(network: ClassifierNetwork, x: Tensor) -> Tensor:
    """[T, B, E] to every prefix's probabilities, [T, B, C]."""
    x = dropout(x, network.design.dropout) * dropout(torch.ones_like(x[0]), network.design.input_dropout)
    return network.output(network.recurrent[0](x, None)).softmax(2)


def authors(network: ClassifierNetwork, ids: Sequence[np.ndarray], passes: int) -> None:
    for start in range(0, len(ids), 100):
        batch = batches.pad(ids[start : start + 100])
        batch = pad(batch, (0, 500 - batch.shape[1])).T
        torch.stack([fresh_masks(network, network.embedding(batch)) for _ in range(passes)]).mean(0)


def folded(network: ClassifierNetwork, ids: Sequence[np.ndarray], passes: int, size: int) -> None:
    ordered = sorted(ids, key=len)
    for start in range(0, len(ids), size):
        x = network.embedding(batches.pad(ordered[start : start + size]).T)
        fresh_masks(network, x.repeat(1, passes, 1)).unflatten(1, (passes, -1)).mean(1)


def ours(network: ClassifierNetwork, ids: Sequence[np.ndarray], settings: Sampling) -> dict[int, Tensor]:
    return {row: means.probability for row, means in Sampler([network], settings, 0).trajectories(ids)}


def main() -> None:
    options = arguments(__doc__, texts=200, passes=50, rounds=1, run="")
    experiment = build_experiment(composed("experiment=word_level", "embeddings.vectors=null"))
    dataset = experiment.dataset.load("classification")
    if options.run:
        ensemble = Model.load(Run.open(Path(options.run))).scorer.ensemble
        vocabulary, network = ensemble.vocabulary, ensemble.networks[0]
    else:
        torch.manual_seed(0)
        vocabulary = Vocabulary.fit(experiment.tokens, dataset.train["text"])
        network = experiment.model.build(words=len(vocabulary), classes=2).eval().requires_grad_(False)
    ids = vocabulary.encode(dataset.test["text"].sample(options.texts, random_state=0))

    typical = sorted(ids, key=len)[len(ids) // 2 :][:4]
    trial = best_seconds({str(size): partial(folded, network, typical, options.passes, size) for size in (1, 2, 4)}, 2)
    size = int(min(trial, key=trial.__getitem__))
    exact, rough = (Sampling(passes=options.passes, precision=name) for name in ("float32", "bfloat16"))
    contenders = {
        "secondguess": partial(ours, network, ids, exact),
        "authors": partial(authors, network, ids, options.passes),
        "folded": partial(folded, network, ids, options.passes, size),
    }
    seconds = best_seconds(contenders, options.rounds)

    # Few texts for bfloat16: a CPU without instructions for it is many times slower.
    precisions = {"float32": partial(ours, network, typical, exact), "bfloat16": partial(ours, network, typical, rough)}
    full, half = (sample() for sample in precisions.values())
    by_precision = best_seconds(precisions, 1)
    result = {
        "speedup": {rival: seconds[rival] / seconds["secondguess"] for rival in ("authors", "folded")},
        "seconds": seconds,
        "bfloat16": {
            "speed_over_float32": by_precision["float32"] / by_precision["bfloat16"],
            "largest_probability_error": max(float((full[row] - half[row]).abs().max()) for row in full),
            "trained": bool(options.run),
        },
    }
    report(result | {"texts": len(ids), "passes": options.passes, "folded_texts_per_batch": size}, options.json)


if __name__ == "__main__":
    main()
