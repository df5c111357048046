"""A finished labelling: every row's label, the class shares, and the page that explains them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from secondguess.classifiers.outputs import class_numbers
from secondguess.files.columns import distinct_names, plain
from secondguess.files.labels import label_key, spellings
from secondguess.files.writing import write_file
from secondguess.labelling.class_shares import Shares, class_shares
from secondguess.labelling.progress import PAGE
from secondguess.labelling.rounds import Labelling
from secondguess.labelling.source import UNSURE
from secondguess.pages import render
from secondguess.report.table import MISSING, Table
from secondguess.store.files import write_text

ADDED = ["label", "source"]
LEVEL = 0.95  # of the intervals
STEPS = {"learn": "rows to learn from", "check": "a random sample, to check on", "finish": "the doubtful rest"}


@dataclass(frozen=True)
class Result:
    labelling: Labelling

    @cached_property
    def frozen(self) -> list[str]:
        """[N]: the answer that the check was made on, or the label of a row that was reviewed before it."""
        check = self.labelling.check
        frozen = self.labelling.labels
        spelling = spellings(set(frozen))
        for row, answer in zip(check.order, check.answers, strict=True):
            frozen[row] = spelling.get(label_key(answer), answer)
        return frozen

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
        kept = [
            index for index, name in enumerate(source.header) if index != source.label_column or plain(name) != "label"
        ]
        return dict(zip(kept, distinct_names((source.header[index] for index in kept), ADDED), strict=True))

    def findings(self) -> list[str]:
        progress = self.labelling.progress
        rows = len(self.labels)
        kept = self.sources.count("model")
        found = [
            f"All {rows:,} rows are labelled: {rows - kept:,} by review, and {kept:,} ({kept / rows:.0%}) by the model."
        ]
        if kept:
            found.append(
                f"With {100 * progress.assurance:g}% assurance, at most {100 * progress.max_error:g}% of this file's "
                f"labels ({self.labelling.budget:,} rows) differ from what the reviewer would say."
            )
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

    def write(self, path: Path) -> None:
        """The file and the page, unless they are there: somebody may have edited that file since."""
        labelling = self.labelling
        page = path.with_name(PAGE)
        if not page.exists():
            content = render(
                "labelling.html",
                name=Path(labelling.source.name).name,
                findings=self.findings(),
                progress=labelling.progress,
                errors=len(labelling.errors()),
                cut=labelling.cut(),
                tables=[self.shares_table(), self.rounds_table()],
            )
            write_text(page, content)
        if not path.exists():
            own = self.own_columns()
            rows = zip(labelling.source.cells, self.labels, self.sources, strict=True)
            finished = [[*(cells[index] for index in own), *added] for cells, *added in rows]
            write_file(path, [*own.values(), *ADDED], [finished])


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
    saving = f"{start}, and about {forecast - done:,} remain, which would save {1 - forecast / rows:.0%} of the labels."
    return f"{saving} That tends to improve as the model learns." if step == "learn" else saving
