"""A finished labelling: every row's label, the class shares, and the page that explains them."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.classifiers.outputs import class_numbers
from secondguess.files.columns import distinct_names, plain
from secondguess.files.labels import label_key, spellings
from secondguess.files.table import literal
from secondguess.labelling.class_shares import Shares, class_shares
from secondguess.labelling.classes import UNSURE
from secondguess.labelling.rounds import Labelling
from secondguess.pages import render
from secondguess.report.table import MISSING, Table

ADDED = ["label", "source"]
LEVEL = 0.95  # of the intervals
STEPS = {"learn": "rows to learn from", "check": "a random sample, to check on", "finish": "the doubtful rest"}


@dataclass(frozen=True)
class Result:
    labelling: Labelling

    @cached_property
    def frozen(self) -> list[str]:
        """[N]: the answer that the check was made on, or the label of a row that was reviewed before it."""
        labelling = self.labelling
        answers = [*map(labelling.source.renamed, labelling.check.answers)]
        spelling = spellings(labelling.classes.spelt(answers)) | spellings(labelling.labels)
        frozen = [*labelling.labels]
        for row, answer in zip(labelling.check.order, answers, strict=True):
            frozen[row] = spelling[label_key(answer)]
        return frozen

    @cached_property
    def max_error(self) -> float:
        """The rate that was asked for, or the bound that a budget reached."""
        return self.labelling.progress.goal.max_error or self.labelling.may_stay_wrong / len(self.labels)

    @cached_property
    def labels(self) -> list[str]:
        return [label or answer for label, answer in zip(self.labelling.labels, self.frozen, strict=True)]

    @cached_property
    def sources(self) -> list[str]:
        return np.where(self.labelling.reviewed, "reviewed", "model").tolist()

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.labels))

    @cached_property
    def shares(self) -> Shares:
        names = [*self.classes, *sorted(set(self.frozen) - set(self.classes))]
        shares = self._estimated(class_numbers(names, self.labels), class_numbers(names, self.frozen), len(names))
        return Shares(*(values[: len(self.classes)] for values in shares))

    @cached_property
    def logged(self) -> list[str] | None:
        """[N]: the answers that came with the file."""
        source = self.labelling.source
        return source.logged(self.classes).answers if source.rows.logged else None

    def _estimated(self, labels: np.ndarray, frozen: np.ndarray, classes: int) -> Shares:
        """All rows past the cut were reviewed, so only the sample up to it stands for the unreviewed rows.

        That includes the error at the cut: each sampled error ends one run of unsampled ones.
        """
        check = self.labelling.check
        reviewed = self.labelling.reviewed
        cut = self.labelling.cut()
        sample = np.array([check.order[place] for place in check.sample if place <= cut], int)
        by_review = np.bincount(labels[reviewed], minlength=classes)
        by_model = np.bincount(labels[~reviewed], minlength=classes)
        return class_shares(by_review, by_model, frozen[sample], labels[sample], LEVEL)

    def own_columns(self) -> dict[int, str]:
        """The file's columns that stay, with their names. Its own `label` is filled in, and any other is renamed."""
        source = self.labelling.source
        header = source.table.header
        kept = [index for index, name in enumerate(header) if index != source.label_column or plain(name) != "label"]
        free = zip(kept, distinct_names((header[index] for index in kept), ADDED), strict=True)
        return {index: name if header[index] in ADDED else header[index] for index, name in free}

    def added_columns(self) -> list[tuple[str, str]]:
        """A label and a source for each row of the whole table. A row outside `dataset.where` keeps what it had."""
        source = self.labelling.source
        pairs = zip(source.rows.labels, self.labels, strict=True)
        labels = [own if label_key(own) == label_key(label) else label for own, label in pairs]
        added = dict(zip(source.lines, zip(labels, self.sources, strict=True), strict=True))
        for record in source.table.records:
            if record.number not in added:
                own = "" if source.label_column is None else literal(record.cells[source.label_column])
                added[record.number] = (own, source.table.sources.get(record.number, ""))
        return [added[record.number] for record in source.table.records]

    def table(self) -> tuple[list[str], list[list[Any]]]:
        own = self.own_columns()
        pairs = zip(self.labelling.source.table.records, self.added_columns(), strict=True)
        return [*own.values(), *ADDED], [[*(record.cells[index] for index in own), *added] for record, added in pairs]

    def findings(self) -> list[str]:
        assurance = self.labelling.progress.goal.assurance
        rows = len(self.labels)
        kept = self.sources.count("model")
        found = [
            f"All {rows:,} rows are labelled: {rows - kept:,} by review, and {kept:,} ({kept / rows:.0%}) by the model."
        ]
        if kept:
            found.append(
                f"With {100 * assurance:g}% assurance, at most {self._percent()}% of this file's labels "
                f"({self.labelling.may_stay_wrong:,} rows) differ from what the reviewer would say."
            )
        if outside := len(self.labelling.source.table.records) - rows:
            found.append(f"Rows outside dataset.where are as they were, and outside the promise: {outside:,}.")
        if unsure := self.labels.count(UNSURE):
            found.append(f"Rows that could not be labelled have the label '{UNSURE}': {unsure:,}.")
        if self.logged is not None:
            logged = np.array(self.logged, object)
            right = (logged == np.array(self.labels, object)).astype(int)
            agreeing = (logged == np.array(self.frozen, object)).astype(int)
            share, low, high = (values[1] for values in self._estimated(right, agreeing, 2))  # as if of two classes
            found.append(f"The logged answers were right on about {share:.1%} of the rows ({low:.1%} to {high:.1%}).")
        return found

    def shares_table(self, most: int | None = None) -> Table:
        reviewed = Counter(label for label, by in zip(self.labels, self.sources, strict=True) if by == "reviewed")
        others = {"reviewed rows alone": reviewed}
        if self.logged:
            others["raw answers"] = Counter(self.logged)
        rows = []
        for name, share, low, high in sorted(zip(self.classes, *self.shares, strict=True), key=lambda row: -row[1]):
            naive = (f"{counts[name] / counts.total():.1%}" for counts in others.values())
            rows.append([name, f"{share:.1%}", f"{low:.1%} to {high:.1%}", *naive])
        notes = [
            "A share counts the reviewed rows as they are, and corrects the model's labels by the random sample. The "
            "columns after the interval are for comparison: most reviewed rows were chosen for doubt."
        ]
        title = "Class shares" if most is None or most >= len(rows) else f"The {most} largest of {len(rows)} classes"
        return Table(title, ["class", "share", f"{LEVEL:.0%} interval", *others], rows[:most], notes)

    def rounds_table(self) -> Table:
        rows = []
        for number, past in enumerate(self.labelling.progress.rounds, 1):
            forecast = f"{past.forecast:,}" if past.forecast else MISSING
            rows.append([str(number), STEPS[past.step], f"{len(past.rows):,}", f"{past.reviewed:,}", forecast])
        return Table("Rounds", ["round", "what was asked", "rows", "reviewed before", "forecast in all"], rows)

    def page(self) -> str:
        labelling = self.labelling
        return render(
            "labelling.html",
            name=Path(labelling.source.name).name,
            findings=self.findings(),
            percent=self._percent(),
            goal=labelling.progress.goal,
            check=labelling.check,
            errors=len(labelling.errors()),
            cut=labelling.cut(),
            tables=[self.shares_table(), self.rounds_table()],
        )

    def _percent(self) -> str:
        """A budget's bound is rounded up."""
        percent = round(100 * self.max_error, 6)
        return f"{math.ceil(10 * percent) / 10 if self.labelling.progress.goal.budget else percent:g}"


def status(labelling: Labelling, pending: int) -> str:
    """Where an unfinished labelling stands."""
    rounds = labelling.progress.rounds
    step = rounds[-1].step
    rows = len(labelling.source.rows)
    done = int(labelling.reviewed.sum())
    start = f"Round {len(rounds)}: {pending:,} to label now ({STEPS[step]}). {done:,} of {rows:,} rows are reviewed"
    forecast = labelling.forecast(pending)
    if forecast is None:
        return f"{start}. The next round forecasts how many remain."
    if step == "finish":
        return f"{start}, and these are the last."
    if labelling.progress.goal.budget:
        return f"{start}, and the budget has {forecast - done:,} more."
    saving = f"{start}, and about {forecast - done:,} remain, which would save {1 - forecast / rows:.0%} of the labels."
    return f"{saving} That tends to improve as the model learns." if step == "learn" else saving
