"""How a model's answers compare with the labels, and the signs that they or their numbers are misread."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.files.answers import Answers
from secondguess.files.labels import label_key, spellings
from secondguess.files.matching import likely_renames
from secondguess.files.naming import Naming
from secondguess.files.options import option, quoted_names
from secondguess.files.survey import SURVEYED
from secondguess.messages import Message

NEAR_PERFECT = 0.99
CLEARLY = 3  # standard errors
AS_THEY_ARE = "To take the numbers as they are, add dataset.check_scores=false"


class Tally:
    """Of the rows that have a label."""

    def __init__(self, labels: list[str], given: Answers, naming: Naming) -> None:
        self.labels = labels
        self.given = given
        self.naming = naming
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

    def refuse_misread_numbers(self) -> None:
        said = self.naming.as_labels(self.given.answers, self.known.values())
        shares = self.given.shares(said)
        confidence = shares.get("confidence")
        if "scores" in shares:
            indices = {label_key(name): index for index, name in enumerate(self.given.classes)}
            own = np.array([indices.get(label_key(name), -1) for name in said])
            _refuse_other_order(np.nan_to_num(shares["scores"], nan=-1), own, self.given.classes)
            if confidence is None:
                confidence = np.where(own >= 0, shares["scores"][np.arange(len(own)), own], np.nan)
        if confidence is not None:
            keys = np.array([list(map(label_key, names)) for names in (said, self.labels)], dtype=object)
            is_label = np.array([key in self.known for key in keys[0]])  # A model may be sure of what is no answer.
            rated = is_label & ~np.isnan(confidence)
            _refuse_inverted(confidence[rated], (keys[0] == keys[1])[rated])


def _refuse_other_order(scores: np.ndarray, own: np.ndarray, classes: list[str]) -> None:
    """`own` [N] is each answer's column of `scores` [N, K].

    Tuned thresholds move some rows to a favoured class, whose own top scores still give it. Under wrong names, a
    class's top scores give another class, and so do those of that class.
    """
    scored = (own >= 0) & (scores.max(1) >= 0)
    own, scores = own[scored], scores[scored]
    beaten = scores[np.arange(len(own)), own] < scores.max(1)
    pairs = Counter(zip(np.where(beaten, scores.argmax(1), own).tolist(), own.tolist(), strict=True))
    usual = {top: answer for (top, answer), _ in reversed(pairs.most_common())}
    moved = [(top, answer) for top, answer in usual.items() if usual.get(answer) != answer and pairs[top, answer] > 2]
    if moved:
        top, answer = max(moved, key=pairs.__getitem__)
        raise SecondguessError(
            f"The answers are not the top scores in {beaten.mean():.0%} of the rows: where the top score is for "
            f"'{classes[top]}', the answer is mostly '{classes[answer]}'. The columns of scores are probably named in "
            f"another order than the model's, so name them anew. {AS_THEY_ARE}"
        )


def _refuse_inverted(confidence: np.ndarray, right: np.ndarray) -> None:
    """By Mann and Whitney's test."""
    of_errors, of_right = np.sort(confidence[~right]), confidence[right]
    pairs = len(of_errors) * len(of_right)
    if not pairs:
        return
    auroc = (of_errors.searchsorted(of_right, "left") + of_errors.searchsorted(of_right, "right")).sum() / (2 * pairs)
    if auroc < min(0.45, 0.5 - CLEARLY * np.sqrt((len(right) + 1) / (12 * pairs))):
        raise SecondguessError(
            f"The model's confidence is higher on its errors than on its right answers (AUROC {auroc:.2f}). It is "
            "probably a doubt, a distance, words in reverse order (dataset.scale) or one class's probability "
            f"(dataset.positive). To do without it, add dataset.confidence=''. {AS_THEY_ARE}"
        )
