"""The loop: learn, check, finish. It says which rows to review next, and takes their labels from anywhere."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from secondguess.console import note
from secondguess.files.labels import label_key, usual_spellings
from secondguess.files.table import truncate_list
from secondguess.labelling.finite_population import allowed_errors, best_check, cut, error_budget
from secondguess.labelling.planning import LEARNING_ROUNDS, Guesser, first_batch, next_batch, sample_size
from secondguess.labelling.progress import FrozenCheck, Progress, Round, Step, locked
from secondguess.labelling.source import UNSURE, Source
from secondguess.messages import Message
from secondguess.seeds import generator
from secondguess.serving.promises import check_share

# Random streams. The check's is used for nothing else.
LEARNING = 0
CHECKING = 1


class Labelling:
    """Call `pending`, have those rows reviewed, `record` their labels, and repeat until nothing is pending."""

    def __init__(self, source: Source, progress: Progress, folder: Path | None) -> None:
        self.source = source
        self.progress = progress
        self.folder = folder
        self.budget = error_budget(progress.max_error, len(source.rows))  # rows that may stay wrong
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

    @property
    def check(self) -> FrozenCheck:
        assert self.progress.check, "The check has not been drawn yet."
        return self.progress.check

    def record(self, typed: dict[int, str]) -> None:
        """Keep these rows' labels, which may correct earlier ones, and point out the new classes among them."""
        known = self.source.classes(self.labels)
        self.progress.typed |= typed
        self._save()
        for message in _new_classes(known, typed, self.labels, self.source.lines):
            note(message)

    def pending(self) -> np.ndarray:
        """The rows to review now, in the file's order. There are none when the file is finished."""
        if not self.progress.check and not self._is_learning():
            self._plan()
        if not self.progress.check:
            return self._still_open(self.progress.rounds[-1].rows)
        sample = self._still_open([self.check.order[place] for place in self.check.sample])
        if len(sample):
            return sample
        rest = self._still_open(self.check.order[self.cut() :])
        if len(rest) and not self._is_finishing():
            self._begin("finish", rest, len(rest))
        return rest

    def forecast(self, pending: int) -> int | None:
        """The rows that will have been reviewed in all, if a model has forecast that."""
        least = int(self.reviewed.sum()) + pending
        if not pending or self._is_finishing():
            return least
        forecast = self.progress.rounds[-1].forecast
        return max(forecast, least) if forecast else None

    def errors(self) -> np.ndarray:
        """The places, in the frozen order, of the sampled rows whose answer was wrong."""
        labels = self.labels
        wrong = []
        for place in self.check.sample:
            label = labels[self.check.order[place]]
            if label == UNSURE or label_key(label) != label_key(self.check.answers[place]):
                wrong.append(place)
        return np.array(wrong, int)

    def cut(self) -> int:
        """How many rows of the frozen order need no review."""
        return cut(len(self.check.order), self.errors(), self.check.allowed)

    def _still_open(self, rows: list[int]) -> np.ndarray:
        return np.setdiff1d(np.array(rows, int), np.flatnonzero(self.reviewed))

    def _is_learning(self) -> bool:
        """Whether the latest batch still waits for labels. Half of it is enough to learn from."""
        if not self.progress.rounds:
            return False
        batch = self.progress.rounds[-1].rows
        return self.reviewed[batch].sum() < max(len(batch) // 2, 1)

    def _is_finishing(self) -> bool:
        return any(past.step == "finish" for past in self.progress.rounds)

    def _plan(self) -> None:
        """Begin a round of learning, or else draw the check."""
        source = self.source
        progress = self.progress
        open_rows = np.flatnonzero(~self.reviewed)
        random = generator(progress.seed, LEARNING, len(progress.rounds))
        if not len(open_rows) or not self.budget:  # Nothing can be left to a model.
            self._draw(open_rows, [UNSURE] * len(open_rows), len(open_rows), len(open_rows))
            return
        if not progress.rounds:
            batch = first_batch(source.text_index, open_rows, max(len(open_rows) - self.budget, 0), random)
            if len(batch):
                source.views  # noqa: B018  The slow step, and any failed download, come before anybody types a label.
                self._begin("learn", batch, None)
                return

        came_labelled = [row for row in np.flatnonzero(source.rows.labelled).tolist() if row not in progress.typed]
        guesses = self._guesser.guess(self.labels, [*came_labelled, *progress.typed])
        shuffled = random.permutation(open_rows)  # This breaks ties.
        order = shuffled[np.argsort(guesses.doubt[shuffled], kind="stable")]
        check = best_check(guesses.doubt[order], self.budget, progress.assurance)
        batch = next_batch(source.text_index, order, guesses, check, LEARNING_ROUNDS - len(progress.rounds), random)
        if len(batch):
            self._begin("learn", batch, check.reviews)
        else:
            answers = guesses.answers[order].tolist()
            size = sample_size(check, len(order), len(source.rows), len(set(answers)), progress.max_error)
            self._draw(order, answers, size, max(check.reviews, size))

    def _draw(self, order: np.ndarray, answers: list[str], size: int, reviews: float) -> None:
        """Freeze the open rows' `order` and `answers`, and draw the sample of the check."""
        progress = self.progress
        sample = generator(progress.seed, CHECKING).permutation(len(order))[:size]
        allowed = allowed_errors(len(order), size, self.budget, progress.assurance)
        progress.check = FrozenCheck(order=order.tolist(), answers=answers, sample=sample.tolist(), allowed=allowed)
        if size:
            self._begin("check", order[sample], reviews)
        else:
            self._save()

    def _begin(self, step: Step, rows: np.ndarray, reviews: float | None) -> None:
        """`reviews` is the forecast of those that remain, these `rows` included."""
        done = int(self.reviewed.sum())
        forecast = None if reviews is None else done + round(reviews)
        self.progress.rounds.append(Round(step=step, rows=sorted(rows.tolist()), reviewed=done, forecast=forecast))
        self._save()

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


def _new_classes(known: list[str], typed: dict[int, str], labels: list[str], lines: list[int]) -> Iterator[Message]:
    known_keys = {label_key(name) for name in (*known, UNSURE)}
    new: dict[str, list[int]] = {}  # each with its lines
    for row in typed:
        if label_key(labels[row]) not in known_keys:
            new.setdefault(labels[row], []).append(lines[row])
    if new:
        yield Message(f"New classes: {truncate_list((f'{name[:60]!r}' for name in new), 10)}.")
    counts = Counter(labels)
    for name, its_lines in new.items():
        commoner = [other for other in new if counts[other] > counts[name]]
        if meant := _meant(name, [*known, *commoner]):
            yield Message(
                f"{name[:60]!r} (line {truncate_list(map(str, its_lines))}) looks like a typo for {meant[:60]!r}. "
                "It counts as a class of its own until it is corrected.",
                "warning",
            )


def _meant(name: str, classes: list[str]) -> str | None:
    """The class for which `name` could be a typo."""
    spelling = {label_key(other): other for other in classes}
    alike = [key for key in spelling if abs(len(key) - len(name)) <= 2 and _digits(key) == _digits(name)]
    closest = get_close_matches(label_key(name)[:100], alike, n=1, cutoff=0.75)
    return spelling[closest[0]] if closest else None


def _digits(name: str) -> list[str]:
    """`level 1` is no typo for `level 2`."""
    return re.findall(r"\d+", name)
