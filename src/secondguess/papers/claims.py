"""The word-level paper's claims as numbers, each of which is above zero if the claim is true."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from secondguess.evaluation.bootstrap import Interval, interval, mean_interval
from secondguess.evaluation.metrics import Undefined, spearman
from secondguess.papers.corpus import word_means

RARE, FREQUENT = 10, 100  # occurrences in the corpus; the paper's colour scale ends at 100
FEWEST = 5  # occurrences that a word needs to enter the correlation


def verdict(found: Interval | None, by_seed: Sequence[float]) -> str:
    """Texts that share masks share Monte Carlo error, so every mask seed must agree with the interval."""
    if found and found.low > 0 and all(value > 0 for value in by_seed):
        return "holds"
    if found and found.high < 0 and all(value < 0 for value in by_seed):
        return "contradicted"
    return "unclear"


def assess_claims(
    pairs: pd.DataFrame, changes: pd.DataFrame, known: Sequence[str], training: Iterable[str] = ()
) -> dict[str, dict[str, Any]]:
    """`changes` are from `word_changes`. Words that are not `known` to the model all share one embedding.

    `training` holds every word of the training texts, as often as it occurs. It adds the claims by training counts.
    """

    def claim(text: str, measure: str, found: Interval | None, by_seed: list[float], rows: int) -> dict[str, Any]:
        numbers = {"interval": found, "by_mask_seed": by_seed, "rows": rows}
        return {"claim": text, "measure": measure, "verdict": verdict(found, by_seed)} | numbers

    def over_pairs(text: str, measure: str, values: pd.Series) -> dict[str, Any]:
        by_seed = values.groupby(pairs["mask_seed"]).mean().tolist()
        return claim(text, measure, mean_interval(values.to_numpy()), by_seed, len(values))

    def over_words(text: str, measure: str, chosen: pd.Series, others: pd.Series, sign: int) -> dict[str, Any]:
        """Doubt falls as any text is read, so a word is compared with the `others` at its own position."""
        usual = changes["position"].map(changes[others].groupby("position")["total"].mean())
        rows = changes.assign(excess=sign * (changes["total"].astype(float) - usual))[chosen].dropna()
        by_seed = rows.groupby(["mask_seed", "word"], observed=True)["excess"].mean().groupby("mask_seed").mean()
        values = rows.groupby("word", observed=True)["excess"].mean().to_numpy()
        return claim(text, measure, mean_interval(values), by_seed.tolist(), len(values))

    def sizes(rows: pd.DataFrame) -> np.ndarray:
        return word_means(rows)[["relevance", "total"]].abs().to_numpy()

    count = changes.groupby("word", observed=True)["total"].transform("size")
    counted, frequent, by_seed = changes[count >= FEWEST], count >= FREQUENT, []
    for _, shard in counted.groupby("mask_seed"):
        with suppress(Undefined):
            by_seed.append(spearman(*sizes(shard).T))
    pooled, in_vocabulary, by_training = sizes(counted), changes["word"].isin(known), {}
    if occurrences := Counter(training):
        trained = changes["word"].map(lambda word: occurrences[word]).astype(int)
        by_training = {
            "rare_in_training": over_words(
                "Words that are rare in training add uncertainty",
                f"mean added by words that training has at most {RARE} times, beyond those it has {FREQUENT} times "
                "or more, at the same position",
                trained <= RARE,
                trained >= FREQUENT,
                1,
            ),
            "rare_in_training_known": over_words(
                "So do those of them that the model knows",
                "the same, without the words outside its vocabulary",
                (trained <= RARE) & in_vocabulary,
                trained >= FREQUENT,
                1,
            ),
        }
    return {
        "shift": over_pairs(
            "Uncertainty rises after the sentiment shifts",
            "rise in total uncertainty after an opposite text, minus that after a like one",
            pairs["opposite"] - pairs["same"],
        ),
        "relevance": claim(
            "Words of larger relevance change uncertainty more",
            f"rank correlation of the sizes of the two means, over words seen {FEWEST} times or more",
            interval(lambda rows: spearman(*pooled[rows].T), len(pooled)),
            by_seed,
            len(pooled),
        ),
        "rare": over_words(
            "Rare words add uncertainty",
            f"mean added by words that the test texts have at most {RARE} times, beyond frequent words "
            "at the same position",
            count <= RARE,
            frequent,
            1,
        ),
        "rare_known": over_words(
            "So do the rare words that the model knows",
            "the same, without the words outside its vocabulary",
            (count <= RARE) & in_vocabulary,
            frequent,
            1,
        ),
        **by_training,
        "frequent": over_words(
            "Frequent words remove uncertainty",
            f"mean removed by words seen {FREQUENT} times or more, beyond the other words at the same position",
            frequent,
            ~frequent,
            -1,
        ),
        "epistemic": over_pairs(
            "Epistemic is smaller than aleatoric uncertainty",
            "aleatoric minus epistemic uncertainty of a whole text",
            pairs["aleatoric"] - pairs["epistemic"],
        ),
    }
