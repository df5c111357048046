"""Whether a rewrite means the same as its reference, to an NLU model."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from secondguess.data.batches import Examples, pad
from secondguess.data.dataset import Dataset
from secondguess.data.lengths import by_length
from secondguess.data.rows import Rows
from secondguess.data.tokens import Tokenizer
from secondguess.data.vocabulary import Vocabulary
from secondguess.evaluation.judges import SameWords
from secondguess.rewriting.tagger import Tagger, spans
from secondguess.store.cache import Cache
from secondguess.training.executors import Executor
from secondguess.training.job import Job, TrainerConfig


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
        for rows in by_length([len(row) for row in ids], 4096):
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
