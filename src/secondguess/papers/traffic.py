"""Simulated live traffic, in which texts repeat, and the controls that show where the trees' gain comes from."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from secondguess.confidence.calibrators.base import Inputs, Targets
from secondguess.confidence.calibrators.gbdt import BoostedTrees
from secondguess.data.copies import duplicate_key
from secondguess.data.dataset import Dataset, Source, Task
from secondguess.data.public import Banking77, Clinc150, Hwu64
from secondguess.evaluation import metrics
from secondguess.evaluation.callbacks import Evaluation, Evaluator
from secondguess.seeds import generator
from secondguess.store.component import Natural, Positive

Condition = Literal["distinct", "shared", "disjoint", "training", "long_tail", "long_tail_shared"]
Size = Annotated[int, Field(ge=1, le=1_000_000)]
Pool = tuple[pd.DataFrame, np.ndarray]  # distinct texts, and the weight with which each is drawn

RAREST = 0.05  # In a long tail, the rarest class keeps this share of its training rows.

FEATURES = {  # how the names of the features that each set of trees reads begin
    "posterior_trees": ("posterior",),
    "ensemble_trees": ("posterior", "mean_kl", "var_kl"),
    "gradient_trees": ("posterior", "grad_", "emb_grad_"),
}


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


class Rivals(Evaluator):
    """Fits `rivals` on dev. Their test scores go into rivals.parquet, and their metrics under `traffic`."""

    def evaluate(self, evaluation: Evaluation) -> None:
        fitted, dev, test = evaluation.fitted, evaluation.dataset.dev, evaluation.dataset.test
        unseen, on_test = fitted.standard.unseen, fitted.classify(test, "test")
        on_dev = fitted.pipeline.classifier.combine(unseen.take(unseen.is_dev).outputs)
        scores = rivals(
            Inputs.of(dev.texts, on_dev, fitted.pipeline.features),
            pd.Series(fitted.judge.correct(on_dev.answers, dev.labels), index=dev.texts, dtype=float),
            Inputs.of(test.texts, on_test, fitted.pipeline.features),
            test.texts,
        )
        in_dev, in_train = (pd.Series(test.texts).isin(rows.texts) for rows in (dev, evaluation.dataset.train))
        scores.assign(in_dev=in_dev).to_parquet(evaluation.folder / "rivals.parquet")
        correct = evaluation.predictions["correct"].to_numpy(dtype=float)
        evaluation.results["traffic"] = {
            "texts": {"dev": len(set(dev.texts)), "test": len(set(test.texts))},
            "test_share_in": {"dev": float(in_dev.mean()), "train": float(in_train.mean())},
            "rivals": {name: metrics.measure(metrics.MEASURES, scores[name].to_numpy(), correct) for name in scores},
        }


def rivals(dev: Inputs, correct: pd.Series, test: Inputs, texts: list[str]) -> pd.DataFrame:
    """A column of test confidences for each rival. `correct` is for the dev rows, and is indexed by their texts.

    Beside the trees of `FEATURES`, `deduplicated_trees` read every feature but see each dev text once. `lookup` gives
    a text's accuracy on dev, and the posterior for a text that dev lacks.
    """
    targets = Targets(correct.to_numpy(), dev.predicted)  # Trees do not read the classes.

    def trees(prefixes: tuple[str, ...], rows: np.ndarray) -> np.ndarray:
        names = [name for name in dev.features if name.startswith(prefixes)]
        fit_on, score = (
            replace(inputs, features={name: inputs.features[name] for name in names})
            for inputs in (dev.take(rows), test)
        )
        calibrator = BoostedTrees()
        calibrator.fit(fit_on, targets.take(rows))
        return calibrator.confidence(score)

    scores = {name: trees(prefixes, np.arange(len(correct))) for name, prefixes in FEATURES.items()}
    scores["deduplicated_trees"] = trees(("",), np.flatnonzero(~correct.index.duplicated()))
    remembered = correct.groupby(level=0).mean().reindex(texts).to_numpy()
    return pd.DataFrame(scores | {"lookup": np.where(np.isnan(remembered), test.posterior, remembered)})
