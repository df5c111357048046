"""What happens to the uncertainty when a second text is joined to a first."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.console import track


def joined_pairs(
    samplers: Sequence[Sampler], positive: list[np.ndarray], negative: list[np.ndarray], pairs: int
) -> pd.DataFrame:
    """A row for each first text, which is continued once by an opposite text and once by a like one.

    `opposite` and `same` are the rise in total uncertainty from the end of the first text to the second one's middle
    and end, on average. These are true prefixes, also for a BiLSTM. No text is used twice.
    """
    each = min(-(-pairs // 2), len(positive) // 3, len(negative) // 3)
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
            totals = {"opposite": opposite.total.sum(1), "same": same.total.sum(1)}
            rows.append(
                {name: float(total[1:].mean() - total[0]) for name, total in totals.items()}
                | {"aleatoric": float(same.aleatoric[0].sum()), "epistemic": float(same.epistemic[0].sum())}
                | {"mask_seed": shard}
            )
    return pd.DataFrame(rows, columns=["opposite", "same", "aleatoric", "epistemic", "mask_seed"])
