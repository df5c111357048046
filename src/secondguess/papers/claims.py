"""The word-level paper's claims as numbers, each of which is above zero if the claim is true."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from secondguess.classifiers.sampling import QUANTITIES
from secondguess.evaluation.bootstrap import Interval, interval, mean_interval
from secondguess.evaluation.metrics import Undefined, spearman

RARE, FREQUENT = 10, 100  # occurrences in the corpus; the paper's colour scale ends at 100
FEWEST = 5  # occurrences that a word needs to enter the correlation

# Each claim, and how it is measured.
CLAIMS = {
    "shift": (
        "Uncertainty rises after the sentiment shifts",
        "rise in total uncertainty after an opposite text, minus that after a like one",
    ),
    "relevance": (
        "Words of larger relevance change uncertainty more",
        f"rank correlation of the sizes of the two means, over words seen {FEWEST} times or more",
    ),
    "rare": (
        "Rare words add uncertainty",
        f"mean added by words that the test texts have at most {RARE} times, beyond frequent words "
        "at the same position",
    ),
    "rare_known": ("So do the rare words that the model knows", "the same, without the words outside its vocabulary"),
    "rare_in_training": (
        "Words that are rare in training add uncertainty",
        f"mean added by words that training has at most {RARE} times, beyond those it has {FREQUENT} times "
        "or more, at the same position",
    ),
    "rare_in_training_known": (
        "So do those of them that the model knows",
        "the same, without the words outside its vocabulary",
    ),
    "frequent": (
        "Frequent words remove uncertainty",
        f"mean removed by words seen {FREQUENT} times or more, beyond the other words at the same position",
    ),
    "epistemic": (
        "Epistemic is smaller than aleatoric uncertainty",
        "aleatoric minus epistemic uncertainty of a whole text",
    ),
}


def word_means(changes: pd.DataFrame) -> pd.DataFrame:
    """A row for each spelling: its `word`, its `count`, and its mean changes."""
    groups = changes.groupby("word", observed=True)
    means = groups[list(QUANTITIES)].mean().astype(float)
    means.insert(0, "count", groups.size())
    return means.reset_index().astype({"word": str})


def verdict(found: Interval | None, by_seed: Sequence[float]) -> str:
    """Texts that share masks share Monte Carlo error, so every mask seed must agree with the interval."""
    if found and found.low > 0 and all(value > 0 for value in by_seed):
        return "holds"
    if found and found.high < 0 and all(value < 0 for value in by_seed):
        return "contradicted"
    return "unclear"


def assess_claims(
    pairs: pd.DataFrame, changes: pd.DataFrame, known: Sequence[str], training: Iterable[str]
) -> dict[str, dict[str, Any]]:
    """`changes` are from `word_changes`. Words that are not `known` to the model all share one embedding.

    `training` holds every word of the training texts, as often as it occurs.
    """
    count = changes.groupby("word", observed=True)["total"].transform("size")
    rare, frequent = count <= RARE, count >= FREQUENT
    in_vocabulary = changes["word"].isin(known)
    occurrences = Counter(training)
    trained = changes["word"].map(lambda word: occurrences[word]).astype(int)
    seldom, often = trained <= RARE, trained >= FREQUENT
    found = {
        "shift": _over_pairs(pairs["opposite"] - pairs["same"], pairs["mask_seed"]),
        "relevance": _correlation(changes[count >= FEWEST]),
        "rare": _over_words(changes, rare, beyond=frequent),
        "rare_known": _over_words(changes, rare & in_vocabulary, beyond=frequent),
        "rare_in_training": _over_words(changes, seldom, beyond=often),
        "rare_in_training_known": _over_words(changes, seldom & in_vocabulary, beyond=often),
        "frequent": _over_words(changes.assign(total=-changes["total"]), frequent, beyond=~frequent),
        "epistemic": _over_pairs(pairs["aleatoric"] - pairs["epistemic"], pairs["mask_seed"]),
    }
    return {name: {"claim": CLAIMS[name][0], "measure": CLAIMS[name][1]} | found[name] for name in found}


def _evidence(found: Interval | None, by_seed: list[float], rows: int) -> dict[str, Any]:
    return {"verdict": verdict(found, by_seed), "interval": found, "by_mask_seed": by_seed, "rows": rows}


def _over_pairs(values: pd.Series, mask_seeds: pd.Series) -> dict[str, Any]:
    return _evidence(mean_interval(values.to_numpy()), values.groupby(mask_seeds).mean().tolist(), len(values))


def _over_words(changes: pd.DataFrame, chosen: pd.Series, beyond: pd.Series) -> dict[str, Any]:
    """Doubt falls as any text is read, so a chosen word is compared with the others at its own position."""
    usual = changes["position"].map(changes[beyond].groupby("position")["total"].mean())
    rows = changes.assign(excess=changes["total"].astype(float) - usual)[chosen].dropna()
    by_seed = rows.groupby(["mask_seed", "word"], observed=True)["excess"].mean().groupby("mask_seed").mean()
    by_word = rows.groupby("word", observed=True)["excess"].mean().to_numpy()
    return _evidence(mean_interval(by_word), by_seed.tolist(), len(by_word))


def _correlation(changes: pd.DataFrame) -> dict[str, Any]:
    by_seed = []
    for _, shard in changes.groupby("mask_seed"):
        with suppress(Undefined):
            by_seed.append(spearman(*_sizes(shard)))
    relevance, total = _sizes(changes)
    return _evidence(interval(lambda rows: spearman(relevance[rows], total[rows]), len(total)), by_seed, len(total))


def _sizes(changes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    means = word_means(changes)
    return means["relevance"].abs().to_numpy(), means["total"].abs().to_numpy()
