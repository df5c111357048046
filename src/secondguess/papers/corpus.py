"""Each word type's mean effect over a corpus: the data of Figure 2."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.sampling import QUANTITIES
from secondguess.console import track
from secondguess.data.vocabulary import Vocabulary

TEXTS_PER_CHUNK = 1024


def word_totals(samplers: Sequence[Sampler], vocabulary: Vocabulary, texts: Sequence[str], target: int) -> np.ndarray:
    """For each sampler and word type, a count and the sums of `QUANTITIES`: [S, V, 5], however many texts there are.

    The texts are dealt among the samplers, so that several sets of masks cost no more than one.
    """
    totals = np.zeros((len(samplers), len(vocabulary), 1 + len(QUANTITIES)))
    ordered = sorted(texts, key=len)  # A chunk of similar lengths needs little padding.
    step = TEXTS_PER_CHUNK * len(samplers)
    chunks = [(start, shard) for start in range(0, len(texts), step) for shard in range(len(samplers))]
    for start, shard in track(chunks, "Word statistics"):
        ids = vocabulary.encode(ordered[start + shard : start + step : len(samplers)])
        for row, means in samplers[shard].trajectories(ids):
            changes = means.quantities(target).diff(dim=0).numpy()
            np.add.at(totals[shard], ids[row], np.column_stack([np.ones(len(changes)), changes]))
    return totals


def word_means(totals: np.ndarray, vocabulary: Vocabulary) -> pd.DataFrame:
    """A row for each word that occurs in `totals` [V, 5], under its number in the vocabulary."""
    seen = np.flatnonzero(totals[:, 0])
    means = pd.DataFrame(totals[seen, 1:] / totals[seen, :1], index=seen, columns=QUANTITIES)
    means.insert(0, "count", totals[seen, 0].astype(int))
    means.insert(0, "word", [vocabulary.words[row] for row in seen])
    return means
