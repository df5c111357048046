"""The loop: learn, check, finish. It says which rows to review next, and takes their labels from anywhere."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

import numpy as np

from secondguess.console import note
from secondguess.files.labels import label_key, usual_spellings
from secondguess.files.table import truncate_list
from secondguess.labelling.finite_population import allowed_errors, best_check, cut, error_budget
from secondguess.labelling.planning import LEARNING_ROUNDS, Guesser, first_batch, next_batch, sample_size
from secondguess.labelling.progress import FrozenCheck, Progress, Round, locked
from secondguess.labelling.source import UNSURE, Source
from secondguess.seeds import generator
from secondguess.serving.promises import check_share

LEARNING, CHECKING = 0, 1  # random streams. The check's is used for nothing else.


class Labelling:
    def __init__(self, source: Source, progress: Progress, folder: Path | None) -> None:
        self.source, self.progress, self.folder = source, progress, folder
        self.budget = error_budget(progress.max_error, len(source.rows))
        self._guesser = Guesser(source)

    @property
    def labels(self) -> list[str]:
        """[N]: the reviewer's, with one spelling for each class, and "" for an open row."""
        labels = [*self.source.rows.labels]
        for row, label in self.progress.typed.items():
            labels[row] = self.source.renamed(label)
        spelling = usual_spellings(Counter(labels))
        return [spelling[label] for label in labels]

    @property
    def reviewed(self) -> np.ndarray:
        """[N]"""
        reviewed = self.source.rows.labelled.copy()
        reviewed[list(self.progress.typed)] = True
        return reviewed

    def record(self, typed: dict[int, str]) -> None:
        """Keep these rows' labels, which may correct earlier ones, and point out the new classes among them."""
        known = self.source.classes(self.labels)
        self.progress.typed |= typed
        self._save()
        for message in _new_classes(known, typed, self.labels, self.source.lines):
            note(message)

    def pending(self) -> np.ndarray:
        """The rows to review now, in the file's order. There are none when the file is finished."""
        progress, reviewed = self.progress, self.reviewed
        if not progress.check:
            asked = np.array(progress.rounds[-1].rows if progress.rounds else [], int)
            if 2 * reviewed[asked].sum() + 1 < len(asked) or (len(asked) and not reviewed[asked].any()):
                return asked[~reviewed[asked]]  # Half of a batch is enough to learn from.
            if len(batch := self._plan()):
                return batch
        assert progress.check
        order = np.array(progress.check.order, int)
        if not reviewed[sample := order[progress.check.sample]].all():
            return np.sort(sample[~reviewed[sample]])
        rest = np.sort([row for row in order[self.cut() :] if not reviewed[row]]).astype(int)
        if len(rest) and (not progress.rounds or progress.rounds[-1].step != "finish"):
            self._begin("finish", rest, len(rest))
        return rest

    def forecast(self, pending: int) -> int | None:
        """The rows that will have been reviewed in all, if a model has forecast that."""
        least = int(self.reviewed.sum()) + pending
        if not pending or (last := self.progress.rounds[-1]).step == "finish":
            return least
        return last.forecast and max(last.forecast, least)

    def errors(self) -> np.ndarray:
        """The positions, in the frozen order, of the sampled rows whose answer was wrong."""
        check, labels = self.progress.check, self.labels
        assert check
        given = ((at, labels[check.order[at]]) for at in check.sample)
        return np.array(
            [at for at, one in given if one == UNSURE or label_key(one) != label_key(check.answers[at])], int
        )

    def cut(self) -> int:
        """How many rows of the frozen order need no review."""
        assert self.progress.check
        return cut(len(self.progress.check.order), self.errors(), self.progress.check.allowed)

    def _plan(self) -> np.ndarray:
        """Begin a round of learning and return its rows, or else draw the check."""
        source, progress, reviewed = self.source, self.progress, self.reviewed
        open_rows, random = np.flatnonzero(~reviewed), generator(progress.seed, LEARNING, len(progress.rounds))
        if not len(open_rows) or not self.budget:  # Nothing can be left to a model.
            return self._draw(open_rows, [UNSURE] * len(open_rows), len(open_rows), len(open_rows))
        most = len(open_rows) - self.budget
        if not progress.rounds and len(batch := first_batch(source.text_index, open_rows, max(most, 0), random)):
            source.views  # noqa: B018  The slow step, and any failed download, come before anybody types a label.
            return self._begin("learn", batch, None)
        given = [row for row in np.flatnonzero(source.rows.labelled).tolist() if row not in progress.typed]
        guesses = self._guesser.guess(self.labels, [*given, *progress.typed])
        shuffled = random.permutation(open_rows)  # This breaks ties.
        order = shuffled[np.argsort(guesses.doubt[shuffled], kind="stable")]
        check = best_check(guesses.doubt[order], self.budget, progress.assurance)
        batch = next_batch(source.text_index, order, guesses, check, LEARNING_ROUNDS - len(progress.rounds), random)
        if len(batch):
            return self._begin("learn", batch, check.reviews)
        answers = guesses.answers[order].tolist()
        size = sample_size(check, len(order), len(source.rows), len(set(answers)), progress.max_error)
        return self._draw(order, answers, size, max(check.reviews, size))

    def _draw(self, order: np.ndarray, answers: list[str], size: int, reviews: float) -> np.ndarray:
        progress = self.progress
        sample = generator(progress.seed, CHECKING).permutation(len(order))[:size]
        allowed = allowed_errors(len(order), size, self.budget, progress.assurance)
        progress.check = FrozenCheck(order=order.tolist(), answers=answers, sample=sample.tolist(), allowed=allowed)
        if size:
            self._begin("check", order[sample], reviews)
        else:
            self._save()
        return order[:0]

    def _begin(self, step: Literal["learn", "check", "finish"], rows: np.ndarray, reviews: float | None) -> np.ndarray:
        rows, done = np.sort(rows), int(self.reviewed.sum())
        forecast = None if reviews is None else done + round(reviews)
        self.progress.rounds.append(Round(step=step, rows=rows.tolist(), reviewed=done, forecast=forecast))
        self._save()
        return rows

    def _save(self) -> None:
        if self.folder:
            self.progress.save(self.folder)


@contextmanager
def begun(source: Source, max_error: float, assurance: float | None, folder: Path | None) -> Iterator[Labelling]:
    """A new labelling, or the one in `folder`, which is locked meanwhile. It keeps its assurance if none is given."""
    new = Progress(
        rows=len(source.rows),
        fingerprint=source.fingerprint,
        max_error=max_error,
        assurance=assurance or source.options.confidence,
        seed=source.options.seed,
    )
    with locked(folder) if folder else nullcontext():
        progress = new.resumed(folder, source.name, assurance is None) if folder else new
        if progress is new:
            for message in (*source.notes, *source.copied_labels()):
                note(message)
        yield Labelling(source, progress, folder)


def check_rates(max_error: float, assurance: float | None) -> None:
    check_share(max_error, "The error rate", "0.05 for 5%")
    if assurance is not None:
        check_share(assurance, "The assurance", "0.95 for 95%")


def _new_classes(known: list[str], typed: dict[int, str], labels: list[str], lines: list[int]) -> Iterator[str]:
    counts, keys = Counter(labels), {label_key(name) for name in (*known, UNSURE)}
    new: dict[str, list[int]] = {}
    for row in typed:
        if label_key(labels[row]) not in keys:
            new.setdefault(labels[row], []).append(lines[row])
    if new:
        yield f"New classes: {truncate_list((f'{name[:60]!r}' for name in new), 10)}."
    for name, where in new.items():
        others = {label_key(one): one for one in (*known, *new) if one not in new or counts[one] > counts[name]}
        alike = (one for one in others if abs(len(one) - len(name)) <= 2 and _digits(one) == _digits(name))
        for close in get_close_matches(label_key(name)[:100], list(alike), 1, 0.75):
            yield (
                f"Warning: {name[:60]!r} (line {truncate_list(map(str, where))}) looks like a typo for "
                f"{others[close][:60]!r}. It counts as a class of its own until it is corrected."
            )


def _digits(name: str) -> list[str]:
    """`level 1` is no typo for `level 2`."""
    return re.findall(r"\d+", name)
