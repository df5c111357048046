"""From a dataset's rows to what a guarantee needs: a plan from dev, and evidence from the held-out rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from secondguess.confidence.held_out import Evidence, Scored
from secondguess.confidence.plan import Plan
from secondguess.data.copies import copy_counts, is_repeated
from secondguess.data.dataset import Dataset


def evidence_from(dataset: Dataset, score: Callable[[pd.DataFrame], Scored]) -> Evidence:
    """`score` judges rows as `predict` would. It gets the held-out rows, and the others that repeat often."""
    rows, hashes = dataset.rows, dataset.hashes
    repeated = rows[np.isin(hashes, dataset.fitted) & is_repeated(copy_counts(hashes), len(rows))]
    held_out, fitted = (
        score(part.reset_index(drop=True)) if len(part) else Scored.join([]) for part in (dataset.held_out, repeated)
    )
    spared = dataset.spared.get("certify", []) + dataset.spared.get("test", [])
    return Evidence.gather(held_out, fitted, len(rows), spared)


def plan_from(dataset: Dataset, dev: Scored) -> Plan:
    """From the scores of dev, without the texts that were also trained on. With no dev, they are out of fold."""
    if len(dataset.dev):
        dev = dev.take(~np.isin(dev.hashes, dataset.hashes[: len(dataset.train)]))
    return Plan.fit(Scored.join([dev, Scored.spared(dataset.spared.get("dev", []))]))
