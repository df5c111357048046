"""A user's file that also holds another model's answers: the dataset of an audit."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from secondguess.data.answers import TRUTH, AnswerColumns, Answers
from secondguess.data.dataset import Dataset, Task
from secondguess.data.layout import Layout, RowReader
from secondguess.data.matching import likely_renames, match
from secondguess.data.naming import Naming
from secondguess.data.proposals import SURVEYED, Proposal
from secondguess.data.rows import Rows
from secondguess.data.scales import chosen_scale
from secondguess.data.splits import Key
from secondguess.data.survey import score_groups
from secondguess.data.user import UserFiles
from secondguess.errors import SecondguessError
from secondguess.files.folders import data_checksum
from secondguess.files.labels import label_key, spellings
from secondguess.files.options import Typed, option, quoted_names
from secondguess.files.table import Row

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
    scale: Typed = None
    extract: bool = False
    train: str | None = None  # more labelled texts, for the second opinions alone
    dev: None = None
    dev_share: float = 0

    def layout(self, task: Task) -> Layout:
        plain = super().layout(task)
        label = plain.label and plain.label._replace(obvious=(*plain.label.obvious, *TRUTH))
        chosen_scale(self.scale)  # Refuse an unknown scale before any row is read.
        answers = AnswerColumns(self.prediction, self.confidence, self.scores, self.scale)
        return replace(plain, label=label, answers=answers, naming=Naming.of(self.rename, self.extract))

    def read(self, task: Task) -> Dataset:
        dataset = super().read(task)
        parts = [rows for rows in (dataset.train, dataset.certify, dataset.test) if len(rows)]
        audited, layout = Rows.join(parts), self.layout(task)
        for rows in [audited] if audited.logged else parts:  # A test file may have other columns.
            dataset.notes.extend(_notes_on_answers(rows, layout.naming))
        dataset.notes.append(NEW_TO_THE_MODEL)
        if self.train is None:
            return dataset
        path, plain = Path(self.train).expanduser(), replace(super().layout(task), group=None, time=None)
        extra = self.rows(path, plain.for_other_files(), dataset.notes)
        if (shared := np.isin(extra.hashes, audited.hashes) & extra.labelled).any():
            dataset.notes.append(
                f"Texts of {self.train} that are also in the audited file were left out: {shared.sum():,}. "
                "If the model was trained on them, this audit flatters it."
            )
        extra, spelling = extra.take(extra.labelled & ~shared), spellings(audited.labels)
        extra = Rows(extra.texts, [spelling.setdefault(label_key(one), one) for one in extra.labels])
        return replace(dataset, extra=extra, checksums=dataset.checksums | {"extra": data_checksum(path)})

    def _checked(self, reader: RowReader, rows: Rows, sample: list[Row]) -> Rows:
        """The scales are found once, so that every split and fold reads them alike."""
        if not (rows.logged and reader.logged):
            return rows
        if (judged := reader.judged(rows.labels)).any() and reader.layout.label and not reader.layout.label.optional:
            _check_names(reader, rows, sample)
        logged = rows.logged if judged.all() else rows.logged.take(np.flatnonzero(judged))
        naming = reader.layout.naming
        scales = logged.find_scales(self.scale, naming.as_labels(logged.answers, set(rows.labels) - {""}))
        reader.logged.check(rows.logged, scales, judged, rows.columns["line"])
        if not rows.logged.numbers and self.confidence != "":
            reader.table.notes.append(_note_on_no_confidence(reader, sample))
        return replace(rows, logged=replace(rows.logged, scales=scales))

    def _split(self, parts: dict[str, Rows], classifying: bool, key: Key) -> Dataset:
        """Not by class: the model needs none of our rows to know a class, so rare ones are held out like any other."""
        dataset = Dataset.from_files(parts, self.test_share, 0, False, key)
        return dataset if dataset.test_drawn or not self.certify else dataset.set_aside(self.test_share, of="train")

    def _enough(self, dataset: Dataset) -> bool:
        texts, labels = set(map(dataset.key, dataset.train.texts)), set(dataset.train.labels)
        return len(texts) >= MIN_TEXTS and len(labels) > 1 and len(dataset.test) > 0


def _check_names(reader: RowReader, rows: Rows, sample: list[Row]) -> None:
    """Where the answers seem to use other names than the labels, nothing can be judged."""
    assert rows.logged and reader.logged and reader.label is not None
    tally, header, classes = _Tally.of(rows, reader.layout.naming), reader.table.header, rows.logged.classes
    if not tally.answered:
        raise SecondguessError("Every answer is empty. Check dataset.prediction.")
    ours = f"the column '{header[reader.label]}', taken for the labels, has {quoted_names(tally.known.values(), 10)}"
    if 2 * tally.strange.total() >= tally.answered and 2 * len(tally.unnamed) >= len(tally.known):
        problem = f"The model says {tally.strangest}"
    elif classes and tally.known.keys().isdisjoint(map(label_key, classes)):
        problem = f"The columns of scores are for {quoted_names(classes, 10)}"
    else:
        return
    refusal = reader.layout.refusal(
        reader.table, f"{reader.table.name}: the answers are not the labels. {problem}; {ours}.", sample
    )
    if "\n" in str(refusal):
        raise refusal
    raise SecondguessError(f"{refusal} If they are other names for the classes, pair them with dataset.rename.")


class _Tally(NamedTuple):
    """How the answers of the labelled rows compare with their labels."""

    known: dict[str, str]  # the labels, by `label_key`
    unnamed: list[str]  # those that the model never says
    strange: Counter[str]  # answers that are no label
    rows: int
    answered: int
    right: int

    @classmethod
    def of(cls, rows: Rows, naming: Naming) -> "_Tally":
        assert rows.logged
        pairs = Counter(zip(rows.labels, rows.logged.answers, strict=True))
        pairs = Counter({pair: count for pair, count in pairs.items() if pair[0]})
        known, strange, right = spellings(sorted({label for label, _ in pairs})), Counter[str](), 0
        keys = [label_key(one) for one in naming.as_labels([answer for _, answer in pairs], known.values())]
        for ((label, answer), count), key in zip(pairs.items(), keys, strict=True):
            right += count * (key == label_key(label))
            strange[answer] += count * (bool(key) and key not in known)
        named = {*keys, *map(label_key, rows.logged.classes)}
        unnamed = [label for key, label in known.items() if key not in named]
        answered = sum(count for (_, answer), count in pairs.items() if answer)
        return cls(known, unnamed, +strange, pairs.total(), answered, right)

    @property
    def strangest(self) -> str:
        return quoted_names((name[:40] for name, _ in self.strange.most_common()), 10)


def _notes_on_answers(rows: Rows, naming: Naming) -> Iterator[str]:
    assert rows.logged
    tally = _Tally.of(rows, naming)
    if not tally.right:
        raise SecondguessError(
            "Every answer is wrong. If this file lists only the mistakes of the model, audit the whole log instead: "
            "error rates need the right answers too."
        )
    if tally.strange:
        counted = f"Answers that are no label count as errors: {tally.strange.total():,} ({tally.strangest})."
        yield counted + _remedy(rows, tally, naming)
    if empty := tally.rows - tally.answered:
        yield f"Empty answers count as errors: {empty:,}."
    if (accuracy := tally.right / tally.rows) >= NEAR_PERFECT:
        yield (
            f"Warning: the model is right on {accuracy:.1%} of the rows. Was it trained on them, or were the labels "
            "copied from its answers?"
        )
    elif accuracy < 0.5 / len(tally.known):
        yield (
            f"Warning: the model is right on only {accuracy:.1%} of the rows, far less than by guessing. Is this the "
            "whole log, and do its answers name the classes as the labels do?"
        )
    yield from _notes_on_scores(rows.logged, naming)


def _remedy(rows: Rows, tally: _Tally, naming: Naming) -> str:
    """For the answers that are no label."""
    assert rows.logged
    strange, labels = list(tally.strange)[:SURVEYED], set(tally.known.values())
    read = replace(naming, extract=True).as_labels(strange, labels)
    if found := sum(tally.strange[old] for old, new in zip(strange, read, strict=True) if new in labels):
        return f" Of those, {found:,} name one class. To read them so, add:\n  dataset.extract=true"
    if not tally.unnamed:
        return ""
    never = f" The model never says {quoted_names(tally.unnamed, 10)}."
    if renames := likely_renames(rows.labels, rows.logged.answers):
        return f"{never} If it has other names for them, add:\n  {option('rename', naming.renames | renames)}"
    return f"{never} If it has other names for them, pair them with dataset.rename."


def _notes_on_scores(logged: Answers, naming: Naming) -> Iterator[str]:
    if logged.scores is None:
        return
    scores, classes = np.nan_to_num(logged.scores, nan=-np.inf), logged.classes
    indices = {name: index for index, name in enumerate(classes)}
    own = np.array([indices.get(name, -1) for name in naming.as_labels(logged.answers, classes)])
    scored = (own >= 0) & np.isfinite(scores).any(1)
    own, scores = own[scored], scores[scored]
    if (beaten := scores[np.arange(len(own)), own] < scores.max(1)).sum() > 0.02 * len(own):
        (answer, top), _ = Counter(zip(own[beaten], scores[beaten].argmax(1), strict=True)).most_common(1)[0]
        yield (
            f"Warning: the answers are not the top scores in {beaten.mean():.0%} of the rows. Most often the answer is "
            f"'{classes[answer]}' and the top score is for '{classes[top]}'. Unless the model has thresholds of its "
            "own, the columns of scores are misnamed or out of order, and its confidence is misread."
        )


def _note_on_no_confidence(reader: RowReader, sample: list[Row]) -> str:
    layout, header = reader.layout, reader.table.header
    assert layout.answers and layout.label
    proposal, specs = Proposal(reader.table, layout.naming, sample), layout.answers.column_specs()
    note = f"{reader.table.name}: no confidence column was found, so the answers are judged without one."
    answer, label = proposal.found(specs[0]) or proposal.object_at(specs[0]), proposal.found(layout.label)
    if not (answer and label):
        return note
    others = [*score_groups(proposal.columns), *(one for one in proposal.columns if one.has_classes)][:40]
    answers = [one for one in others if one is not label and match(label, one, layout.naming)]
    likely = [
        name for name in proposal.for_confidence(specs[1], answer, answers, None) if name != header[reader.label or 0]
    ]
    if not likely:
        return note
    remedy = f"add:\n  {' '.join(proposal.options)}" if proposal.options else "name it with dataset.confidence."
    scores = "the columns that start with " * ("dataset.scores" in remedy)
    return f"{note} If it is in {scores}{quoted_names(likely)}, {remedy}"
