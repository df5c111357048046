"""The loop: learn, check, finish. It says which rows to review next, and takes their labels from anywhere."""

from itertools import takewhile
from pathlib import Path

import numpy as np

from secondguess.console import note
from secondguess.errors import SecondguessError
from secondguess.labelling.classes import UNSURE, Classes
from secondguess.labelling.finite_population import allowed_errors, cut, error_budget, errors_left
from secondguess.labelling.planning import LEARNING_ROUNDS, Guesser, Planner, first_batch
from secondguess.labelling.progress import FrozenCheck, Goal, LabelEntry, Progress, Round, Step
from secondguess.labelling.source import LabelSource
from secondguess.seeds import generator

# Random streams. A check's is used for nothing else, so a budget's sample is fresh even after a rate's.
LEARNING = 0
CHECKING_A_RATE = 1
CHECKING_A_BUDGET = 2


class Labelling:
    """Call `pending`, have those rows reviewed, `record` their labels, and repeat until nothing is pending."""

    def __init__(self, source: LabelSource, progress: Progress, goal: Goal, folder: Path | None) -> None:
        self.source = source
        self.progress = progress
        self.folder = folder
        self.classes = Classes(source, progress.classes)
        self._wanted = goal  # It takes the place of the saved one when the sheets have been read.
        self._guesser = Guesser(source, self.classes)
        self._count_votes()

    @property
    def check(self) -> FrozenCheck:
        assert self.progress.check, "The check has not been drawn yet."
        return self.progress.check

    @property
    def may_stay_wrong(self) -> int:
        """The rows that a rate allows, or that the finished check of a budget could not rule out."""
        goal = self.progress.goal
        if goal.max_error:
            return error_budget(goal.max_error, len(self.labels))
        return errors_left(len(self.check.order), len(self.check.sample), len(self.errors()), goal.assurance)

    def record(self, entries: list[LabelEntry]) -> None:
        """Keep these labels, and point out the doubtful ones among them."""
        before = self.labels
        self.progress.record += entries
        self.save()
        self._count_votes()
        for message in self.classes.remarks(entries, before, self.labels):
            note(message)

    def pending(self) -> np.ndarray:
        """The rows to review now, in the file's order, as the latest sheet. There are none at the end."""
        progress = self.progress
        self.classes.among(self.labels)  # It refuses too many.
        has_new_budget = self._take_goal()
        if not progress.check and (has_new_budget or not self._is_learning()):
            self._plan()
        needed = self._to_check() if progress.check else self._still_open(progress.rounds[-1].rows)
        pending = np.union1d(needed, self.unsettled).astype(int)
        for row in self.disputed:
            progress.record.append(LabelEntry(row, "", "asked again", progress.next_sheet, overrules=True))
        is_overruled = any(entry.sheet == progress.next_sheet for entry in progress.record)
        if len(pending) and (is_overruled or progress.sheets[-1:] != [pending.tolist()]):
            progress.sheets.append(pending.tolist())
        self.save()
        if self.disputed:
            lines = self.source.listed_lines(self.disputed)
            note(f"Rows that got different labels are asked again, and only the new sheet settles them: line {lines}.")
            self._count_votes()
        return pending

    def forecast(self, pending: int) -> int | None:
        """The rows that will have been reviewed in all, if a model has forecast that."""
        least = int(self.reviewed.sum()) + pending
        if not pending or self.progress.rounds[-1].step == "finish":
            return least
        forecast = self.progress.rounds[-1].forecast
        return max(forecast, least) if forecast else None

    def errors(self) -> np.ndarray:
        """The places, in the frozen order, of the sampled rows whose answer was wrong.

        One that only a merger of two classes made right still counts, since the sample may have prompted that merger.
        """
        key = self.classes.key
        wrong = []
        for place in self.check.sample:
            label = self.labels[self.check.order[place]]
            answer = key(self.check.answers[place])
            is_merged = key(self.check.confused.get(place, "")) == answer
            if label and (label == UNSURE or key(label) != answer or is_merged):
                wrong.append(place)
        return np.array(wrong, int)

    def cut(self) -> int:
        """How many rows of the frozen order need no review."""
        return cut(len(self.check.order), self.errors(), self.check.allowed)

    def rename_answers(self, renames: dict[str, str]) -> None:
        """Give frozen classes new names. `renames` has each under the old name's key."""
        if check := self.progress.check:
            key = self.classes.key
            check.answers = [renames.get(key(answer), answer) for answer in check.answers]
            check.confused = {place: renames.get(key(label), label) for place, label in check.confused.items()}

    def save(self) -> None:
        if self.folder:
            self.progress.save(self.folder)

    def _count_votes(self) -> None:
        """A row has a typed label if all its votes for a possible class agree."""
        self.typed: dict[int, str] = {}
        self.unsettled: list[int] = []  # rows that somebody labelled, and that have no label all the same
        self.disputed: list[int] = []  # those of them whose votes differ
        labels = [*self.source.rows.labels]
        for row, votes in self.progress.votes().items():
            possible = [vote.label for vote in votes if self.classes.allows(vote.label)]
            if len({self.classes.key(vote) for vote in possible}) == 1:
                labels[row] = self.typed[row] = self.source.renamed(possible[0])
                continue
            labels[row] = ""
            self.unsettled.append(row)
            if possible:
                self.disputed.append(row)
        self.labels = self.classes.spelt(labels)  # [N], with "" for an open row
        self.reviewed = np.array([label != "" for label in labels])

    def _take_goal(self) -> bool:
        """Whether a new budget is to be planned. It voids a rate's check, unless that can be finished within it."""
        budget = self._wanted.budget
        if not budget:
            self.progress.goal = self._wanted
            return False
        if self._wanted == self.progress.goal:
            return False
        if self.progress.check and not len(self._open_sample()):
            rest = self._still_open(self.check.order[self.cut() :])
            if len(rest) <= max(budget - len(self.typed), 0):
                return False
        self._reviews_left(budget)
        self.progress.goal = self._wanted
        self.progress.check = None
        return True

    def _reviews_left(self, budget: int) -> int:
        spent = len(self.typed) + len(self.unsettled)
        if spent >= budget and not self.reviewed.all():
            raise SecondguessError(
                f"{spent:,} rows have been reviewed here, so a budget of {budget:,} leaves none for the random sample "
                f"that a bound needs. Give a larger one, such as {spent + 200}."
            )
        return budget - spent

    def _to_check(self) -> np.ndarray:
        """The sample, and then the rows past the cut. A sampled row that is unsettled can only add to those."""
        check = self.check
        frozen = set(map(self.classes.key, set(check.answers)))
        for place in self.errors().tolist():
            label = self.labels[check.order[place]]
            if self.classes.key(label) in frozen - {self.classes.key(check.answers[place])}:
                check.confused[place] = label
        sample = np.setdiff1d(self._open_sample(), self.unsettled)
        if len(sample):
            return sample
        rest = self._still_open(check.order[self.cut() :])
        if len(rest) and self.progress.rounds[-1].step != "finish":
            self._begin("finish", rest, len(rest))
        return rest

    def _open_sample(self) -> np.ndarray:
        return self._still_open([self.check.order[place] for place in self.check.sample])

    def _still_open(self, rows: list[int]) -> np.ndarray:
        return np.setdiff1d(np.array(rows, int), np.flatnonzero(self.reviewed))

    def _is_learning(self) -> bool:
        """Whether the latest batch still waits. Half of it is enough, unless late labels could overrun a budget."""
        if not self.progress.rounds:
            return False
        batch = self.progress.rounds[-1].rows
        blank = len(np.setdiff1d(self._still_open(batch), self.unsettled))
        if self.progress.goal.budget:
            return blank > 0
        return len(batch) - blank < max(len(batch) // 2, 1)

    def _plan(self) -> None:
        """Begin a round of learning, or else draw the check."""
        goal = self.progress.goal
        rounds = len(self.progress.rounds)
        text = self.source.text_index[: len(self.labels)]
        open_rows = np.flatnonzero(~self.reviewed)
        random = generator(goal.seed, LEARNING, rounds)
        most = self._reviews_left(goal.budget) if goal.budget else max(len(open_rows) - self.may_stay_wrong, 0)
        if most >= len(open_rows):  # Nothing can be left to a model, or needs to be.
            self._draw(open_rows, [UNSURE] * len(open_rows), len(open_rows), len(open_rows))
            return
        if not rounds:
            batch = first_batch(text, open_rows, most // 3 if goal.budget else most, random)
            if len(batch):
                self.source.views  # noqa: B018  The slow step, and any failed download, come before any label is typed.
                self._begin("learn", batch, most if goal.budget else None)
                return

        came_labelled = [row for row in np.flatnonzero(self.reviewed).tolist() if row not in self.typed]
        guesses = self._guesser.guess(self.labels, [*came_labelled, *self.typed])
        shuffled = random.permutation(open_rows)  # This breaks ties.
        order = shuffled[np.argsort(guesses.doubt[shuffled], kind="stable")]
        learnt_in = len([*takewhile(lambda past: past.step == "learn", reversed(self.progress.rounds))])
        planner = Planner(text, order, guesses, rounds_left=LEARNING_ROUNDS - learnt_in, random=random)
        if goal.max_error:
            plan = planner.for_rate(goal.max_error, goal.assurance)
        else:
            plan = planner.for_budget(goal.budget or 0, most, goal.assurance)
        if len(plan.batch):
            self._begin("learn", plan.batch, plan.reviews)
        else:
            self._draw(order, guesses.answers[order].tolist(), plan.sample, plan.reviews)

    def _draw(self, order: np.ndarray, answers: list[str], size: int, reviews: float) -> None:
        """Freeze the open rows' `order` and `answers`, and draw the sample of the check. A budget's has no cut."""
        goal = self.progress.goal
        stream = CHECKING_A_BUDGET if goal.budget else CHECKING_A_RATE
        sample = generator(goal.seed, stream).permutation(len(order))[:size]
        allowed = size if goal.budget else allowed_errors(len(order), size, self.may_stay_wrong, goal.assurance)
        self.progress.check = FrozenCheck(
            order=order.tolist(), answers=answers, sample=sample.tolist(), allowed=allowed
        )
        if size:
            self._begin("check", order[sample], reviews)

    def _begin(self, step: Step, rows: np.ndarray, reviews: float | None) -> None:
        """`reviews` is the forecast of those that remain, these `rows` included."""
        done = int(self.reviewed.sum())
        forecast = None if reviews is None else done + round(reviews)
        self.progress.rounds.append(Round(step=step, rows=sorted(rows.tolist()), reviewed=done, forecast=forecast))
