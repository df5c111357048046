"""Which of a dataset's rows certify, and whether they can stand for new ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from secondguess.classifiers.outputs import class_numbers
from secondguess.confidence.scored import Role, Scored
from secondguess.data.copies import copy_counts
from secondguess.data.dataset import Dataset
from secondguess.data.grouping import depends_on
from secondguess.data.rows import Rows
from secondguess.data.splits import Splits
from secondguess.files.options import option
from secondguess.guarantee import assumptions, checks
from secondguess.guarantee.bounds import upper_bound
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.counts import totals
from secondguess.guarantee.duplicates import is_repeated
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut, singletons, usual_labels
from secondguess.messages import Message

UNDO = "If the labels are true and a fair sample all the same, add guarantee.assume_random=true"
MOST_UNLABELLED = 5000  # that are scored, to compare with the labelled rows

Scorer = Callable[[Rows, str], Scored]  # It judges rows as `predict` would. The string names them in a progress line.


@dataclass(frozen=True)
class Certifying:
    """How a run certifies."""

    dataset: Dataset
    score: Scorer
    classes: list[str]
    assurance: float = 0.95
    assume_random: bool = False  # whether the user vouches for the labelled rows, whatever the signs
    refit: bool = False
    audited: bool = False  # whether the answers are another model's, unchanged
    logged: Scored | None = None  # that model's own confidence and errors, on all the labelled rows
    learnt: bool = True  # or else the confidence is the model's own

    def certificate(self, dev: Scored) -> tuple[Certificate, list[Message]]:
        """With no dev split, `dev` is out of fold."""
        dataset = self.dataset
        tries_own = self.audited and dataset.train.times is None
        held_out = gather(dataset.with_dev_in_train() if self.refit else dataset, self.score, self.audited, tries_own)
        if self.classes:
            every = Rows.join([dataset.train, dataset.dev, dataset.certify, dataset.test, dataset.extra])
            held_out = replace(held_out, given=usual_labels(every.hashes, class_numbers(self.classes, every.labels)))
        forecast = Forecast.fit(_forecast_rows(dataset, dev), len(self.classes))
        rows = held_out.rows.with_role(Role.HELD_OUT)
        unseen = Scored.join([dev, rows])  # all the answers from a model that was not trained on them
        withheld = self._reason_to_withhold(unseen, rows)

        notes = []
        if change := self._change(unseen, rows):
            held_out = held_out.since(change.since)
            forecast = forecast.for_harder_rows()
            undo = "guarantee.assume_random=true" if dataset.schema.by_time else "dataset.time=''"
            notes.append(Message(f"{change.description}, so only those certify. If all are alike, add {undo}"))
        own_forecast = None
        if tries_own and (not self.learnt or _own_may_win(dev, len(rows), self.assurance)):
            own_rows = held_out.rows.with_role(Role.HELD_OUT, Role.AUDITED).by_own_confidence()
            own_forecast = replace(Forecast.without_labels(own_rows), margins=forecast.margins)
        else:
            held_out = replace(held_out, rows=held_out.rows.take(held_out.rows.role != Role.AUDITED))
        return Certificate(held_out, forecast, self.assurance, withheld, own_forecast, self.learnt), notes

    def _reason_to_withhold(self, unseen: Scored, held_out: Scored) -> str | None:
        if self.assume_random:
            return None
        reason = assumptions.OUR_RESULTS.get(self.dataset.written_by or "")
        if self.logged:
            reason = reason or assumptions.copied_labels(self.logged, ["baseline"])
        reason = reason or _selective_labels(self.dataset, held_out, self.score) or self._errors_by_id(unseen)
        return reason and f"{reason}. {UNDO}"

    def _errors_by_id(self, unseen: Scored) -> str | None:
        """The errors of a model that we train are known only once the rows have been split."""
        rows = Rows.join([self.dataset.dev, self.dataset.held_out])
        _, ours, theirs = np.intersect1d(rows.hashes, unseen.hashes, return_indices=True)
        for name, ids in rows.ids.items() if rows.groups is None and not self.audited else ():
            if depends_on(ids[ours], unseen.wrong[theirs].astype(int), checks.FALSE_ALARMS / len(rows.ids)):
                return f"the errors depend on '{name}'. Run it again with {option('group', name)}"
        return None

    def _change(self, unseen: Scored, held_out: Scored) -> assumptions.Change | None:
        train = self.dataset.train
        if self.assume_random or not train.time_column:
            return None
        change = assumptions.change(unseen, train.time_column)
        if train.times is None:
            return change
        # Once the file has shown a change, it takes less to place that in the held-out period.
        within = assumptions.change(held_out, train.time_column, 0.1 if change else checks.FALSE_ALARMS)
        if change and change.since > np.nanmin(held_out.times, initial=np.inf):
            return max(change, within or change)
        return within


def _own_may_win(dev: Scored, held_out: int, assurance: float) -> bool:
    """Whether, by the training rows, the model's own confidence on all rows proves a lower rate than ours does."""

    def lowest_bound(rows: Scored, size: int, assurance: float) -> float:
        thresholds = np.quantile(rows.confidence, np.linspace(0, 0.95, 20), method="lower")
        errors, accepted = totals(thresholds, rows.confidence, rows.wrong, np.ones(len(rows))) * size / len(rows)
        return float(upper_bound(errors, accepted, assurance).min())

    own = lowest_bound(dev.by_own_confidence(), len(dev) + held_out, 1 - (1 - assurance) / 2)
    return own < lowest_bound(dev, held_out, assurance)


def gather(splits: Splits, score: Scorer, audited: bool = False, every_row: bool = False) -> HeldOut:
    """Score the rows that were set aside, and the fitted copies of the texts that repeat often; or else `every_row`."""
    parts = {"held-out": splits.certify, "test": splits.test} if splits.test_certifies else {"held-out": splits.certify}
    aside = Scored.join([score(rows, name) for name, rows in parts.items() if len(rows)])
    new = splits.stands_for_new(splits.held_out)
    fitted = Rows.join([splits.train, splits.dev])
    hashes = np.append(fitted.hashes, aside.hashes)
    repeats = (every_row | is_repeated(copy_counts(hashes), len(hashes))) & np.append(np.ones(len(fitted), bool), ~new)
    in_fitted, in_aside = np.split(repeats, [len(fitted)])
    copies = [score(fitted.take(in_fitted), "training")] if in_fitted.any() else []
    if splits.train.groups is None and splits.train.times is None:
        trained = np.isin(hashes, splits.train.hashes)
    else:  # Another group's copy, or a later one, is a test of its own.
        trained = np.arange(len(hashes)) < len(splits.train)
    return HeldOut.gather(
        sample=aside.take(new),
        repeats=Scored.join([*copies, aside.take(in_aside)]).assign(role=Role.AUDITED if every_row else None),
        file_rows=len(hashes),
        fitted=splits.fitted,
        unseen=(audited | ~trained)[repeats],
        lone_texts=splits.lone_texts("certify", "test"),
    )


def _forecast_rows(splits: Splits, dev: Scored) -> Scored:
    """Dev without the texts that were also trained on, and with its singletons."""
    if len(splits.dev):
        dev = dev.take(~np.isin(dev.hashes, splits.train.hashes))
    dev = Scored.join([dev, singletons(splits.lone_texts("dev"), dev)])
    return dev.take(copy_counts(dev.hashes) <= max(10, 0.05 * len(dev)))  # One text would decide the forecast.


def _selective_labels(dataset: Dataset, held_out: Scored, score: Scorer) -> str | None:
    """An unlabelled sample as large as the labelled rows is as likely to miss a rare text, so the two compare."""
    unlabelled = dataset.unlabelled
    labelled = len(dataset.train) + len(dataset.dev) + len(dataset.held_out)
    share = len(unlabelled) / (len(unlabelled) + labelled)
    if unlabelled.times is not None and dataset.held_out.times is not None:
        unlabelled = unlabelled.take(unlabelled.times >= np.sort(dataset.held_out.times)[0])
    unlabelled = unlabelled.take(unlabelled.sample(min(labelled, MOST_UNLABELLED)))
    seen = np.isin(unlabelled.hashes, dataset.fitted) | np.isin(unlabelled.clusters, dataset.fitted)
    if seen.all():
        return None
    held_out = held_out.take(~np.isin(held_out.hashes, dataset.fitted))
    return assumptions.selective_labels(held_out, score(unlabelled.take(~seen), "unlabelled"), share)
