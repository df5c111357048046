#!/usr/bin/env python
"""A published --model against the library: its probabilities, and the processor time of explaining 30 words.

The plain loop calls the model, with its dropout on, for each prefix and pass. Our time also covers the words' support.
"""

import time
from collections.abc import Callable

import numpy as np
import torch
import transformers
from bench_published import MODEL
from benchmarking import arguments, ratio, report

import secondguess
from secondguess.papers.word_level import FIGURE_3_TEXT


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main() -> None:
    options = arguments(__doc__, model=MODEL, passes=20, rounds=3)
    ours = secondguess.load(f"hf:{options.model}")
    theirs = transformers.pipeline("text-classification", options.model, device="cpu", top_k=None)
    words = [word for word in FIGURE_3_TEXT.split() * 30 if word.isalpha()]
    texts = [" ".join(words[:count]) for count in (*range(31), 600)]
    shares = [{item["label"]: item["score"] for item in row} for row in theirs(texts, truncation=True)]
    expected = np.array([[row[label] for label in ours.labels] for row in shares])

    @torch.no_grad()
    def plain() -> None:
        for prefix in texts[:31]:
            inputs = theirs.tokenizer(prefix, return_tensors="pt")
            for _ in range(options.passes):
                theirs.model(**inputs)

    theirs.model.train()
    contenders = {"plain": plain, "ours": lambda: ours.explain(texts[30], passes=options.passes)}
    rounds = [{name: seconds(work) for name, work in contenders.items()} for _ in range(options.rounds)]
    taken = {name: [times[name] for times in rounds] for name in contenders}
    result = {
        "model": options.model,
        "passes": options.passes,
        "largest_difference": float(np.abs(ours.predict_proba(texts) - expected).max()),
        "processor_seconds": {name: min(times) for name, times in taken.items()},
        "speedup": ratio(taken["plain"], taken["ours"]),
    }
    report(result, options.json)


if __name__ == "__main__":
    main()
