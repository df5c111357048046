"""Whether a rewrite means the same as its reference, to an NLU model: a joint intent and slot tagger."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from secondguess.classifiers.network import Network
from secondguess.classifiers.recurrent.cells import Lstm
from secondguess.classifiers.recurrent.network import Recurrent, dropout, embedding, forget_words
from secondguess.classifiers.recurrent.words import WordArchitecture
from secondguess.data.batches import Batch, Examples, by_length, pad
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.tokens import PAD, Tokenizer, Vocabulary
from secondguess.evaluation.judges import SameWords
from secondguess.store.cache import Cache
from secondguess.training.executors import Executor
from secondguess.training.job import Job, TrainerConfig


class Tagger(WordArchitecture):
    kind = "rewriting.judges.tagger"

    def build(self, **sizes: int) -> "TaggerNetwork":
        return TaggerNetwork(self, **sizes)


class TaggerNetwork(Network):
    def __init__(self, design: Tagger, words: int, intents: int, tags: int) -> None:
        super().__init__()
        self.design = design
        self.embedding = embedding(words, design.embedding_size, design.embedding_scale)
        self.lower = Recurrent(Lstm(), design.embedding_size, design.hidden_size, bidirectional=True)
        self.upper = Recurrent(Lstm(), 2 * design.hidden_size, design.hidden_size, bidirectional=True)
        self.intent = nn.Linear(2 * design.hidden_size, intents)
        self.tag = nn.Linear(2 * design.hidden_size, tags)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """[B, T] to the scores of the intents [B, I] and of the tags [B, T, K]."""
        lengths = (ids != PAD).sum(1)
        x = self.embedding(forget_words(ids, self.design.word_dropout, self.training).T)
        for layer in (self.lower, self.upper):
            x, final = layer(dropout(x, self.design.dropout, self.training), lengths)
        return self.intent(final), self.tag(dropout(x, self.design.dropout, self.training)).transpose(0, 1)

    def loss_and_correct(self, batch: Batch) -> tuple[Tensor, Tensor]:
        intents, tags = self(batch["ids"])
        intent = batch["intent"][:, 0]
        real = batch["ids"] != PAD
        loss = nn.functional.cross_entropy(intents, intent, reduction="none")
        loss = loss + (nn.functional.cross_entropy(tags.mT, batch["tags"], reduction="none") * real).sum(1)
        return loss, (intents.argmax(1) == intent) & ((tags.argmax(2) == batch["tags"]) | ~real).all(1)


def spans(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each slot's name, start and end, from BIO tags. As in CoNLL's scorer, a stray I- opens a slot."""
    found: list[tuple[str, int, int]] = []
    for index, tag in enumerate(tags):
        if tag.startswith("I-") and found and (found[-1][0], found[-1][2]) == (tag[2:], index):
            found[-1] = (tag[2:], found[-1][1], index + 1)
        elif tag != "O":
            found.append((tag[2:], index, index + 1))
    return found


class SameMeaning(SameWords):
    """The confidence paper's test: the same intent and slot values.

    The tagger learns from the reference texts of the training split, and is the same for every seed.
    """

    def __init__(self, dataset: Dataset, trainer: TrainerConfig, executor: Executor, cache: Cache) -> None:
        self.vocabulary = Vocabulary.fit(Tokenizer(punctuation=False, min_count=2), dataset.train.labels)
        self.intents = sorted(set(dataset.train.columns["intent"]))
        self.tags = sorted({tag for tags in self._gold_tags(dataset.train) for tag in tags})
        sizes = {"words": len(self.vocabulary), "intents": len(self.intents), "tags": len(self.tags)}
        own = TrainerConfig(
            max_epochs=8,
            patience=3,
            monitor="accuracy",
            batch_size=64,
            learning_rate=6e-3,
            anneal=True,
            weight_decay=0,
            clip=1,
            accelerator=trainer.accelerator,
            threads=1,
            processes=1,
        )
        job = Job(
            name="the NLU tagger",
            architecture=Tagger(hidden_size=96, dropout=0.2),
            sizes=sizes,
            trainer=own,
            train=self._examples(dataset.train),
            dev=self._examples(dataset.dev),
            seed=0,
            cache=cache,
        )
        executor.train([job])
        self.network = job.trained()

    def _gold_tags(self, rows: Rows) -> list[list[str]]:
        """The published tags go with spans between spaces. Each passes to the tokens within its span."""
        split = self.vocabulary.tokenizer.split
        return [
            [
                re.sub("^B-", "I-", tag) if index else tag
                for span, tag in zip(text.split(), slots.split(), strict=True)
                for index in range(len(split(span)))
            ]
            for text, slots in zip(rows.labels, rows.columns["slots"], strict=True)
        ]

    def _examples(self, rows: Rows) -> Examples:
        number = {tag: index for index, tag in enumerate(self.tags)}
        return Examples(
            {
                "ids": self.vocabulary.encode(rows.labels),
                "intent": [np.array([self.intents.index(intent)]) for intent in rows.columns["intent"]],
                "tags": [np.array([number.get(tag, number["O"]) for tag in tags]) for tags in self._gold_tags(rows)],
            }
        )

    @torch.no_grad()
    def _parse(self, texts: Sequence[str]) -> list[tuple[str, list[tuple[str, int, int]]]]:
        ids = self.vocabulary.encode(texts)
        parsed = {}
        for rows in by_length([len(row) for row in ids], self.network.tokens_per_batch):
            intents, tags = (scores.argmax(-1).tolist() for scores in self.network(pad([ids[row] for row in rows])))
            for row, intent, numbers in zip(rows, intents, tags, strict=True):
                parsed[row] = self.intents[intent], spans([self.tags[number] for number in numbers[: len(ids[row])]])
        return [parsed[row] for row in range(len(ids))]

    def readings(self, answers: Sequence[str]) -> list[Any]:
        return [
            (intent, sorted((slot, words[start:end]) for slot, start, end in slots))
            for words, (intent, slots) in zip(super().readings(answers), self._parse(answers), strict=True)
        ]

    def summary(self, predictions: pd.DataFrame, test: Rows) -> dict[str, Any]:
        intents, slots = zip(*self._parse(test.labels), strict=True)
        found = {(row, *span) for row, sentence in enumerate(slots) for span in sentence}
        gold = {(row, *span) for row, tags in enumerate(self._gold_tags(test)) for span in spans(tags)}
        tagger = {
            "intent_accuracy": float((test.columns["intent"] == list(intents)).mean()),
            "slot_f1": 2 * len(found & gold) / max(1, len(found) + len(gold)),
        }
        return super().summary(predictions, test) | {"tagger": tagger}
