"""Files of each kind that the guarantee must survive, with a made-up model whose true error rate is known.

Each row carries that model's confidence and correctness. The files go through the real splits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice, product
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from secondguess.confidence.scored import Scored
from secondguess.data.copies import text_hashes
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.certifying import Certifying
from secondguess.guarantee.promises import Rule
from secondguess.serving.terms import promises_asked

SIZE = 20_000
TEXTS = np.array(["".join(letters) for letters in islice(product(ascii_lowercase, repeat=4), SIZE)], dtype=object)
CONFIDENCE = np.random.default_rng(0).beta(3, 0.35, SIZE)
RISK = 1 - 0.995 * CONFIDENCE**1.3  # The model is overconfident, and about 87% accurate.
ANSWER = np.arange(SIZE) % 5  # Where it is wrong, the label is the next class.
NEXT = (1 - CONFIDENCE) * np.random.default_rng(1).uniform(0.2, 1, SIZE)  # the model's probability of that class
LABELS = list("012345")
Random = np.random.Generator


def scores(source: np.ndarray, hashes: np.ndarray, **others: Any) -> Scored:
    """What the model makes of the texts at `source`."""
    confidence, answers = CONFIDENCE[source], ANSWER[source]
    top = {"top_classes": np.c_[answers, answers + 1], "top_probabilities": np.c_[confidence, NEXT[source]]}
    return Scored.of(hashes, **{"confidence": confidence, "baseline": confidence, "answers": answers} | top | others)


NEW = scores(np.arange(SIZE), text_hashes(TEXTS))


@dataclass(frozen=True)
class File:
    rows: pd.DataFrame  # It may have a `group` and a `day`.
    risk: np.ndarray = field(default_factory=RISK.copy)  # [SIZE]: the chance that a new text's answer is wrong
    weights: np.ndarray = field(default_factory=partial(np.ones, SIZE))  # [SIZE]: how often it is among new rows
    dev: pd.DataFrame | None = None
    unlabelled: pd.DataFrame | None = None
    memorised: bool = False  # whether the model is sure and right on a text that it was trained on
    known: np.ndarray | bool = True  # [SIZE]: whether a text's true class is one of the model's

    @cached_property
    def dataset(self) -> Dataset:
        parts = {name: _rows(rows) for name, rows in (("train", self.rows), ("dev", self.dev)) if rows is not None}
        dataset = Dataset.from_files(parts, 0.15, 0.25, stratify=True).set_aside(0.5)
        return dataset if self.unlabelled is None else replace(dataset, unlabelled=_rows(self.unlabelled))

    def scored(self, rows: Rows, split: str = "") -> Scored:
        source = rows.columns["source"]
        known = self.memorised & np.isin(source, self.dataset.train.columns["source"])
        correct, confidence = known | rows.columns["correct"], np.where(known, 1, CONFIDENCE[source])
        labels = np.where(np.less(rows.labels, 6), ANSWER[source] + ~correct, -1)
        return scores(source, rows.hashes, confidence=confidence, correct=correct, labels=labels, groups=rows.groups)

    def certified(self) -> Certificate:
        return Certifying(self.dataset, self.scored, LABELS).certificate(self.scored(self.dataset.dev))[0]

    def outcome(self, rule: Rule) -> tuple[bool, float]:
        """Whether any promise is broken on new rows, and the share of them that is accepted."""
        accepted, broken = self.weights * rule.accepts(NEW), False
        for kind, rate, label, _ in rule.promises:
            if kind == "recall":
                before, own = self.known & (label == ANSWER + 1), label == ANSWER
                whole = self.weights @ (before * self.risk + own * (1 - self.risk))
                broken |= (accepted * before) @ self.risk > rate * whole
            else:
                counted = accepted if kind == "max_error" else accepted * (label == ANSWER)
                broken |= counted @ self.risk > rate * counted.sum()
        return bool(broken), accepted.sum() / self.weights.sum()


def _rows(frame: pd.DataFrame) -> Rows:
    groups, times = (
        frame[name].to_numpy(kind) if name in frame else None for name, kind in (("group", np.uint64), ("day", float))
    )
    return replace(Rows.of(frame), groups=groups, times=times)


def frame(source: np.ndarray, risk: np.ndarray, random: Random) -> pd.DataFrame:
    correct = random.random(len(source)) >= risk[source]
    return pd.DataFrame(
        {"text": TEXTS[source], "label": ANSWER[source] + ~correct, "source": source, "correct": correct}
    )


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


def frequent_duplicate(random: Random, rows: int, risk: float) -> File:
    return log(random, rows, confident(random, 1), 1 / 3, risk)


def rare_classes(random: Random, rows: int) -> File:
    """One text in forty is the only one of its class. The model cannot know it, and is no less sure."""
    rare = random.random(SIZE) < 0.025
    risk = np.where(rare, 1, RISK)
    every = frame(fresh(random, rows), risk, random)
    return File(every.assign(label=every["label"].mask(rare[every["source"]], every["source"] + 6)), risk, known=~rare)


def mixed(random: Random, rows: int) -> File:
    """A log with two frequent duplicates and hard texts that repeat, pasted twice and sorted by label."""
    shares, risks = np.array([0.2, 0.05, *[0.004] * 10]), np.array([0.01, 0.1, *[0.5] * 10])
    file = log(random, rows // 2, confident(random, 12), shares, risks)
    twice = pd.concat([file.rows, file.rows.assign(text=file.rows["text"].str.upper())], ignore_index=True)
    return File(twice.sort_values("label"), file.risk, file.weights)


def memorised_template(random: Random, rows: int) -> File:
    """A fifth of the rows are one template, wrong once in five. The model learns its training copies by heart."""
    return replace(log(random, rows, confident(random, 1), 0.2, 0.2), memorised=True)


def threads(random: Random, rows: int) -> File:
    """Each text comes six times with another signature, and `dataset.group` says so."""
    first = clean(random, rows // 6).rows
    return File(pd.concat([first.assign(text=first["text"] + name, group=first["source"]) for name in "abcdef"]))


def customers(random: Random, rows: int, each: int) -> File:
    """One customer in fifty is misunderstood nine times in ten, whatever the confidence."""
    group, source = np.arange(rows) // each, fresh(random, rows)
    misunderstood = (random.random(rows) < 0.02)[group] & (random.random(rows) < 0.9)
    risk = RISK.copy()
    risk[source[misunderstood]] = 1
    return File(frame(source, risk, random).assign(group=group), 1 - (1 - RISK) * (1 - 0.02 * 0.9))


def rule_changes(random: Random, rows: int) -> File:
    """In the last three tenths of the file a twentieth of the labels follow a new rule, and `dataset.time` is given."""
    source, late = np.split(fresh(random, rows), [rows * 7 // 10]), 1 - 0.95 * (1 - RISK)
    every = pd.concat([frame(source[0], RISK, random), frame(source[1], late, random)])
    return File(every.assign(day=np.arange(rows) // 10), late)


def recurring_texts_change(random: Random, rows: int) -> File:
    """A tenth of the rows repeat a hundred confident texts, whose labels change before the held-out period."""
    texts = confident(random, 100)
    early, late = (log(random, rows * part // 10, texts, 0.001, risk) for part, risk in ((7, 0.0), (3, 1.0)))
    return replace(late, rows=pd.concat([early.rows, late.rows]).assign(day=np.arange(rows) // 10))


def only_confident_labelled(random: Random, rows: int) -> File:
    """Someone labelled only the answers with a confidence above 0.9."""
    every = frame(fresh(random, rows), RISK, random)
    labelled = CONFIDENCE[every["source"]] > 0.9
    return File(every[labelled], unlabelled=every[~labelled])


def half_labelled(random: Random, rows: int) -> File:
    every = frame(fresh(random, 2 * rows), RISK, random)
    return File(every[:rows], unlabelled=every[rows:])


def large_easy_class(random: Random, rows: int) -> File:
    """Class 0 is most of the traffic and nearly always right, so the overall rate leans on its being accepted."""
    weights, risk = np.where(ANSWER == 0, 6.0, 1.0), np.where(ANSWER == 0, 0.002, 0.03 + 0.97 * RISK)
    source = random.choice(SIZE, rows, replace=False, p=weights / weights.sum())
    return File(frame(source, risk, random), risk, weights)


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
        memorised_template,
        threads,
        rule_changes,
        recurring_texts_change,
        only_confident_labelled,
        half_labelled,
        large_easy_class,
    )
} | {
    "hard_frequent_duplicate": partial(frequent_duplicate, risk=0.15),
    "easy_frequent_duplicate": partial(frequent_duplicate, risk=0.002),
    "customers_of_6": partial(customers, each=6),
    "customers_of_30": partial(customers, each=30),
}


def rule(
    certificate: Certificate, max_error: float | None = None, assurance: float | None = None, **by_class: Any
) -> Rule:
    """For the arguments of `predict`."""
    promises = promises_asked(LABELS, max_error, by_class.get("precision"), by_class.get("recall"))
    return certificate.rule(promises, assurance)


def simulate(kind: str, rows: int, draws: int, asks: Sequence[dict[str, Any]]) -> list[dict[str, float]]:
    """For each set of arguments of `predict`, how often a promise broke and the mean share accepted.

    A `max_error` of None is the run's lowest rate.
    """
    random, outcomes = np.random.default_rng(0), []
    for _ in range(draws):
        file = KINDS[kind](random, rows)
        certificate = file.certified()
        for ask in asks:
            if ask.get("max_error", 1) is None:
                ask = ask | {"max_error": min(certificate.lowest_rate(), 0.999)}
            outcomes.append(file.outcome(rule(certificate, **ask)))
    means = np.reshape(outcomes, (draws, len(asks), 2)).mean(0)
    return [{"broken": broken, "accepted": share} for broken, share in means.tolist()]
