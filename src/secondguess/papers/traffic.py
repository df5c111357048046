"""Simulated live traffic: dev and test splits in which an intent set's texts repeat, as an assistant's requests do."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from secondguess.data.copies import duplicate_key
from secondguess.data.dataset import Dataset, Source, Task
from secondguess.data.public import Banking77, Clinc150, Hwu64
from secondguess.seeds import generator
from secondguess.store.component import Natural, Positive

Condition = Literal["distinct", "shared", "disjoint", "training", "long_tail", "long_tail_shared"]
Size = Annotated[int, Field(ge=1, le=1_000_000)]
Pool = tuple[pd.DataFrame, np.ndarray]  # distinct texts, and the weight with which each is drawn

RAREST = 0.05  # In a long tail, the rarest class keeps this share of its training rows.


class Traffic(Source):
    """An intent set whose dev and test rows are drawn with replacement. experiments/ablation_traffic.yaml has the keys.

    The members stop early on the set's own dev split, so conditions with the same training split share them.
    """

    name: Literal["clinc150", "clinc150_domain", "banking77", "hwu64"]
    domains: bool = False
    condition: Condition
    dev_rows: Size = 24_000
    test_rows: Size = 27_000
    offset: Positive = 10
    seed: Natural = 0

    def read(self, task: Task) -> Dataset:
        others = {"banking77": Banking77(name=self.name), "hwu64": Hwu64(name=self.name)}
        return self.drawn_from(others.get(self.name, Clinc150(name=self.name, domains=self.domains)).read(task))

    def drawn_from(self, source: Dataset) -> Dataset:
        train, dev, test = (rows.to_frame() for rows in (source.train, source.dev, source.test))
        if self.condition == "distinct":
            return Dataset(train, dev, test, source.checksums)
        frequency = pd.Series(1.0, index=sorted(set(pd.concat([train, dev, test])["label"])))
        if self.condition.startswith("long_tail"):
            frequency[:] = generator(self.seed, 0).permutation(np.geomspace(1, RAREST, len(frequency)))
            train = _thinned(train, frequency, generator(self.seed, 1))
        pools = self._pools(train, dev, test, frequency)
        drawn = []
        for index, size in enumerate((self.dev_rows, self.test_rows)):
            texts, weights = pools[index]
            rows = texts.sample(size, replace=True, weights=weights, random_state=generator(self.seed, 3, index))
            drawn.append(rows.reset_index(drop=True))
        return Dataset(train, drawn[0], drawn[1], source.checksums, early_stopping=dev)

    def _pools(self, train: pd.DataFrame, dev: pd.DataFrame, test: pd.DataFrame, frequency: pd.Series) -> list[Pool]:
        """What dev and test are drawn from. A text that the set has in several splits counts in the first only."""
        rows = pd.concat([train, dev, test], keys=["train", "dev", "test"])
        rows = rows[~rows["text"].map(duplicate_key).duplicated()]
        random = generator(self.seed, 2)

        def pool(*splits: str) -> Pool:
            texts = rows.loc[list(splits)]
            weights = 1 / (np.arange(1, len(texts) + 1) + self.offset)
            if self.condition == "training":
                # The training texts come first, so they take the ranks that a sample of this traffic meets first.
                weights = weights[np.argsort(random.exponential(1 / weights))]
            elif self.condition == "long_tail":
                weights = np.ones(len(texts))
            else:
                weights = random.permutation(weights)
            return texts, weights * texts["label"].map(frequency).to_numpy()

        if self.condition in ("disjoint", "long_tail"):
            return [pool("dev"), pool("test")]
        shared = pool("train", "dev", "test") if self.condition == "training" else pool("dev", "test")
        return [shared, shared]


def _thinned(rows: pd.DataFrame, shares: pd.Series, random: np.random.Generator) -> pd.DataFrame:
    """A random share of each class's rows, rounded up."""
    rows = rows.sample(frac=1, random_state=random)
    classes = rows.groupby("label")["label"]
    kept = classes.cumcount() < classes.transform("size") * rows["label"].map(shares)
    return rows[kept].sort_index().reset_index(drop=True)
