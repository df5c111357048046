"""From an experiment and its data to a fitted pipeline and its certificate. Nothing is fitted on the test split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from secondguess.classifiers.outputs import Outputs
from secondguess.confidence.calibrators.base import Inputs, Targets
from secondguess.confidence.novelty import KnownWords, Novelty
from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Scored
from secondguess.console import progress, step
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.splits import cross_fitting_folds
from secondguess.errors import SecondguessError
from secondguess.evaluation.callbacks import Evaluation, Evaluator, Measuring
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.experiment.calibration import Unseen, calibrate
from secondguess.experiment.config import Experiment, for_data
from secondguess.experiment.standard_scores import StandardScores
from secondguess.experiment.training import Trained, TrainedParts, refit_rows, retrain, train
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.certifying import Certifying
from secondguess.messages import Message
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
    notes: list[Message]
    certificate: Certificate | None = None

    @property
    def main(self) -> Trained:
        return self.parts.main

    def evaluate(self, evaluation: Evaluation, evaluators: Sequence[Evaluator]) -> dict[str, Any]:
        """Networks are measured in Lightning's loop. Other runs get the same results without its seconds of imports.

        A study stays outside the loop, where it would ignore SIGTERM for minutes.
        """
        looped = [evaluator for evaluator in evaluators if isinstance(evaluator, Measuring) and self.main.jobs]
        if looped:
            from secondguess.evaluation.loop import run_in_lightning

            run_in_lightning(evaluation, looped)
        for evaluator in evaluators:
            if evaluator not in looped:
                evaluator.evaluate(evaluation)
        return evaluation.results

    def classify(self, rows: Rows, split: str) -> Outputs:
        """`Pipeline.classify`, through the cache."""
        return self.pipeline.classifier.combine(self.parts.classify(rows, split))

    def score(self, rows: Rows, outputs: Outputs) -> Scored:
        """`Pipeline.score`, with the answers judged."""
        return self.pipeline.score(rows, outputs, self.judge.correct(outputs.answers, rows.labels), ranked=True)


def fit(experiment: Experiment, dataset: Dataset, cache: Cache) -> Fitted:
    """Train, fuse, calibrate, refit, certify."""
    classifying = experiment.model.task == "classification"
    trained_on = Rows.join([dataset.train, dataset.extra])
    experiment = for_data(experiment, dataset)
    labels = experiment.model.labels
    judge = SameLabel() if classifying else _rewrite_judge(experiment, dataset, cache)

    folds = cross_fitting_folds(dataset.train, experiment.calibration.folds, classifying, dataset.key)
    models = train(experiment, labels, dataset, folds, cache)
    parts = next(models)
    unseen = _unseen(dataset, parts, folds, models)

    with progress("Calibrating"):
        calibrated = calibrate(experiment, parts, unseen, judge)
    pipeline = Pipeline(
        classifier=calibrated.classifier,
        features=list(experiment.features.values()),
        calibrator=calibrated.calibrator,
        novelty=_novelty(experiment, calibrated.outputs, unseen.is_dev),
        words=KnownWords.fit(trained_on.texts),
        sampling=experiment.mc,
        seed=experiment.seed,
    )
    scales = pipeline.classifier.summary()["audit"]["given"] if experiment.model.needs_answers else {}
    fitted = Fitted(
        pipeline=pipeline,
        parts=parts,
        judge=judge,
        standard=StandardScores(experiment.scores, parts.main, dataset.train, unseen, calibrated),
        inputs=calibrated.inputs,
        targets=calibrated.targets,
        dev_accuracy=float(calibrated.correct[unseen.is_dev].mean()),
        notes=[Message(f"Reading the model's {name} as {scale}.") for name, scale in scales.items()] + calibrated.notes,
    )
    if experiment.refit:
        fitted = _refitted(fitted, experiment, dataset, cache)
    if not dataset.certifies:
        return fitted

    dev = pipeline.score(unseen.rows, calibrated.outputs, calibrated.correct, ranked=True).take(unseen.is_dev)
    certificate, notes = Certifying(
        dataset,
        score=lambda rows, split: fitted.score(rows, fitted.classify(rows, split)),
        classes=labels,
        assurance=experiment.guarantee.confidence,
        assume_random=experiment.guarantee.assume_random,
        refit=experiment.refit,
        audited=calibrated.outputs.audited,
        logged=_logged(parts.main, dataset, judge),
        learnt=pipeline.calibrator.learns,
    ).certificate(dev)
    return replace(fitted, certificate=certificate, notes=fitted.notes + notes)


def _logged(main: Trained, dataset: Dataset, judge: SameLabel) -> Scored | None:
    if not main.classifier.fixed_answers:
        return None
    rows = Rows.join([dataset.train, dataset.held_out])
    outputs = main.classify(rows, "labelled texts")
    correct = judge.correct(outputs.answers, rows.labels)
    return Scored.of(rows.hashes, groups=rows.groups, baseline=outputs.posterior, correct=correct)


def _unseen(dataset: Dataset, parts: TrainedParts, folds: list[np.ndarray], others: Iterator[TrainedParts]) -> Unseen:
    """Classify the rows that each model was not trained on: dev, and each fold if there are any."""
    left_out = [dataset.train.take(fold) for fold in folds]
    classified = [parts.classify(dataset.dev, "dev")] if len(dataset.dev) else []
    if folds:
        with step(f"Cross-fitting {len(folds)} folds", len(folds)) as update:
            for model, rows in zip(others, left_out, strict=True):
                classified.append(model.classify(rows, "out-of-fold"))
                update(advance=1)
    rows = Rows.join([dataset.dev, *left_out])
    outputs = {name: Outputs.join([split[name] for split in classified]) for name in parts.parts}
    return Unseen(rows, outputs, is_dev=np.arange(len(rows)) < (len(dataset.dev) or len(rows)))


def _refitted(fitted: Fitted, experiment: Experiment, dataset: Dataset, cache: Cache) -> Fitted:
    """Trained again with dev. All that was fitted on dev stays, as do the metrics on dev."""
    parts = retrain(experiment, fitted.pipeline.labels, dataset, cache)
    seen = refit_rows(dataset)
    classifier = fitted.pipeline.classifier.with_parts(parts.classifiers)
    return replace(
        fitted,
        pipeline=replace(fitted.pipeline, classifier=classifier, words=KnownWords.fit(seen.texts)),
        parts=parts,
        standard=replace(fitted.standard, main=parts.main, train=seen, before_refit=fitted.standard),
    )


def _rewrite_judge(experiment: Experiment, dataset: Dataset, cache: Cache) -> SameWords:
    if "slots" not in dataset.train.columns:
        return SameWords()
    from secondguess.rewriting.judges import SameMeaning  # It imports torch.

    return SameMeaning(dataset, experiment.trainer, experiment.executor, cache)


def _novelty(experiment: Experiment, outputs: Outputs, is_dev: np.ndarray) -> Novelty | None:
    """From the signals that the config names, or else from every in-distribution score."""
    offered = outputs.signals | outputs.typicality
    names = experiment.novelty.signals or list(outputs.typicality)
    if missing := [name for name in names if name not in offered]:
        raise SecondguessError(f"novelty.signals: there is no {', '.join(missing)}, only {', '.join(offered)}.")
    return Novelty.fit({name: offered[name][is_dev] for name in names}) if names else None
