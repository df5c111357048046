"""From an experiment and its data to a fitted pipeline. Nothing is fitted on the test split."""

from dataclasses import dataclass, replace

import numpy as np

from secondguess.classifiers.outputs import Columns, Outputs
from secondguess.confidence.calibrators.base import Inputs, Targets
from secondguess.confidence.novelty import KnownWords, Novelty
from secondguess.confidence.pipeline import Pipeline, Results
from secondguess.confidence.scored import Scored
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.splits import cross_fitting_folds
from secondguess.errors import SecondguessError
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.experiment.calibration import Unseen, calibrate
from secondguess.experiment.certify import certify
from secondguess.experiment.config import Experiment
from secondguess.experiment.standard_scores import StandardScores
from secondguess.experiment.training import Trained, TrainedParts, retrain, train
from secondguess.rewriting.judges import SameMeaning
from secondguess.store.cache import Cache


@dataclass(frozen=True)
class Fitted:
    """A pipeline, and what its fitting leaves for the evaluation."""

    pipeline: Pipeline
    parts: TrainedParts
    judge: SameLabel
    standard: StandardScores
    inputs: Inputs  # of the calibration rows
    targets: Targets
    dev_accuracy: float
    notes: list[str]
    certified_on: Scored | None = None

    @property
    def main(self) -> Trained:
        return self.parts.main

    def score(self, rows: Rows, split: str) -> Results:
        """`Pipeline.score`, through the cache."""
        return self.pipeline.score_outputs(
            rows.texts, self.pipeline.classifier.combine(self.parts.classify(rows, split))
        )

    def judged(self, rows: Rows, found: Results) -> Scored:
        return found.scored(rows, self.judge.correct(found.outputs.answers, rows.labels))

    def held_out(self, rows: Rows) -> Scored:
        return self.judged(rows, self.score(rows, "held-out"))


def fit(experiment: Experiment, dataset: Dataset, cache: Cache) -> Fitted:
    classifying, trained_on = experiment.model.task == "classification", Rows.join([dataset.train, dataset.extra])
    labels = sorted(set(trained_on.labels)) if classifying else []
    judge = SameLabel() if classifying else _rewrite_judge(experiment, dataset, cache)

    # Train, and classify the rows that each model was not trained on: dev, and each fold if there are any.
    folds = cross_fitting_folds(dataset.train, experiment.calibration.folds, classifying, dataset.key)
    models, left_out = train(experiment, labels, dataset, folds, cache), [dataset.train.take(fold) for fold in folds]
    parts = next(models)
    classified = [parts.classify(dataset.dev, "dev")] if len(dataset.dev) else []
    classified += [model.classify(rows, "out-of-fold") for model, rows in zip(models, left_out, strict=True)]
    rows = Rows.join([dataset.dev, *left_out])
    by_part = {name: Outputs.join([one[name] for one in classified]) for name in parts.parts}
    unseen = Unseen(rows, by_part, dev := np.arange(len(rows)) < (len(dataset.dev) or len(rows)))

    # Fuse and calibrate.
    found = calibrate(experiment, parts, unseen, judge)
    classifier, calibrator, outputs, correct, inputs, targets, notes = found
    scales = classifier.summary().get("audit", {}).get("given", {})
    notes = [f"Reading the model's {name} as {scale}." for name, scale in scales.items()] + notes
    signals = {name: values[dev] for name, values in _novelty_signals(experiment, outputs).items()}
    novelty, words = Novelty.fit(signals) if signals else None, KnownWords.fit(trained_on.texts)
    features, standard = list(experiment.features.values()), StandardScores(parts.main, dataset.train, unseen, found)
    pipeline = calibrated = Pipeline(classifier, features, calibrator, novelty, words, experiment.mc, experiment.seed)

    # Train again with dev. All that was fitted on dev stays, as do the metrics on dev.
    if experiment.refit:
        parts, seen = retrain(experiment, labels, dataset, cache), dataset.with_dev_in_train().train
        standard = replace(standard, main=parts.main, train=seen, before_refit=standard)
        classifier, words = classifier.with_parts(parts.classifiers), KnownWords.fit(seen.texts)
        pipeline = replace(pipeline, classifier=classifier, words=words)
    fitted = Fitted(pipeline, parts, judge, standard, inputs, targets, float(correct[dev].mean()), notes)

    # Certify.
    if not dataset.certifies:
        return fitted
    on_dev = calibrated.score_outputs(rows.texts, outputs).scored(rows, correct).take(dev)
    assurance = experiment.guarantee.confidence
    pipeline, held_out = certify(pipeline, dataset, on_dev, fitted.held_out, assurance, experiment.refit)
    assert pipeline.guarantee
    return replace(fitted, pipeline=pipeline, certified_on=held_out, notes=notes + pipeline.guarantee.warnings)


def _rewrite_judge(experiment: Experiment, dataset: Dataset, cache: Cache) -> SameWords:
    if "slots" not in dataset.train.columns:
        return SameWords()
    return SameMeaning(dataset, experiment.trainer, experiment.executor, cache)


def _novelty_signals(experiment: Experiment, outputs: Outputs) -> Columns:
    """Those that the config names, or else every in-distribution score."""
    offered = outputs.signals | outputs.typicality
    if missing := [name for name in experiment.novelty.signals or () if name not in offered]:
        raise SecondguessError(f"novelty.signals: there is no {', '.join(missing)}, only {', '.join(offered)}.")
    return {name: offered[name] for name in experiment.novelty.signals or outputs.typicality}
