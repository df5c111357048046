"""Certifying a fitted pipeline on its dataset, after a look at whether the labelled rows can stand for new ones."""

from collections.abc import Callable

import numpy as np

from secondguess.confidence import assumptions
from secondguess.confidence.certification import CertificationSet, forecast_rows
from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Scored
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.guarantee.search import ThresholdGrid

MOST_UNLABELLED = 5000  # that are scored, to compare with the labelled rows

Score = Callable[[Rows], Scored]


def certify(
    pipeline: Pipeline, dataset: Dataset, dev: Scored, score: Score, assurance: float, refit: bool = False
) -> tuple[Pipeline, Scored]:
    """The pipeline with its promises, and the rows behind them. With no dev split, `dev` is out of fold."""
    fixed = pipeline.classifier.fixed_answers
    rows = CertificationSet.of(dataset.with_dev_in_train() if refit else dataset, score, fixed)
    forecast = forecast_rows(dataset, dev)
    grid, overall = ThresholdGrid.fit(forecast.views()), None
    if fixed and not pipeline.calibrator.learns and dataset.train.times is None:
        # Neither the answers nor their confidences were fitted, so every row certifies, and only scores fix the grid.
        every = score(Rows.join([dataset.train, dataset.held_out]))
        overall = CertificationSet.gather(every, Scored.join([]), len(every))
        grid = ThresholdGrid.from_scores(overall.held_out.views())
    refusal = _selective_labels(dataset, rows.held_out, score)
    warnings = _warnings(dataset, Scored.join([dev, rows.held_out]), rows.held_out, fixed)
    certified = pipeline.certified(grid, rows, assurance, forecast, overall, refusal, warnings)
    return certified, rows.held_out


def _selective_labels(dataset: Dataset, held_out: Scored, score: Score) -> str | None:
    """An unlabelled sample as large as the labelled rows is as likely to miss a rare text, so the two compare."""
    unlabelled, labelled = dataset.unlabelled, len(dataset.train) + len(dataset.dev) + len(dataset.held_out)
    share = len(unlabelled) / (len(unlabelled) + labelled)
    if unlabelled.times is not None and dataset.held_out.times is not None:
        unlabelled = unlabelled.take(unlabelled.times >= np.sort(dataset.held_out.times)[0])
    unlabelled = unlabelled.take(unlabelled.sample(min(labelled, MOST_UNLABELLED)))
    unlabelled = unlabelled.take(
        ~np.isin(unlabelled.hashes, dataset.fitted) & ~np.isin(unlabelled.clusters, dataset.fitted)
    )
    held_out = held_out.take(~np.isin(held_out.hashes, dataset.fitted))
    return assumptions.selective_labels(held_out, score(unlabelled), share) if len(unlabelled) else None


def _warnings(dataset: Dataset, unseen: Scored, held_out: Scored, fixed_answers: bool) -> list[str]:
    """`unseen` are all the rows with an answer from a model that was not trained on them."""
    train, found = dataset.train, []
    if "line" not in train.columns:  # A public dataset has no options to propose.
        return []
    if fixed_answers:
        found += assumptions.copied_labels(unseen, ["baseline"])
    changed = assumptions.worse_lately(unseen, train.time_column)
    if train.times is not None:  # Once the file has shown a change, it takes less to place that in the held-out period.
        level = 0.1 if changed else assumptions.FALSE_ALARMS
        changed = assumptions.worse_lately(held_out, train.time_column, assumptions.WITHIN_PERIOD, level)
    found += changed
    if train.groups is None:
        found += assumptions.near_copies(
            [text for rows in (dataset.held_out, dataset.dev, train) for text in rows.texts]
        )
    return found
