"""The data behind the word-level paper's claims: each word's effect over a corpus, and texts joined in pairs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from torch import Tensor

from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.sampling import QUANTITIES
from secondguess.console import track
from secondguess.data.vocabulary import Vocabulary

TEXTS_PER_CHUNK = 1024


def word_changes(
    samplers: Sequence[Sampler], vocabulary: Vocabulary, texts: Sequence[str], target: int
) -> pd.DataFrame:
    """A row for every word read: its `word`, `position` and `mask_seed`, and its change to each of `QUANTITIES`.

    A word outside the vocabulary keeps its own spelling. The texts are divided among the samplers, so that several sets
    of masks cost no more than one.
    """
    ordered = sorted(texts, key=len)  # A chunk of similar lengths needs little padding.
    step = TEXTS_PER_CHUNK * len(samplers)
    chunks = [(start, shard) for start in range(0, len(texts), step) for shard in range(len(samplers))]
    numbers: dict[str, int] = {}
    indices = [np.empty((0, 3), np.int32)]
    changes = [np.empty((0, len(QUANTITIES)), np.float32)]
    for start, shard in track(chunks, "Word statistics"):
        chunk = ordered[start + shard : start + step : len(samplers)]
        for row, means in samplers[shard].trajectories(vocabulary.encode(chunk)):
            words = [numbers.setdefault(word, len(numbers)) for word in vocabulary.tokenizer.words(chunk[row])]
            indices.append(np.column_stack([words, range(len(words)), [shard] * len(words)]).astype(np.int32))
            changes.append(means.quantities(target).diff(dim=0).float().numpy())
    word, position, shards = np.concatenate(indices).T
    found = pd.DataFrame(np.concatenate(changes), columns=QUANTITIES)
    return found.assign(word=pd.Categorical.from_codes(word, list(numbers)), position=position, mask_seed=shards)


def word_means(changes: pd.DataFrame) -> pd.DataFrame:
    """A row for each spelling: its `word`, its `count`, and its mean changes."""
    groups = changes.groupby("word", observed=True)
    means = groups[list(QUANTITIES)].mean().astype(float)
    means.insert(0, "count", groups.size())
    return means.reset_index().astype({"word": str})


def joined_pairs(
    samplers: Sequence[Sampler], positive: list[np.ndarray], negative: list[np.ndarray], pairs: int
) -> pd.DataFrame:
    """A row for each first text, which is continued once by an opposite text and once by a like one.

    `opposite` and `same` are the rise in total uncertainty from the end of the first text to the second one's middle
    and end, on average. These are true prefixes, also for a BiLSTM. No text is used twice.
    """
    each = min((pairs + 1) // 2, len(positive) // 3, len(negative) // 3)
    triples = [
        (own[3 * index], other[3 * index + 1], own[3 * index + 2])
        for own, other in ((positive, negative), (negative, positive))
        for index in range(each)
    ]
    rows = []
    for shard, sampler in track(list(enumerate(samplers))[: len(triples)], "Joined pairs"):
        texts, stops = [], []
        for first, *seconds in triples[shard :: len(samplers)]:
            texts += [np.concatenate([first, second]) for second in seconds]
            stops += [[len(first) + read for read in (0, len(second) // 2, len(second))] for second in seconds]
        sampled = sampler.after(texts, stops)
        for opposite, same in zip(sampled[::2], sampled[1::2], strict=True):
            aleatoric, epistemic = float(same.aleatoric[0].sum()), float(same.epistemic[0].sum())
            rows.append((_rise(opposite.total), _rise(same.total), aleatoric, epistemic, shard))
    return pd.DataFrame(rows, columns=["opposite", "same", "aleatoric", "epistemic", "mask_seed"])


def _rise(variances: Tensor) -> float:
    """From the first stop to the others, on average. `variances` is [stops, classes]."""
    total = variances.sum(1)
    return float(total[1:].mean() - total[0])
