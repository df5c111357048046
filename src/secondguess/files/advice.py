"""What a user is told of a table that was read: the columns taken, those left, and answers that look misread."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.files.answers import Answers
from secondguess.files.columns import column_of_path, columns_named
from secondguess.files.labels import label_key, spellings
from secondguess.files.naming import Naming
from secondguess.files.options import option, quoted_names
from secondguess.files.proposals import Proposal
from secondguess.files.schema import Schema
from secondguess.files.selecting import score_columns
from secondguess.files.survey import ACCEPTED, SURVEYED, Column, first_rows, likely_renames, survey, words_of
from secondguess.files.table import InputTable
from secondguess.files.times import looks_like_dates
from secondguess.messages import Message

NEAR_PERFECT = 0.99
_GROUP_NAME = re.compile(
    r"\b(id|uuid|customer|client|user|username|author|sender|account|email|thread|conversation|dialog|dialogue|chat"
    r"|session|patient|speaker|ticket|case|document|doc)( (no|number|key|name|address))?$"
)
_CLASS_NAME = re.compile(r"\b(label|class|category|intent|topic|type|status|tier|plan|segment|age|count|length)\b")
_WORKER = re.compile(r"annotator|\b(view|project|model|request) id")
_TEXT_NAME = re.compile(r"\b(subject|title|headline|heading|summary|body|description|message)\b")
_ID = re.compile(r"\S+@\S+|(?=.*\d\d)(?=.*[a-z])[\w-]{3,64}", re.IGNORECASE)


def columns_taken(table: InputTable, schema: Schema) -> Iterator[Message]:
    texts = quoted_names(table.header[index] for index in columns_named(schema.text, table.header))
    labels = f" and the {'labels' if schema.classifying else 'targets'} in '{schema.label}'" if schema.label else ""
    yield Message(f"{table.name}: the texts are in {texts}{labels}.")
    for model in schema.models.values():
        parts = [f"the answers are in '{model.prediction}'"] if model.prediction else []
        if model.confidence:
            parts.append(f"the model's confidence is in '{model.confidence}'")
        taken = _columns(table, schema.text, schema.label, model.prediction, model.confidence)
        if scored := score_columns(table.header, model.scores, taken):
            parts.append(f"{len(scored):,} columns that start with '{model.scores}' hold its scores")
        yield Message(f"{table.name}: {', and '.join(parts)}.")


class Adviser:
    """It keeps the table's first rows, so make it before they are read. `found` is `asked`, with its columns named."""

    def __init__(self, table: InputTable, asked: Schema, found: Schema) -> None:
        self.table, self.asked, self.found = table, asked, found
        self.rows = first_rows(table)

    def on_other_columns(self) -> Iterator[Message]:
        """Each with the option that would take it."""
        others, asked, found = self._others, self.asked, self.found
        names = {kind: quoted_names(column.name for column in columns) for kind, columns in others.items()}
        if "verdict" in others:
            verdicts = others["verdict"][0]
            accepted = next(key for key in verdicts.counts if key in ACCEPTED)
            yield Message(
                f"'{verdicts.name}' holds {quoted_names(verdicts.counts)}, and every row was read. If the labels are "
                "suggestions that a person judged, only the accepted ones are true. To read those alone, add:\n"
                f"  {option('where', asked.conditions | {verdicts.name: accepted})}",
                "warning",
            )
        if "label" in others and asked.classifying and not asked.label:
            yield Message(f"Other columns that could be labels: {names['label']}. dataset.label chooses one.")
        if "text" in others and asked.classifying:
            places = {self.table.header[index]: index for index in _columns(self.table, found.text)}
            places |= {column.name: column.root for column in others["text"][:3]}
            joined = option("text", sorted(places, key=places.__getitem__))
            yield Message(f"Text in {names['text']} was not read. To join it to the texts, add:\n  {joined}")
        if len(others.get("date", [])) > 1 and found.time and not asked.time:
            yield Message(
                f"Of {names['date']}, a change over time is looked for by '{found.time}' alone. "
                "dataset.time chooses a column, and holds the latest rows out."
            )

    @property
    def id_columns(self) -> list[str]:
        return [column.name for column in self._others.get("group", [])]

    @property
    def written_by(self) -> str | None:
        """The command of ours whose result the table is."""
        return next((command for command in ("label", "predict") if f"written by {command}" in self._others), None)

    def on_answers(self, labels: list[str], given: Answers) -> list[Message]:
        """For the audited model's answers in the whole table."""
        self._check_names(Tally(labels, given, self.asked.naming))
        assert self.asked.audited
        if given.numbers or self.asked.audited.confidence == "":
            return []
        text = f"{self.table.name}: no confidence column was found, so the answers are judged without one."
        proposal = self._proposal()
        if likely := proposal.likely_confidences(self.asked.audited):
            remedy = f"add:\n  {' '.join(proposal.options)}" if proposal.options else "name it with dataset.confidence."
            place = "the columns that start with " if "dataset.scores" in remedy else ""
            text += f" If it is in {place}{quoted_names(likely)}, {remedy}"
        return [Message(text)]

    def _check_names(self, tally: "Tally") -> None:
        """Where the answers seem to use other names than the labels, nothing can be judged."""
        classes = tally.given.classes
        if not tally.answered:
            raise SecondguessError("Every answer is empty. Check dataset.prediction.")
        if 2 * tally.strange.total() >= tally.answered and 2 * len(tally.unnamed) >= len(tally.known):
            theirs = f"The model says {tally.strangest}"
        elif classes and tally.known.keys().isdisjoint(map(label_key, classes)):
            theirs = f"The columns of scores are for {quoted_names(classes, 10)}"
        else:
            return
        ours = f"the column '{self.found.label}', taken for the labels, has {quoted_names(tally.known.values(), 10)}"
        proposal = self._proposal()
        refusal = proposal.refusal(f"{self.table.name}: the answers are not the labels. {theirs}; {ours}.")
        if proposal.options:
            raise refusal
        raise SecondguessError(f"{refusal} If they are other names for the classes, pair them with dataset.rename.")

    def _proposal(self) -> Proposal:
        return Proposal(self.table, self.rows, self.asked, self.asked.specs())

    @cached_property
    def _others(self) -> dict[str, list[Column]]:
        """By kind. Paths through a list are details, as are those into the objects of the labels and the answers."""
        header, found = self.table.header, self.found
        taken = _columns(self.table, found.text, found.label, found.group, self.asked.time, *found.conditions)
        for model in found.models.values():
            taken += [*_columns(self.table, model.prediction, model.confidence), *score_columns(header, model.scores)]
        roots = {index: column_of_path(header[index], header[:index]) for index in taken}
        of_texts = {roots[index] for index in _columns(self.table, found.text)}
        objects = [root for root in roots.values() if root is not None and root not in of_texts]
        others: dict[str, list[Column]] = {}
        for column in survey(header, self.rows, {*taken, *objects}):
            if not (column.nested and re.search(r"\.\d+\.", column.name)):
                others.setdefault(_kind(column), []).append(column)
        return others


def _columns(table: InputTable, *names: str | None) -> list[int]:
    return [index for name in names for index in columns_named(name, table.header)]


def _kind(column: Column) -> str:
    values, distinct = column.filled, set(column.filled)
    words = words_of(column.name.rpartition(".")[2] if column.nested else column.name)
    if words == "source" and "model" in distinct and distinct <= {"model", "reviewed"}:
        return "written by label"
    if words == "decision" and "accept" in distinct and distinct <= {"accept", "review"}:
        return "written by predict"
    if len(distinct) < 2:
        return ""
    if looks_like_dates(column.name, values[:200]):
        return "date"
    if column.is_verdict:
        return "verdict"
    if (column.words >= 3 and column.varied) or (_TEXT_NAME.search(words) and column.words >= 2):
        return "text" if column.label_rank >= 0 else ""  # What the model wrote may give the label away.
    id_like = _GROUP_NAME.search(words) or (len(distinct) >= 20 and all(map(_ID.fullmatch, values[:200])))
    if id_like and not _CLASS_NAME.search(words):
        return "group" if 5 <= len(distinct) <= 0.8 * len(values) and not _WORKER.search(words) else ""
    return "label" if column.has_classes and not column.is_bookkeeping and not column.nested else ""


class Tally:
    """How a model's answers compare with the labels, in the rows that have one."""

    def __init__(self, labels: list[str], given: Answers, naming: Naming) -> None:
        self.labels, self.given, self.naming = labels, given, naming
        pairs = Counter(pair for pair in zip(labels, given.answers, strict=True) if pair[0])
        self.known = spellings(sorted({label for label, _ in pairs}))
        self.rows = pairs.total()
        self.answered = sum(count for (_, answer), count in pairs.items() if answer)
        self.right = 0
        self.strange: Counter[str] = Counter()  # answers that are no label
        said = [label_key(name) for name in naming.as_labels([answer for _, answer in pairs], self.known.values())]
        for ((label, answer), count), key in zip(pairs.items(), said, strict=True):
            if key == label_key(label):
                self.right += count
            elif key and key not in self.known:
                self.strange[answer] += count
        named = {*said, *map(label_key, given.classes)}
        self.unnamed = [label for key, label in self.known.items() if key not in named]  # The model never says them.

    @property
    def strangest(self) -> str:
        return quoted_names((name[:40] for name, _ in self.strange.most_common()), 10)

    def notes(self) -> Iterator[Message]:
        if not self.right:
            raise SecondguessError(
                "Every answer is wrong. If this file lists only the mistakes of the model, audit the whole log "
                "instead: error rates need the right answers too."
            )
        if self.strange:
            counted = f"Answers that are no label count as errors: {self.strange.total():,} ({self.strangest})."
            yield Message(counted + self._remedy())
        if self.rows > self.answered:
            yield Message(f"Empty answers count as errors: {self.rows - self.answered:,}.")
        accuracy = self.right / self.rows
        if accuracy >= NEAR_PERFECT:
            doubt = "Was it trained on them, or were the labels copied from its answers?"
            yield Message(f"the model is right on {accuracy:.1%} of the rows. {doubt}", "warning")
        elif accuracy < 0.5 / len(self.known):
            yield Message(
                f"the model is right on only {accuracy:.1%} of the rows, far less than by guessing. Is this the "
                "whole log, and do its answers name the classes as the labels do?",
                "warning",
            )
        if self.given.scores is not None:
            yield from self._on_scores(np.nan_to_num(self.given.scores, nan=-np.inf))

    def _remedy(self) -> str:
        """For the answers that are no label."""
        strange, labels = list(self.strange)[:SURVEYED], set(self.known.values())
        read = replace(self.naming, extract=True).as_labels(strange, labels)
        if found := sum(self.strange[old] for old, new in zip(strange, read, strict=True) if new in labels):
            return f" Of those, {found:,} name one class. To read them so, add:\n  dataset.extract=true"
        if not self.unnamed:
            return ""
        never = f" The model never says {quoted_names(self.unnamed, 10)}. If it has other names for them,"
        if renames := likely_renames(self.labels, self.given.answers):
            return f"{never} add:\n  {option('rename', self.naming.renames | renames)}"
        return f"{never} pair them with dataset.rename."

    def _on_scores(self, scores: np.ndarray) -> Iterator[Message]:
        classes = self.given.classes
        indices = {name: index for index, name in enumerate(classes)}
        own = np.array([indices.get(name, -1) for name in self.naming.as_labels(self.given.answers, classes)])
        scored = (own >= 0) & np.isfinite(scores).any(1)
        own, scores = own[scored], scores[scored]
        beaten = scores[np.arange(len(own)), own] < scores.max(1)
        if beaten.sum() > 0.02 * len(own):
            (answer, top), _ = Counter(zip(own[beaten], scores[beaten].argmax(1), strict=True)).most_common(1)[0]
            yield Message(
                f"the answers are not the top scores in {beaten.mean():.0%} of the rows. Most often the answer is "
                f"'{classes[answer]}' and the top score is for '{classes[top]}'. Unless the model has thresholds of "
                "its own, the columns of scores are misnamed or out of order, and its confidence is misread.",
                "warning",
            )
