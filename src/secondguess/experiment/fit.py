"""From an experiment and its data to a fitted pipeline. Nothing is fitted on the test split."""

from dataclasses import dataclass, replace

import numpy as np

from secondguess.classifiers.fused import Fused
from secondguess.classifiers.outputs import Columns, Outputs, class_numbers
from secondguess.classifiers.weighting import fit_fusion
from secondguess.confidence.calibrators.base import Inputs, Targets
from secondguess.confidence.calibrators.fallback import fit_calibrator
from secondguess.confidence.novelty import KnownWords, Novelty
from secondguess.confidence.pipeline import Pipeline, Results
from secondguess.confidence.scored import Scored
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.splits import cross_fitting_folds
from secondguess.errors import SecondguessError
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.experiment.certify import certify
from secondguess.experiment.config import Experiment
from secondguess.experiment.training import Trained, TrainedParts, train
from secondguess.rewriting.judges import SameMeaning
from secondguess.seeds import generator
from secondguess.store.cache import Cache


@dataclass(frozen=True)
class Fitted:
    """A pipeline, and what its fitting leaves for the evaluation."""

    pipeline: Pipeline
    parts: TrainedParts
    judge: SameLabel
    inputs: Inputs  # of the calibration rows
    targets: Targets
    dev_accuracy: float
    notes: list[str]
    certified_on: Scored | None = None

    @property
    def main(self) -> Trained:
        return next(iter(self.parts.parts.values()))

    def score(self, rows: Rows, split: str) -> Results:
        """`Pipeline.score`, through the cache."""
        return self.pipeline.score_outputs(
            rows.texts, self.pipeline.classifier.combine(self.parts.classify(rows, split))
        )

    def judged(self, rows: Rows, found: Results) -> Scored:
        return found.scored(rows, self.judge.correct(found.outputs.answers, rows.labels))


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
    by_part = {name: Outputs.join([one[name] for one in classified]) for name in parts.parts}
    rows = Rows.join([dataset.dev, *left_out])
    classes = class_numbers(labels, rows.labels)
    dev = np.arange(len(dataset.dev) or len(rows))  # Where there is no dev split, the folds stand in.

    # Fuse.
    on_dev = {name: Outputs.join([part], dev) for name, part in by_part.items()}
    may_fall_back = experiment.fusion and experiment.fusion_fallback and bool(parts.parts[experiment.model.role].jobs)
    weights, notes = fit_fusion(on_dev, classes[dev], may_fall_back)
    classifier = Fused.of({name: part.classifier for name, part in parts.parts.items()}, weights, experiment.fusion)
    outputs, scales = classifier.combine(by_part), classifier.summary().get("audit", {}).get("given", {})
    notes += [f"Reading the model's {name} as {scale}." for name, scale in scales.items()]

    # Calibrate.
    features, correct = list(experiment.features.values()), judge.correct(outputs.answers, rows.labels).astype(float)
    chosen, limit = np.arange(len(rows)), experiment.calibration.rows
    chosen = generator(experiment.seed).permutation(len(rows))[:limit] if limit else chosen
    inputs, targets = Inputs.of(rows.texts, outputs, features).take(chosen), Targets(correct, classes).take(chosen)
    calibrator, further = fit_calibrator(experiment.calibrator, inputs, targets)
    signals = {name: values[dev] for name, values in _novelty_signals(experiment, outputs).items()}
    novelty, words = Novelty.fit(signals) if signals else None, KnownWords.fit(trained_on.texts)
    pipeline = Pipeline(classifier, features, calibrator, novelty, words, experiment.mc, experiment.seed)
    fitted = Fitted(pipeline, parts, judge, inputs, targets, float(correct[dev].mean()), notes + further)

    # Certify.
    if not dataset.certifies:
        return fitted
    on_dev_rows = fitted.judged(rows, pipeline.score_outputs(rows.texts, outputs)).take(dev)
    pipeline, certified_on = certify(
        pipeline,
        dataset,
        on_dev_rows,
        lambda some: fitted.judged(some, fitted.score(some, "held-out")),
        experiment.guarantee.confidence,
    )
    assert pipeline.guarantee
    return replace(
        fitted, pipeline=pipeline, certified_on=certified_on, notes=fitted.notes + pipeline.guarantee.warnings
    )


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
