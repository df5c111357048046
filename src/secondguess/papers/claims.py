"""The word-level paper's claims as numbers, each of which is above its bar if the claim is true."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from secondguess.classifiers.sampling import QUANTITIES
from secondguess.evaluation.bootstrap import Interval, interval, mean_interval
from secondguess.evaluation.metrics import Undefined, spearman

RARE, FREQUENT = 10, 100  # occurrences in the corpus; the paper's colour scale ends at 100
FEWEST = 5  # occurrences that a word needs to enter the correlation with relevance
FEWEST_SEEDS = 3  # of training, that a verdict must hold for
ALIKE = 0.3  # Over thousands of words any correlation is above zero, so "alike" takes a moderate one.


class Evidence(NamedTuple):
    interval: Interval | None
    by_mask_seed: list[float]
    rows: int
    bar: float = 0.0


def word_means(changes: pd.DataFrame) -> pd.DataFrame:
    """A row for each word type: its `word`, its `count`, and its mean changes."""
    groups = changes.groupby("word", observed=True)
    means = groups[list(QUANTITIES)].mean().astype(float)
    means.insert(0, "count", groups.size())
    return means.reset_index().astype({"word": str})


def shape(words: pd.DataFrame) -> dict[str, float | None]:
    """How far Figure 2 is the authors' two bow ties, from `word_means`.

    `pinch` is the aleatoric change's spread in the least relevant fifth of the words, over that in the most relevant.
    `similarity` is the rank correlation of the aleatoric and the epistemic change.
    """
    ranked = words["aleatoric"].to_numpy()[np.argsort(words["relevance"].abs().to_numpy(), kind="stable")]
    fifth = len(ranked) // 5
    found: dict[str, float | None] = {"pinch": None, "similarity": None}
    if fifth and ranked[-fifth:].std():
        found["pinch"] = float(ranked[:fifth].std() / ranked[-fifth:].std())
        with suppress(Undefined):
            found["similarity"] = spearman(*_kinds(words))
    return found


def verdict(found: Interval | None, by_seed: Sequence[float], bar: float = 0.0) -> str:
    """Texts that share masks share Monte Carlo error, so every mask seed must agree with the interval."""
    if found and all(value > bar for value in (found.low, *by_seed)):
        return "holds"
    if found and all(value < bar for value in (found.high, *by_seed)):
        return "contradicted"
    return "unclear"


def across_seeds(verdicts: Sequence[str]) -> str:
    """Of models that differ in their training seed. A verdict that another seed would change is fragile."""
    counts = Counter(verdicts)
    tally = ", ".join(f"{name} in {count}" for name, count in counts.most_common())
    if len(counts) > 1:
        return f"fragile: {tally}"
    return verdicts[0] if len(verdicts) >= FEWEST_SEEDS else f"too few seeds: {tally}"


def assess_claims(pairs: pd.DataFrame, changes: pd.DataFrame, training: Iterable[str]) -> dict[str, dict[str, Any]]:
    """`changes` are from `word_changes`. `training` holds every word of the training texts, as often as it occurs."""
    count = changes.groupby("word", observed=True)["total"].transform("size")
    rare, frequent = count <= RARE, count >= FREQUENT
    occurrences = Counter(training)
    trained = changes["word"].map(lambda word: occurrences[word]).astype(int)
    removed = changes.assign(total=-changes["total"])
    claims = {  # each with its wording and its measure
        "shift": (
            "Uncertainty rises after the sentiment shifts",
            "rise in total uncertainty after an opposite text, minus that after a like one",
            _over_pairs(pairs["opposite"] - pairs["same"], pairs["mask_seed"]),
        ),
        "relevance": (
            "Words of larger relevance change uncertainty more",
            f"rank correlation of the sizes of the two means, over words seen {FEWEST} times or more",
            _correlation(changes[count >= FEWEST], _sizes),
        ),
        "rare_plain": (
            "Rare words add uncertainty, by plain means",
            f"mean added by words that the test texts have at most {RARE} times",
            _over_words(changes[rare]),
        ),
        "rare": (
            "Rare words add uncertainty, for their position",
            "the same, beyond frequent words at the same position",
            _over_words(_for_position(changes, rare, beyond=frequent)),
        ),
        "rare_in_training": (
            "Words that are rare in training add uncertainty, for their position",
            f"mean added by words that training has 1 to {RARE} times, beyond those it has {FREQUENT} times or more",
            _over_words(_for_position(changes, trained.between(1, RARE), beyond=trained >= FREQUENT)),
        ),
        "frequent_plain": (
            "Frequent words remove uncertainty, by plain means",
            f"mean removed by words seen {FREQUENT} times or more",
            _over_words(removed[frequent]),
        ),
        "frequent": (
            "Frequent words remove uncertainty, for their position",
            "the same, beyond the other words at the same position",
            _over_words(_for_position(removed, frequent, beyond=~frequent)),
        ),
        "alike": (
            "Aleatoric and epistemic uncertainty behave alike",
            f"rank correlation of the words' two mean changes, which must be above {ALIKE}",
            _correlation(changes, _kinds)._replace(bar=ALIKE),
        ),
        "epistemic": (
            "Epistemic is smaller than aleatoric uncertainty",
            "aleatoric minus epistemic uncertainty of a whole text",
            _over_pairs(pairs["aleatoric"] - pairs["epistemic"], pairs["mask_seed"]),
        ),
    }
    return {
        name: {"claim": claim, "measure": measure, "verdict": verdict(found.interval, found.by_mask_seed, found.bar)}
        | found._asdict()
        for name, (claim, measure, found) in claims.items()
    }


def _over_pairs(values: pd.Series, mask_seeds: pd.Series) -> Evidence:
    return Evidence(mean_interval(values.to_numpy()), values.groupby(mask_seeds).mean().tolist(), len(values))


def _for_position(changes: pd.DataFrame, chosen: pd.Series, beyond: pd.Series) -> pd.DataFrame:
    """Doubt falls as any text is read, so a chosen word is compared with the others at its own position."""
    usual = changes["position"].map(changes[beyond].groupby("position")["total"].mean())
    return changes.assign(total=changes["total"].astype(float) - usual)[chosen].dropna()


def _over_words(changes: pd.DataFrame) -> Evidence:
    """The mean over word types of their mean total change."""
    by_seed = changes.groupby(["mask_seed", "word"], observed=True)["total"].mean().groupby("mask_seed").mean()
    by_word = word_means(changes)["total"].to_numpy()
    return Evidence(mean_interval(by_word), by_seed.tolist(), len(by_word))


def _correlation(changes: pd.DataFrame, sides: Callable[[pd.DataFrame], tuple[np.ndarray, np.ndarray]]) -> Evidence:
    by_seed = []
    for _, shard in changes.groupby("mask_seed"):
        with suppress(Undefined):
            by_seed.append(spearman(*sides(word_means(shard))))
    first, second = sides(word_means(changes))
    return Evidence(interval(lambda rows: spearman(first[rows], second[rows]), len(first)), by_seed, len(first))


def _sizes(words: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return words["relevance"].abs().to_numpy(), words["total"].abs().to_numpy()


def _kinds(words: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return words["aleatoric"].to_numpy(), words["epistemic"].to_numpy()
