"""Each word's effect over a corpus: the data of Figure 2."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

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
    indices, changes = [np.empty((0, 3), np.int32)], [np.empty((0, len(QUANTITIES)), np.float32)]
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
