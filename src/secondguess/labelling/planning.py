"""What to ask next: a batch to learn from, or the check. Nothing here bears on the promise, only on its cost."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from secondguess.classifiers.outputs import class_numbers
from secondguess.labelling.classes import UNSURE, Classes
from secondguess.labelling.finite_population import Check, best_check, best_sample, error_budget
from secondguess.labelling.learner import Learner
from secondguess.labelling.source import LabelSource

LEARNING_ROUNDS = 10  # at most; the check and the finish make 12
WORTH_LEARNING = 0.5  # doubtful rows left, for each text that is reviewed
SMALLEST_BATCH = 50
EXPLORATION = 0.2  # the scale of the noise on a text's rank, as a share of the doubtful texts


class Guesses(NamedTuple):
    answers: np.ndarray  # each [N]
    doubt: np.ndarray  # the chance that the answer is wrong
    closeness: np.ndarray  # 1 minus the margin between the two likeliest classes


class Plan(NamedTuple):
    batch: np.ndarray  # the rows to learn from next; none when it is time to check
    sample: int  # the size of the check
    reviews: float  # the forecast of those that remain


class Guesser:
    """It keeps the learner between rounds for as long as the classes stay the same."""

    def __init__(self, source: LabelSource, classes: Classes) -> None:
        self.source = source
        self.classes = classes
        self._learnt_classes: list[str] = []
        self._learner: Learner | None = None

    def guess(self, labels: list[str], reviewed: list[int]) -> Guesses:
        """`reviewed` lists the rows that have `labels`, the latest last."""
        classes = self.classes.among(labels)
        own = len(labels)
        text = self.source.text_index
        indices = class_numbers(classes, self.classes.spelt([*labels, *self.source.train.labels]))
        rows = _one_row_for_each_text(text, indices, [*range(own, len(text)), *reviewed])
        if not len(rows):
            return Guesses(np.full(own, UNSURE, object), np.ones(own), np.ones(own))
        if self._learner is None or self._learnt_classes != classes:
            self._learnt_classes = classes
            self._learner = Learner(self.source.views, text, len(classes), self._logged(classes))
        probabilities = self._learner.probabilities(rows, indices[rows])
        best = probabilities.argmax(1)
        top = probabilities.max(1).astype(float)
        second = np.partition(probabilities, -2)[:, -2] if len(classes) > 1 else 0
        doubt = 1 - top * (1 - 1 / (len(rows) + 2))  # A class that is yet unseen is never ruled out.

        # A copy takes its text's label, with little doubt unless the model would have said otherwise.
        original = np.full(text.max() + 1, -1)
        original[text[rows]] = rows
        copies = np.flatnonzero(original[text] >= 0)
        originals = original[text[copies]]
        best[copies] = indices[originals]
        doubt[copies] = 0.01 + 0.5 * (top[originals] - probabilities[originals, indices[originals]]) ** 2
        closeness = 1 - top + second
        return Guesses(answers=np.array(classes, object)[best[:own]], doubt=doubt[:own], closeness=closeness[:own])

    def _logged(self, classes: list[str]) -> list[np.ndarray]:
        """Every model's blocks. Together, the others weigh as much as the first."""
        names = list(self.source.rows.answers)
        logged = []
        for name in names:
            weight = 1 if name == names[0] else (len(names) - 1) ** -0.5
            logged += [weight * block for block in self._blocks(name, classes)]
        return logged

    def _blocks(self, name: str, classes: list[str]) -> list[np.ndarray]:
        """The vote, the vote times its confidence, and the scores. Stated confidences are crude, so they are ranked."""
        given = self.source.logged(classes, name, with_train=True).class_scores
        blocks = [given["answer"]]
        if "log_odds" in given:
            _, level, counts = np.unique(given["log_odds"].sum(1), return_inverse=True, return_counts=True)
            ranks = (np.cumsum(counts) - counts / 2)[level] / len(level)
            blocks.append(given["answer"] * ((ranks - 0.5) * 12**0.5)[:, None])
        if "score" in given:
            centred = given["score"] - given["score"].mean(1, keepdims=True)
            blocks.append(centred / max(np.abs(centred).max(1).mean(), 1e-6))
        return [block.astype(np.float32) for block in blocks]


def _one_row_for_each_text(text: np.ndarray, labels: np.ndarray, reviewed: list[int]) -> np.ndarray:
    """One that has its text's commonest label. Copies would vouch for each other's leave-one-out scores."""
    votes = Counter((text[row], labels[row]) for row in reviewed if labels[row] >= 0)
    commonest = dict(vote for vote, _ in reversed(votes.most_common()))
    by_text = {text[row]: row for row in reviewed if commonest.get(text[row]) == labels[row]}
    return np.array(list(by_text.values()), int)


def first_batch(text: np.ndarray, open_rows: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """Random texts, since any labels that came with the file may have been chosen in any way."""
    size = np.clip(len(open_rows) // 50, min(100, max(len(open_rows) // 4, 20)), 500)
    return _unreviewed_texts(text, open_rows, random.permutation(open_rows))[: min(size, most)]


@dataclass(frozen=True)
class Planner:
    text: np.ndarray  # [N], the same for copies
    order: np.ndarray  # the open rows, the surest first
    guesses: Guesses
    rounds_left: int  # to learn in
    random: np.random.Generator

    def for_rate(self, max_error: float, assurance: float) -> Plan:
        """The rows past the forecast cut must be reviewed anyway, so learning from them costs nothing.

        When they are few beside those already learnt from, a batch teaches little, and may well hold rows that needed
        no review.
        """
        order = self.order
        check = best_check(self.guesses.doubt[order], error_budget(max_error, len(self.text)), assurance)
        if self.rounds_left > 0 and check.doubtful >= WORTH_LEARNING * self._learnt():
            doubtful = len(_unreviewed_texts(self.text, order, order[len(order) - int(check.doubtful) :]))
            if len(batch := self._batch(doubtful, share=max(0.3, 1 / (self.rounds_left + 2)))):
                return Plan(batch, check.size, check.reviews)
        size = self._sample_size(check, max_error)
        return Plan(order[:0], size, max(check.reviews, size))

    def for_budget(self, budget: int, reviews: int, assurance: float) -> Plan:
        """`reviews` are left. Those that the sample does not need go to doubtful texts, in a few batches."""
        spare = reviews - best_sample(self.guesses.doubt[self.order], reviews, budget // 2 + 1, assurance)
        if self.rounds_left < 1 or spare < SMALLEST_BATCH // 2:
            return Plan(self.order[:0], reviews, reviews)
        return Plan(self._batch(spare, share=max(0.3, 1 / self.rounds_left)), reviews, reviews)

    def _learnt(self) -> int:
        return len(np.unique(np.delete(self.text, self.order)))

    def _batch(self, doubtful: int, share: float) -> np.ndarray:
        """About that share of so many doubtful texts."""
        text = self.text
        size = min(max(doubtful * share, SMALLEST_BATCH), doubtful, max(2 * SMALLEST_BATCH, self._learnt() / 2))
        candidates = _unreviewed_texts(text, self.order, self.random.permutation(self.order))
        priority = self.guesses.closeness[candidates] * np.bincount(text[self.order])[text[candidates]]
        ranked = candidates[np.argsort(-priority, kind="stable")]
        # The noise spreads a batch over the doubtful regions, where the very top would be many variants of one text.
        ranks = np.arange(len(ranked)) - EXPLORATION * doubtful * self.random.gumbel(size=len(ranked))
        return ranked[np.argsort(ranks)[: int(size)]]

    def _sample_size(self, check: Check, max_error: float) -> int:
        """The cheapest size, or up to 60% more if the class shares need that. The cost is flat around its minimum.

        With a fraction f sampled, the shares' variances add up to about 2 × error × (1 − f) / f, over N. As many
        random labels would give (1 − 1/C) × saved / (1 − saved), and they should do no better.
        """
        classes = max(len(set(self.guesses.answers[self.order])), 2)
        saved = max((len(self.order) - check.reviews) / len(self.text), 0.5)
        odds = (1 - 1 / classes) * saved / max(1 - saved, 1e-6) / (2.7 * max_error)
        return max(check.size, int(min(len(self.order) / (1 + odds), 1.6 * check.size)))


def _unreviewed_texts(text: np.ndarray, open_rows: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Among `rows`, in their order, the first of each text that has no reviewed copy."""
    rows = rows[~np.isin(text[rows], np.delete(text, open_rows))]
    return rows[np.sort(np.unique(text[rows], return_index=True)[1])]
