"""Which of a dataset's rows certify, and whether they can stand for new ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from secondguess.confidence.scored import Role, Scored
from secondguess.data.copies import copy_counts
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.splits import Splits
from secondguess.guarantee import assumptions, checks
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.duplicates import is_repeated
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut, singletons
from secondguess.messages import Message

MOST_UNLABELLED = 5000  # that are scored, to compare with the labelled rows

Score = Callable[[Rows, str], Scored]  # It judges rows as `predict` would. The string names them in a progress line.


def certify(
    dataset: Dataset,
    dev: Scored,
    score: Score,
    classes: int,
    assurance: float,
    *,
    refit: bool = False,
    audited: bool = False,
    own_confidence: bool = False,
) -> tuple[Certificate, list[Message]]:
    """With no dev split, `dev` is out of fold. With an audited model's `own_confidence`, nothing was fitted."""
    every_row = own_confidence and dataset.train.times is None
    held_out = gather(dataset.with_dev_in_train() if refit else dataset, score, audited, every_row)
    forecast = Forecast.fit(_forecast_rows(dataset, dev), classes)
    if every_row:
        forecast = replace(
            Forecast.without_labels(held_out.rows.with_role(Role.HELD_OUT, Role.AUDITED)), by_class=forecast.by_class
        )
    rows = held_out.rows.with_role(Role.HELD_OUT)
    warnings = _warnings(dataset, Scored.join([dev, rows]), rows, audited)
    withheld = _selective_labels(dataset, rows, score)
    return Certificate(held_out, forecast, assurance, withheld, [str(warning) for warning in warnings]), warnings


def gather(splits: Splits, score: Score, audited: bool = False, every_row: bool = False) -> HeldOut:
    """Score the rows that were set aside, and the fitted copies of the texts that repeat often."""
    parts = {"held-out": splits.certify, "test": splits.test} if splits.test_certifies else {"held-out": splits.certify}
    aside = Scored.join([score(rows, name) for name, rows in parts.items() if len(rows)])
    new = splits.stands_for_new(splits.held_out)
    fitted = Rows.join([splits.train, splits.dev])
    if every_row:
        everything = Scored.join([score(fitted, "training"), aside])
        roles = np.where(np.append(np.zeros(len(fitted), bool), new), Role.HELD_OUT, Role.AUDITED)
        return HeldOut.gather(everything.assign(role=roles), Scored.of([]), len(everything), splits.fitted)

    hashes = np.append(fitted.hashes, aside.hashes)
    repeats = is_repeated(copy_counts(hashes), len(hashes)) & np.append(np.ones(len(fitted), bool), ~new)
    in_fitted, in_aside = np.split(repeats, [len(fitted)])
    copies = [score(fitted.take(in_fitted), "repeated")] if in_fitted.any() else []
    if splits.train.groups is None and splits.train.times is None:
        trained = np.isin(hashes, splits.train.hashes)
    else:  # Another group's copy, or a later one, is a test of its own.
        trained = np.arange(len(hashes)) < len(splits.train)
    return HeldOut.gather(
        sample=aside.take(new),
        repeats=Scored.join([*copies, aside.take(in_aside)]),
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


def _selective_labels(dataset: Dataset, held_out: Scored, score: Score) -> str | None:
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


def _warnings(dataset: Dataset, unseen: Scored, held_out: Scored, audited: bool) -> list[Message]:
    """`unseen` are all the rows with an answer from a model that was not trained on them."""
    train = dataset.train
    if "line" not in train.columns:  # A public dataset has no options to propose.
        return []
    found = assumptions.copied_labels(unseen, ["baseline"]) if audited else []
    changed = assumptions.worse_lately(unseen, train.time_column)
    if train.times is not None:  # Once the file has shown a change, it takes less to place that in the held-out period.
        level = 0.1 if changed else checks.FALSE_ALARMS
        changed = assumptions.worse_lately(held_out, train.time_column, assumptions.WITHIN_PERIOD, level)
    found += changed
    if train.groups is None:
        found += assumptions.near_copies([*dataset.held_out.texts, *dataset.dev.texts, *train.texts])
    return found
