"""A user's file that also holds another model's answers: the dataset of an audit."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from secondguess.data.answers import TRUTH, AnswerColumns
from secondguess.data.dataset import Dataset, Task
from secondguess.data.files.folders import data_checksum
from secondguess.data.files.table import truncate_list
from secondguess.data.labels import as_label, label_key, spellings
from secondguess.data.layout import Layout
from secondguess.data.rows import Rows
from secondguess.data.splits import Key
from secondguess.data.user import UserFiles
from secondguess.errors import SecondguessError

NEW_TO_THE_MODEL = (
    "Warning: these rows must be new to the model. If it was trained or tuned on them, the certified rates are false."
)
NEAR_PERFECT = 0.99
MIN_TEXTS = 15  # to cross-fit on


class Log(UserFiles):
    """There is no dev split: the second opinions are cross-fitted instead."""

    tasks = ("classification",)
    has_answers = True

    prediction: str | None = None
    confidence: str | None = None
    scores: str | None = None
    train: str | None = None  # more labelled texts, for the second opinions alone
    dev: None = None
    dev_share: float = 0

    def layout(self, task: Task) -> Layout:
        plain = super().layout(task)
        label = plain.label and plain.label._replace(obvious=(*plain.label.obvious, *TRUTH))
        return replace(plain, label=label, answers=AnswerColumns(self.prediction, self.confidence, self.scores))

    def read(self, task: Task) -> Dataset:
        dataset = super().read(task)
        parts = [rows for rows in (dataset.train, dataset.certify, dataset.test) if len(rows)]
        dataset.notes.extend([*_account(parts), NEW_TO_THE_MODEL])
        if self.train is None:
            return dataset
        extra, audited = (
            self.rows(
                path := Path(self.train).expanduser(),
                replace(super().layout(task), group=None, time=None),
                dataset.notes,
            ),
            Rows.join(parts),
        )
        if (shared := np.isin(extra.hashes, audited.hashes) & extra.labelled).any():
            dataset.notes.append(
                f"Texts of {self.train} that are also in the audited file were left out: {shared.sum():,}. "
                "If the model was trained on them, this audit flatters it."
            )
        extra, spelling = extra.take(extra.labelled & ~shared), spellings(audited.labels)
        extra = Rows(extra.texts, [spelling.setdefault(label_key(one), one) for one in extra.labels])
        return replace(dataset, extra=extra, checksums=dataset.checksums | {"extra": data_checksum(path)})

    def _split(self, parts: dict[str, Rows], classifying: bool, key: Key) -> Dataset:
        """Not by class: the model needs none of our rows to know a class, so rare ones are held out like any other."""
        dataset = Dataset.from_files(parts, self.test_share, 0, False, key)
        return dataset if dataset.test_drawn or not self.certify else dataset.set_aside(self.test_share, of="train")

    def _enough(self, dataset: Dataset) -> bool:
        texts, labels = set(map(dataset.key, dataset.train.texts)), set(dataset.train.labels)
        return len(texts) >= MIN_TEXTS and len(labels) > 1 and len(dataset.test) > 0


def _account(parts: list[Rows]) -> list[str]:
    """What is odd about the answers. Where they seem to use other names than the labels, nothing can be judged."""
    labels, logged = [label for rows in parts for label in rows.labels], [rows.logged for rows in parts if rows.logged]
    known, answers, classes = spellings(labels), [one for part in logged for one in part.answers], logged[0].classes
    keys = [label_key(as_label(answer, known)) for answer in answers]
    strange = [answer[:40] for answer, key in zip(answers, keys, strict=True) if key and key not in known]
    named = {*keys, *map(label_key, classes)}
    unnamed = [f"'{label}'" for key, label in sorted(known.items()) if key not in named]
    if not any(keys):
        raise SecondguessError("Every answer is empty. Check dataset.prediction.")
    theirs = truncate_list((f"'{name}'" for name, _ in Counter(strange).most_common()), 10)
    if unnamed and 2 * len(strange) >= sum(map(bool, keys)) and 2 * len(unnamed) >= len(known):
        raise SecondguessError(
            f"The model's names for the classes differ from the data's. The model says {theirs}; the data has "
            f"{truncate_list(unnamed, 10)}. Rename those on one side."
        )
    if classes and known.keys().isdisjoint(map(label_key, classes)):
        raise SecondguessError(
            f"The columns of scores are for {truncate_list(classes, 10)}; the data has "
            f"{truncate_list(known.values(), 10)}. Each must be named by dataset.scores and a label."
        )
    notes = []
    if strange:
        notes.append(f"Answers that are no label count as errors: {len(strange):,} ({theirs}).")
        notes[-1] += f" The model never says {truncate_list(unnamed, 10)}; is one another name for these?" * bool(
            unnamed
        )
    if empty := keys.count(""):
        notes.append(f"Empty answers count as errors: {empty:,}.")
    accuracy = np.mean([key == label_key(label) for key, label in zip(keys, labels, strict=True)])
    if accuracy >= NEAR_PERFECT:
        notes.append(
            f"Warning: the model is right on {accuracy:.1%} of the rows. Was it trained on them, or were the labels "
            "copied from its answers?"
        )
    return notes
