"""A user's file that also holds another model's answers: the dataset of an audit."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.splits import Key
from secondguess.data.user import UserFiles
from secondguess.errors import SecondguessError
from secondguess.files.folders import data_checksum
from secondguess.files.labels import label_key, spellings
from secondguess.files.options import Typed
from secondguess.files.schema import Task
from secondguess.files.tally import Tally
from secondguess.messages import Message

MIN_TEXTS = 15  # to cross-fit on


class Log(UserFiles):
    """There is no dev split: the second opinions are cross-fitted instead."""

    tasks = ("classification",)
    has_answers = True

    prediction: Typed = None
    confidence: Typed = None
    scores: Typed = None
    scale: Typed = None
    positive: str | None = None
    check_scores: bool = True  # whether numbers that look misread are refused
    extract: bool = False
    train: str | None = None  # more labelled texts, for the second opinions alone
    dev: None = None
    dev_share: float = 0

    def read(self, task: Task) -> Dataset:
        dataset = super().read(task)
        parts = [rows for rows in (dataset.train, dataset.certify, dataset.test) if len(rows)]
        audited = Rows.join(parts)
        for rows in [audited] if audited.logged else parts:  # A test file may score the classes in another order.
            for name, given in rows.answers.items():
                prefix = f"'{name}': " if len(rows.answers) > 1 else ""
                dataset.notes.extend(self._on_answers(Tally(rows.labels, given, dataset.schema.naming), prefix))
        return self._with_extra(dataset, Path(self.train).expanduser(), audited) if self.train else dataset

    def _on_answers(self, tally: Tally, prefix: str) -> list[Message]:
        try:
            notes = [replace(note, text=prefix + note.text) for note in tally.notes()]
            if self.check_scores:
                tally.refuse_misread_numbers()
        except SecondguessError as error:
            raise SecondguessError(f"{prefix}{error}") from None
        return notes

    def _with_extra(self, dataset: Dataset, path: Path, audited: Rows) -> Dataset:
        schema = dataset.schema.but(models={}, join=None)
        specs = schema.specs(self.asked(schema.task))
        extra = self._read_later(path, schema, {role: specs[role] for role in ("text", "label")}, dataset.notes)
        shared = np.isin(extra.hashes, audited.hashes) & extra.labelled
        if shared.any():
            left_out = f"Texts of {self.train} that are also in the audited file were left out: {shared.sum():,}."
            dataset.notes.append(Message(f"{left_out} If the model was trained on them, this audit flatters it."))
        extra = extra.take(extra.labelled & ~shared)
        spelling = spellings(audited.labels)
        extra = replace(extra, labels=[spelling.setdefault(label_key(label), label) for label in extra.labels])
        return replace(dataset, extra=extra, checksums=dataset.checksums | {"extra": data_checksum(path)})

    def _split(self, parts: dict[str, Rows], classifying: bool, key: Key) -> Dataset:
        """Not by class: the model needs none of our rows to know a class, so rare ones are held out like any other."""
        dataset = Dataset.from_files(parts, self.test_share, 0, False, key, self.stable_splits)
        return dataset if dataset.test_drawn or not self.certify else dataset.set_aside(self.test_share, of="train")

    def _enough(self, dataset: Dataset) -> bool:
        texts: set[str] = set()
        for text in dataset.train.texts:
            texts.add(dataset.key(text))
            if len(texts) == MIN_TEXTS:
                break
        return len(texts) >= MIN_TEXTS and len(set(dataset.train.labels)) > 1 and len(dataset.test) > 0


class Unanswered(Log):
    """The file of an audit whose model is at hand, so that the rows need not hold its answers."""

    has_answers = False

    @classmethod
    def like(cls, log: Log) -> Self:
        for key in ("prediction", "confidence", "scores", "scale", "extract"):
            if getattr(log, key):
                raise SecondguessError(f"dataset.{key} would have no effect: the model itself answers. Leave it out.")
        return cls(**log.model_dump())

    def read(self, task: Task) -> Dataset:
        dataset = UserFiles.read(self, task)
        if not self.train:
            return dataset
        audited = Rows.join([dataset.train, dataset.certify, dataset.test])
        return self._with_extra(dataset, Path(self.train).expanduser(), audited)
