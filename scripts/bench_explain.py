#!/usr/bin/env python
"""Time and memory of word-level work, with the word-level run named by --run.

One explanation of 30 words; the word statistics of --texts IMDB reviews (0 skips them); then the extremes:
500 passes, and an untruncated text of 50,000 words with 150 classes. Memory is the process's peak so far.
"""

import resource
import time
from pathlib import Path

import numpy as np
from benchmarking import arguments, best_seconds, report

import secondguess
from secondguess.api import Model
from secondguess.classifiers.recurrent.sampler import Sampler, Sampling
from secondguess.data.public import Imdb
from secondguess.papers.corpus import word_totals
from secondguess.papers.word_level import FIGURE_3_TEXT
from secondguess.store.runs import Run


def since(started: float) -> dict[str, float]:
    return {
        "seconds": time.perf_counter() - started,
        "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


def main() -> None:
    options = arguments(__doc__, run="outputs/reference/runs/word_level_lstm", texts=12_500)
    predictor, model = secondguess.load(options.run), Model.load(Run.open(Path(options.run)))
    text, ensemble = " ".join((FIGURE_3_TEXT.split() * 2)[:30]), model.scorer.ensemble
    result: dict[str, object] = {"seconds": best_seconds({"explain_30_words": lambda: predictor.explain(text)}, 5)}

    if options.texts:
        texts = Imdb(name="imdb").load("classification").test["text"].sample(options.texts, random_state=0).tolist()
        started = time.perf_counter()
        word_totals([Sampler(ensemble.networks, Sampling(), seed) for seed in range(5)], ensemble.vocabulary, texts, 1)
        result["word_statistics"] = since(started) | {"texts": options.texts}

    started = time.perf_counter()
    predictor.explain(" ".join([text] * 16), passes=500)
    result["500_passes"] = since(started)

    started = time.perf_counter()
    wide = ensemble.architecture.build(words=1000, classes=150).eval().requires_grad_(False)
    next(Sampler([wide], Sampling(), 0).trajectories([np.random.default_rng(0).integers(3, 1000, 50_000)]))
    report(result | {"50000_words_150_classes": since(started)}, options.json)


if __name__ == "__main__":
    main()
