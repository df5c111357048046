"""Small made-up data, and shortcuts for building things from it."""

import csv
import random
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import normalize

from secondguess.classifiers.recurrent.cells import Gru, Lstm
from secondguess.classifiers.recurrent.ensemble import RecurrentEnsemble
from secondguess.classifiers.recurrent.network import ClassifierNetwork
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.training import plan_members
from secondguess.store.cache import Cache
from secondguess.training.fit import train
from secondguess.training.job import WEIGHTS

TOPICS = {
    "billing": "invoice refund charge payment receipt price bill fee",
    "delivery": "parcel courier tracking late address shipment box van",
    "login": "password account locked email reset code username access",
}
FILLER = "my the is please help with a about still today why where not again need new old some very strange"
SMALL = [
    "model.embedding_size=12",
    "model.hidden_size=12",
    "ensemble.size=2",
    "trainer.max_epochs=3",
    "trainer.learning_rate=0.03",
    "trainer.batch_size=32",
    "executor.workers=1",
]
ARCHITECTURES = {"lstm": (Lstm(), False), "gru": (Gru(), False), "bilstm": (Lstm(), True)}


def tickets(count, seed=0, topics=TOPICS):
    """A fifth of the texts mix two topics, so a model makes mistakes that it can foresee."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        label, other = draw.sample(list(topics), 2)
        second = other if draw.random() < 0.2 else label
        words = [draw.choice(topics[label].split()), draw.choice(topics[second].split())]
        words += draw.sample(FILLER.split(), draw.randint(2, 6))
        rows.append((" ".join(draw.sample(words, len(words))), label))
    return rows


def corrections(count, seed=0):
    """The rewrite drops what the speaker took back. The numbered names are too rare for a vocabulary."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        verb, wrong, name = draw.choice(["call", "find", "play"]), *(f"N{draw.randrange(10**6)}" for _ in range(2))
        meant = name if draw.random() < 0.85 else wrong
        rows.append((f"{verb} {wrong} no {name} now", f"{verb} {meant} now"))
    return rows


def write_csv(path, rows, header=("text", "label")):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def network(name, classes=4, seed=0, sharpness=1.0, ensemble=RecurrentEnsemble, **settings):
    cell, bidirectional = ARCHITECTURES[name]
    torch.manual_seed(seed)
    settings = {"embedding_size": 6, "hidden_size": 5, "embedding_scale": 1.0, "cell": cell} | settings
    built = ensemble(bidirectional=bidirectional, **settings).build(words=20, classes=classes)
    built.output.weight.data *= sharpness
    return built.eval().requires_grad_(False)


@cache
def _planned(file, overrides):
    experiment = build_experiment(composed(str(file), *SMALL, *overrides))
    dataset, model = experiment.dataset.load("classification"), experiment.model.for_labels(sorted(TOPICS))
    return plan_members(experiment, model, dataset.train, dataset.dev, Cache(Path()))


def jobs(file, folder, *overrides):
    """The members of a small run on a file of tickets, with their cache in `folder`."""
    return [replace(job, cache=Cache(folder)) for job in _planned(file, overrides)]


def weights(job):
    train(job)
    return (job.entry.path / WEIGHTS).read_bytes()


class Pooled(ClassifierNetwork):
    """A plugin's network whose `forward` differs: it takes cosines of the mean state, on our own layers."""

    def forward(self, ids):
        lengths = (ids != 0).sum(1)
        states = self.recurrent(self.embedding(ids.T), lengths)[0] * (ids.T != 0)[..., None]
        return 10 * normalize(states.sum(0)) @ normalize(self.output.weight).T


class PooledEnsemble(RecurrentEnsemble):
    kind = "toy.pooled"

    def build(self, **sizes):
        return Pooled(self, **sizes)


def ids(*rows):
    return [np.array(row, dtype=np.int32) for row in rows]


MIXED = ids([3, 4, 3, 5, 3], [7], [9, 8, 7, 6, 5, 4, 3, 9, 9], [1, 1], [], [12, 13, 14])


def log(count, seed=0):
    """Tickets with another model's answer and confidence. It errs on mixed topics, and knows that only roughly."""
    draw, rows = random.Random(seed), []
    for text, label in tickets(count, seed):
        topics = [name for name, words in TOPICS.items() if set(words.split()) & set(text.split())]
        answer = draw.choice(topics) if draw.random() < 0.96 else draw.choice(list(TOPICS))
        rows.append((text, label, answer, round(draw.uniform(0.5, 0.9) + 0.1 * (answer == label), 4)))
    return pd.DataFrame(rows, columns=["text", "label", "prediction", "confidence"])


def calibrated_log(count, seed=0):
    """Each answer is right as often as its confidence says, and its text has words of its own."""
    rows, draw = pd.DataFrame(tickets(count, seed), columns=["text", "label"]), np.random.default_rng(seed)
    confidence = draw.beta(3, 0.6, count)
    words = ["".join(draw.choice([*"abcdefgh"], 6)) for _ in range(2 * count)]
    wrong = rows["label"].map({"billing": "login", "login": "delivery", "delivery": "billing"})
    return rows.assign(
        text=rows["text"] + " " + words[:count] + " " + words[count:],
        prediction=rows["label"].where(draw.random(count) < confidence, wrong),
        confidence=confidence,
        date=pd.date_range("2024-01-01", periods=count),
    )
