"""Files of each kind that the guarantee must survive, with a made-up model whose true error rate is known.

Each row carries that model's confidence and correctness. The files go through the real splits.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, product
from string import ascii_lowercase

import numpy as np
import pandas as pd

from secondguess.confidence.certification import CertificationSet, forecast_rows
from secondguess.confidence.guarantee import Guarantee, Rule, grid_from
from secondguess.confidence.scored import Scored
from secondguess.data.copies import text_hashes
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows

SIZE = 20_000
TEXTS = np.array(["".join(letters) for letters in islice(product(ascii_lowercase, repeat=4), SIZE)], dtype=object)
HASHES = text_hashes(TEXTS)
CONFIDENCE = np.random.default_rng(0).beta(3, 0.35, SIZE)
RISK = 1 - 0.995 * CONFIDENCE**1.3  # The model is overconfident, and about 87% accurate.
Random = np.random.Generator


@dataclass(frozen=True)
class File:
    rows: pd.DataFrame
    risk: np.ndarray = field(default_factory=RISK.copy)  # [SIZE]: the chance that a text's answer is wrong
    weights: np.ndarray = field(default_factory=partial(np.ones, SIZE))  # [SIZE]: how often it is among new rows
    dev: pd.DataFrame | None = None
    memorised: bool = False  # whether the model is sure and right on a text that it was trained on

    def dataset(self) -> Dataset:
        parts = {"train": self.rows} | ({} if self.dev is None else {"dev": self.dev})
        return Dataset.from_files(
            {name: Rows.of(rows) for name, rows in parts.items()}, 0.15, 0.25, stratify=True
        ).set_aside(0.5)

    def scored(self, dataset: Dataset, rows: Rows) -> Scored:
        source = rows.columns["source"]
        known = self.memorised & np.isin(source, dataset.train.columns["source"])
        correct = known | rows.columns["correct"]
        return Scored.of(rows.texts, np.where(known, 1, CONFIDENCE[source]), correct)

    def certify(self, assurance: float = 0.95) -> tuple[Guarantee, CertificationSet]:
        dataset = self.dataset()
        score = partial(self.scored, dataset)
        evidence = CertificationSet.of(dataset, score)
        return Guarantee.fit(grid_from(forecast_rows(dataset, score(dataset.dev))), evidence, assurance), evidence

    def truth(self, rule: Rule) -> tuple[float, float]:
        """The share of new rows that are accepted, and the error rate among them."""
        weights = self.weights * rule.accepts(HASHES, CONFIDENCE)
        return weights.sum() / self.weights.sum(), weights @ self.risk / max(weights.sum(), 1e-12)


def frame(source: np.ndarray, risk: np.ndarray, random: Random) -> pd.DataFrame:
    """The answer is one of five classes. A wrong one has a label that sorts after it."""
    correct = random.random(len(source)) >= risk[source]
    return pd.DataFrame({"text": TEXTS[source], "label": source % 5 + ~correct, "source": source, "correct": correct})


def fresh(random: Random, count: int) -> np.ndarray:
    return random.choice(SIZE, count, replace=False)


def confident(random: Random, count: int) -> np.ndarray:
    return random.choice(np.flatnonzero(CONFIDENCE > 0.97), count, replace=False)


def log(random: Random, rows: int, texts: np.ndarray, shares: np.ndarray | float, risk: np.ndarray | float) -> File:
    """New rows repeat like the file's: each of `texts` is a share of them, and has its own risk."""
    weights, risks = np.ones(SIZE), RISK.copy()
    weights[texts], risks[texts] = 0, risk
    weights *= (1 - np.broadcast_to(shares, len(texts)).sum()) / weights.sum()
    weights[texts] = shares
    return File(frame(random.choice(SIZE, rows, p=weights), risks, random), risks, weights)


def clean(random: Random, rows: int) -> File:
    return File(frame(fresh(random, rows), RISK, random))


def hard_texts_repeat(random: Random, rows: int) -> File:
    """A fifth of the rows are copies of texts with a fair confidence, half of whose answers are wrong."""
    hard = random.choice(np.flatnonzero((CONFIDENCE > 0.8) & (CONFIDENCE < 0.97)), rows // 30, replace=False)
    return log(random, rows, hard, 6 / rows, random.integers(2, size=len(hard)))


def a_few_hard_texts_repeat(random: Random, rows: int) -> File:
    """Each is too rare for a frequent duplicate, and often none is held out."""
    return log(random, rows, confident(random, 5), 0.007, 1.0)


def new_hard_texts_repeat(random: Random, rows: int) -> File:
    """Every text is new, and comes five times if its answer is wrong."""
    risk = (random.random(SIZE) < RISK).astype(float)
    copies = 1 + 4 * risk.astype(int)
    source = fresh(random, int(rows / copies.mean()))
    return File(frame(source.repeat(copies[source]), risk, random), risk, copies.astype(float))


def three_raters(random: Random, rows: int) -> File:
    return File(frame(fresh(random, rows // 3).repeat(3), RISK, random).sort_values("label", kind="stable"))


def pasted_twice(random: Random, rows: int) -> File:
    return File(pd.concat([clean(random, rows // 2).rows] * 2, ignore_index=True), memorised=True)


def templates(random: Random, rows: int) -> File:
    copies = pd.concat([clean(random, rows // 3).rows] * 3, ignore_index=True)
    numbered = [f"{text} {number}" for text, number in zip(copies["text"], fresh(random, len(copies)), strict=True)]
    return File(copies.assign(text=numbered), memorised=True)


def dev_overlaps_train(random: Random, rows: int) -> File:
    every = clean(random, rows).rows
    return File(every[: rows * 4 // 5], dev=every[rows // 2 :], memorised=True)


def stock_text(random: Random, rows: int, risk: float) -> File:
    return log(random, rows, confident(random, 1), 1 / 3, risk)


def rare_classes(random: Random, rows: int) -> File:
    """One text in forty is the only one of its class. The model cannot know it, and is no less sure."""
    rare = random.random(SIZE) < 0.025
    risk = np.where(rare, 1, RISK)
    every = frame(fresh(random, rows), risk, random)
    return File(every.assign(label=every["label"].mask(rare[every["source"]], every["source"] + 6)), risk)


def mixed(random: Random, rows: int) -> File:
    """A log with two frequent duplicates and hard texts that repeat, pasted twice and sorted by label."""
    shares, risks = np.array([0.2, 0.05, *[0.004] * 10]), np.array([0.01, 0.1, *[0.5] * 10])
    file = log(random, rows // 2, confident(random, 12), shares, risks)
    twice = pd.concat([file.rows, file.rows.assign(text=file.rows["text"].str.upper())], ignore_index=True)
    return File(twice.sort_values("label"), file.risk, file.weights)


KINDS: dict[str, Callable[[Random, int], File]] = {
    kind.__name__: kind
    for kind in (
        clean,
        hard_texts_repeat,
        a_few_hard_texts_repeat,
        new_hard_texts_repeat,
        three_raters,
        pasted_twice,
        templates,
        dev_overlaps_train,
        rare_classes,
        mixed,
    )
} | {"hard_stock_text": partial(stock_text, risk=0.15), "easy_stock_text": partial(stock_text, risk=0.002)}


def simulate(kind: str, rows: int, draws: int, asks: list[tuple[float | None, float]]) -> list[dict[str, float]]:
    """For each rate and assurance, how often the promise broke and the mean share accepted. None is the lowest rate."""
    random, outcomes = np.random.default_rng(0), []
    for _ in range(draws):
        file = KINDS[kind](random, rows)
        guarantee = file.certify()[0]
        for rate, assurance in asks:
            rate = rate or min(guarantee.lowest_rate(assurance), 0.999)
            share, error = file.truth(guarantee.rule(rate, assurance))
            outcomes.append((error > rate, share))
    means = np.reshape(outcomes, (draws, len(asks), 2)).mean(0)
    return [{"broken": broken, "accepted": share} for broken, share in means.tolist()]
