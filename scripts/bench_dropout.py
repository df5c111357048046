#!/usr/bin/env python
"""Time dropout passes with a score for every prefix, at the word-level paper's size, on IMDB reviews.

`best_plain`: a stock nn.LSTM on length-sorted batches, with masks shared within a pass. They are our masks, and its
    probabilities are checked against ours.
`folded`: sort by length, draw fresh masks, and fold passes into the batch.
`authors`: pad to 500 words, draw fresh masks, and loop over the passes with batches of 100.

The first two run at their best batch size, which a trial picks from a grid; the last two are spared recurrent dropout.
The network is untrained, unless --run names a word-level run. That changes bfloat16's error, and none of the work.

The contenders take turns, and each ratio is the median of the rounds' ratios. To switch AVX-512 off in
every library, set
    NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" OPENBLAS_CORETYPE=Haswell
    ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from benchmarking import arguments, best_seconds, ratio, report, timed
from torch import Tensor, nn
from torch.nn.functional import dropout, pad

from secondguess.classifiers.network import repeatable
from secondguess.classifiers.recurrent.ensemble import RecurrentEnsemble
from secondguess.classifiers.recurrent.network import ClassifierNetwork, dropout_mask
from secondguess.classifiers.recurrent.passes import Pass
from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.sampling import Sampling
from secondguess.confidence.pipeline import Pipeline
from secondguess.data import batches
from secondguess.data.tokens import Vocabulary
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.store.runs import Run

PLAIN_TEXTS = (2, 4, 8, 16, 32, 64, 128, 256)  # in a batch
FOLDED_ROWS = (2, 5, 10, 25, 50, 100, 200)  # texts times passes, in a batch

Ids = Sequence[np.ndarray]


def stock_lstm(sample: Pass) -> nn.LSTM:
    """With the pass's input and recurrent dropout on its weights."""
    direction, masks = sample.network.recurrent[0], sample.masks[0]
    lstm = nn.LSTM(len(masks.inputs), len(masks.hidden))
    weights = direction.w_ih * masks.inputs, direction.w_hh * masks.hidden, direction.b_ih, direction.b_hh
    lstm.load_state_dict(dict(zip(lstm.state_dict(), weights, strict=True)))
    return lstm.to(sample.network.device)


def best_plain(passes: Sequence[Pass], ids: Ids, size: int) -> dict[int, Tensor]:
    order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
    longest, network = len(ids[order[-1]]), passes[0].network
    thinned = [
        (sample.embedding_mask(longest)[:, None], stock_lstm(sample), sample.output_weight(0)) for sample in passes
    ]
    found = {}
    for start in range(0, len(ids), size):
        rows = order[start : start + size]
        x = network.embedding(batches.pad([ids[row] for row in rows], network.device).T)  # [T, B, E]
        scores = [lstm(x * mask[: len(x)])[0] @ weight for mask, lstm, weight in thinned]
        mean = (torch.stack(scores) + network.output.bias).softmax(3).mean(0).cpu()
        found |= {row: mean[: len(ids[row]), column] for column, row in enumerate(rows)}
    return found


def folded(network: ClassifierNetwork, ids: Ids, passes: int, rows: int) -> None:
    ordered, size, design = sorted(ids, key=len), max(1, rows // passes), network.design
    for start in range(0, len(ids), size):
        x, probabilities = network.embedding(batches.pad(ordered[start : start + size], network.device).T), []
        for done in range(0, passes, rows):
            copies = x[:, None].expand(-1, min(rows, passes - done), -1, -1)  # [T, F, B, E]
            masked = dropout_mask(copies, design.dropout).mul_(dropout_mask(copies[0], design.input_dropout))
            states = network.recurrent[0](masked.mul_(copies).flatten(1, 2), None)
            probabilities.append(network.output(states).softmax(2).unflatten(1, copies.shape[1:3]))
        torch.cat(probabilities, dim=1).mean(1)


def authors(network: ClassifierNetwork, ids: Ids, passes: int) -> None:
    def one_pass(batch: Tensor) -> Tensor:
        x = dropout(network.embedding(batch), network.design.dropout)
        x = x * dropout(torch.ones_like(x[0]), network.design.input_dropout)
        return network.output(network.recurrent[0](x, None)).softmax(2)

    for start in range(0, len(ids), 100):
        batch = batches.pad(ids[start : start + 100], network.device)
        batch = pad(batch, (0, 500 - batch.shape[1])).T
        torch.stack([one_pass(batch) for _ in range(passes)]).mean(0)


def ours(network: ClassifierNetwork, ids: Ids, settings: Sampling) -> dict[int, Tensor]:
    return {row: means.probability[1:] for row, means in Sampler([network], settings, 0).trajectories(ids)}


def tuned(rival: Callable[[int], object], grid: Sequence[int]) -> tuple[int, dict[str, object]]:
    """The size at which the rival is fastest, and the trial behind that."""
    seconds = best_seconds({str(size): partial(rival, size) for size in grid}, 2)
    best = int(min(seconds, key=seconds.__getitem__))
    return best, {"best": best, "at_the_edge": best in (grid[0], grid[-1]), "seconds": seconds}


def largest_error(first: dict[int, Tensor], second: dict[int, Tensor]) -> float:
    return max(float((first[row] - second[row]).abs().max()) for row in first)


@torch.no_grad()
def main() -> None:
    options = arguments(__doc__, texts=200, passes=50, rounds=5, threads=torch.get_num_threads(), run="", device="cpu")
    torch.set_num_threads(options.threads)
    experiment = build_experiment(composed("experiment=word_level", "embeddings.vectors=null"))
    dataset = experiment.dataset.load("classification")
    if options.run:
        ensemble = Pipeline.load(Run.open(Path(options.run))).classifier.offering(RecurrentEnsemble)
        vocabulary, network = ensemble.vocabulary, ensemble.networks[0]
    else:
        torch.manual_seed(0)
        vocabulary = Vocabulary.fit(experiment.tokens, dataset.train.texts)
        network = experiment.model.build(words=len(vocabulary), classes=2).eval().requires_grad_(False)
    network.to(options.device)
    ids = vocabulary.encode(dataset.test.to_frame()["text"].sample(options.texts, random_state=0))
    typical = sorted(ids, key=len)[len(ids) // 2 :][:4]
    exact, rough = (Sampling(passes=options.passes, precision=name) for name in ("float32", "bfloat16"))
    passes = Sampler([network], exact, 0).passes[0]

    size, plain_trial = tuned(partial(best_plain, passes[:2], ids), PLAIN_TEXTS)
    rows, folded_trial = tuned(partial(folded, network, typical, options.passes), FOLDED_ROWS)
    with repeatable(network.device):
        plain = best_plain(passes[:2], ids, size)
    error = largest_error(ours(network, ids, Sampling(passes=len(passes[:2]))), plain)
    assert error < 1e-4, f"best_plain's probabilities differ from ours by {error}"

    rivals = {
        "best_plain": partial(best_plain, passes, ids, size),
        "folded": partial(folded, network, ids, options.passes, rows),
        "authors": partial(authors, network, ids, options.passes),
    }
    seconds = timed({"secondguess": partial(ours, network, ids, exact)} | rivals, options.rounds)

    # Few texts for bfloat16: a CPU without instructions for it is many times slower.
    precisions = {"float32": partial(ours, network, typical, exact), "bfloat16": partial(ours, network, typical, rough)}
    rounding = largest_error(*(sample() for sample in precisions.values()))
    by_precision = timed(precisions, 2)
    result = {
        "speedup": {rival: ratio(seconds[rival], seconds["secondguess"]) for rival in rivals},
        "seconds": seconds,
        "rounds": options.rounds,
        "network": "trained" if options.run else "untrained",
        "texts": len(ids),
        "passes": options.passes,
        "best_plain": {"largest_probability_error": error, "texts_per_batch": plain_trial},
        "folded": {"rows_per_batch": folded_trial},
        "bfloat16": {
            "speed_over_float32": ratio(by_precision["float32"], by_precision["bfloat16"]),
            "largest_probability_error": rounding,
        },
    }
    report(result, options.json)


if __name__ == "__main__":
    main()
