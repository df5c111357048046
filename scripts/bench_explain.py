#!/usr/bin/env python
"""Explanations of the finished classifier --run: their time, and whether the answer rests on the words that they name.

For each of --texts test texts, the --words that rank highest are deleted, and the fall in the final answer's
probability is measured.
"""

from pathlib import Path

import numpy as np
from benchmarking import arguments, best_seconds, report

import secondguess
from secondguess.evaluation.bootstrap import mean_interval
from secondguess.papers.word_level import FIGURE_3_TEXT
from secondguess.store.runs import Run


def falls(model: secondguess.Predictor, text: str, count: int, random: np.random.Generator) -> dict[str, float]:
    found = model.explain(text)
    ranks = {name: [getattr(word, name) for word in found.words] for name in ("support", "relevance")}
    shortened = {}
    for name, values in (ranks | {"random": random.random(len(found.words))}).items():
        gone = np.argsort(values)[-count:]
        shortened[name] = " ".join(word.text for index, word in enumerate(found.words) if index not in gone)
    whole, *others = model.predict_proba([text, *shortened.values()])[:, model.labels.index(found.prediction)]
    return {name: whole - other for name, other in zip(shortened, others, strict=True)}


def main() -> None:
    options = arguments(__doc__, run="outputs/reference/runs/default", texts=200, words=3)
    model, random = secondguess.load(options.run), np.random.default_rng(0)
    texts = Run.open(Path(options.run)).predictions["text"].sample(options.texts, random_state=0)
    rows = [falls(model, text, options.words, random) for text in texts]
    fall = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    thirty = " ".join((FIGURE_3_TEXT.split() * 2)[:30])
    result = {
        "seconds": best_seconds({"explain_30_words": lambda: model.explain(thirty)}, 5),
        "fall": {name: values.mean() for name, values in fall.items()},
        "support_beyond_relevance": mean_interval(fall["support"] - fall["relevance"]),
    }
    report(result, options.json)


if __name__ == "__main__":
    main()
