"""From an experiment and its data to a fitted pipeline. Nothing is fitted on the test split."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.external import External
from secondguess.classifiers.fused import Fused, Parts, class_scores
from secondguess.classifiers.outputs import Columns, Outputs, class_numbers
from secondguess.classifiers.weighting import fit_weights, worth_fusing
from secondguess.confidence.calibrators.base import Inputs, Targets
from secondguess.confidence.calibrators.fallback import fit_calibrator
from secondguess.confidence.certification import evidence_from, plan_from
from secondguess.confidence.guarantee import Guarantee
from secondguess.confidence.held_out import Scored
from secondguess.confidence.label_sets import LabelSets
from secondguess.confidence.novelty import KnownWords, Novelty
from secondguess.confidence.pipeline import Assessment, Pipeline
from secondguess.data.copies import duplicate_key
from secondguess.data.dataset import Dataset
from secondguess.data.splits import Key, positions
from secondguess.errors import SecondguessError
from secondguess.evaluation.judges import SameLabel, SameWords
from secondguess.experiment.config import Experiment
from secondguess.experiment.training import TrainedParts, train
from secondguess.rewriting.judges import SameMeaning
from secondguess.seeds import generator
from secondguess.store.cache import Cache


@dataclass(frozen=True)
class Fitted:
    """A pipeline, and what its fitting leaves for the evaluation."""

    pipeline: Pipeline
    parts: TrainedParts
    judge: SameLabel
    alone: dict[str, Fused]  # each part of a fusion on its own
    inputs: Inputs  # of the calibration rows
    targets: Targets
    dev_accuracy: float
    notes: list[str]
    certified_on: Scored | None = None

    def assess(self, rows: pd.DataFrame, split: str) -> Assessment:
        outputs = self.pipeline.classifier.combine(self.parts.classify(rows, split))
        return self.pipeline.assess_outputs(rows["text"].tolist(), outputs)

    def judged(self, rows: pd.DataFrame, found: Assessment) -> Scored:
        texts, labels = rows["text"].tolist(), rows["label"].tolist()
        return found.scored(texts, labels, self.judge.correct(found.outputs.answers, labels))


def fit(experiment: Experiment, dataset: Dataset, cache: Cache) -> Fitted:
    classifying = experiment.model.task == "classification"
    labels = sorted({*dataset.train["label"], *dataset.extra["label"]}) if classifying else []
    judge = SameLabel() if classifying else _rewrite_judge(experiment, dataset, cache)

    # Split: to cross-fit, each fold of the training rows is left out in turn.
    folds = cross_fitting_folds(dataset.train, experiment.calibration.folds, classifying, dataset.key)
    splits = {"": dataset.train} | {f"fold {k} ": dataset.train[~fold] for k, fold in enumerate(folds)}
    splits = {name: pd.concat([rows, dataset.extra]) for name, rows in splits.items()}
    held_out = [dataset.dev, *(dataset.train[fold] for fold in folds)]

    # Train, and classify the rows that each model was not trained on.
    models = train(experiment, labels, splits, dataset.dev, cache)
    parts = next(models)
    classified = [parts.classify(dataset.dev, "dev")] if len(dataset.dev) else []
    classified += [model.classify(rows, "out-of-fold") for model, rows in zip(models, held_out[1:], strict=True)]
    rows = pd.concat(held_out)
    texts, classes = rows["text"].tolist(), class_numbers(labels, rows["label"].tolist())
    dev = np.arange(len(dataset.dev) or len(rows))  # Where there is no dev split, the folds stand in.

    # Fuse.
    classifier, alone, notes = _fused(experiment, parts, _joined(classified, dev), classes[dev])
    outputs = classifier.combine(_joined(classified))
    if isinstance(main := classifier.main, External):
        notes += [f"Reading the model's {name} as {scale}." for name, scale in main.scales.items()]

    # Calibrate.
    features = list(experiment.features.values())
    correct = judge.correct(outputs.answers, rows["label"].tolist()).astype(float)
    chosen, limit = np.arange(len(rows)), experiment.calibration.rows
    chosen = generator(experiment.seed).permutation(len(rows))[:limit] if limit else chosen
    inputs, targets = Inputs.of(texts, outputs, features).take(chosen), Targets(correct, classes).take(chosen)
    calibrator, further = fit_calibrator(experiment.calibrator, inputs, targets)
    signals = {name: values[dev] for name, values in _novelty_signals(experiment, outputs).items()}
    novelty, words = Novelty.fit(signals) if signals else None, KnownWords.fit(splits[""]["text"])
    pipeline = Pipeline(classifier, features, calibrator, novelty, words, experiment.mc, experiment.seed)
    fitted = Fitted(pipeline, parts, judge, alone, inputs, targets, float(correct[dev].mean()), notes + further)

    # Certify.
    if not dataset.certifies:
        return fitted
    plan = plan_from(dataset, fitted.judged(rows, pipeline.assess_outputs(texts, outputs)).take(dev))
    evidence = evidence_from(dataset, lambda some: fitted.judged(some, fitted.assess(some, "held-out")))
    guarantee = Guarantee.fit(plan, evidence, experiment.guarantee.confidence)
    pipeline = replace(pipeline, guarantee=guarantee, label_sets=LabelSets.fit(evidence) if labels else None)
    return replace(fitted, pipeline=pipeline, certified_on=evidence.held_out)


def cross_fitting_folds(rows: pd.DataFrame, count: int, stratify: bool, key: Key = duplicate_key) -> list[np.ndarray]:
    """A mask for each fold. Each class's first row is in none, so that every fold's model knows every class."""
    if not count:
        return []
    position = positions(rows, stratify, key)
    fold = np.where(position > 0, (position * count).astype(int), -1)
    # A class whose only texts also have other labels has no first row of its own.
    for k in range(count if stratify else 0):
        lost = ~rows["label"].isin(rows["label"][fold != k]).to_numpy()
        fold[np.isin(position, position[lost])] = -1
    if not (filled := sorted(set(fold) - {-1})):
        raise SecondguessError("There is nothing to cross-fit: no class has a second text. Give more rows.")
    return [fold == k for k in filled]


def _fused(
    experiment: Experiment, parts: TrainedParts, dev: Parts, classes: np.ndarray
) -> tuple[Fused, dict[str, Fused], list[str]]:
    """The fusion, each of its parts alone, and any note."""
    main, opinions = parts.main.classifier, {name: one.classifier for name, one in parts.opinions.items()}
    weights, notes = _weights(dev, classes), []
    if not (weights and opinions):
        return Fused(main, weights=weights), {}, []
    own = fit_weights(class_scores({name: dev[name] for name in opinions}), classes)
    may_fall_back = experiment.fusion and experiment.fusion_fallback and isinstance(main, Ensemble)
    if may_fall_back and not worth_fusing(class_scores(dev), classes, weights, own):
        weights = dict.fromkeys(weights, 0.0) | own
        notes.append(f"On the {len(classes):,} dev rows the networks add nothing clear, so the second opinion decides.")
    answering = {name: dev[name] for name in (opinions if isinstance(main, External) else dev)}
    alone = {name: Fused(main, weights=_weights({name: part}, classes)) for name, part in answering.items()}
    main_weights = alone[main.role].weights if main.role in alone else None
    return Fused(main, opinions, weights, experiment.fusion, own, main_weights), alone, notes


def _rewrite_judge(experiment: Experiment, dataset: Dataset, cache: Cache) -> SameWords:
    return (
        SameMeaning(dataset, experiment.trainer, experiment.executor, cache)
        if "slots" in dataset.train
        else SameWords()
    )


def _joined(classified: list[Parts], rows: np.ndarray | slice = slice(None)) -> Parts:
    return {name: Outputs.join([parts[name] for parts in classified], rows) for name in classified[0]}


def _weights(parts: Parts, classes: np.ndarray) -> dict[str, float] | None:
    """A classifier on its own needs weights only to turn its scores into probabilities."""
    first = next(iter(parts.values()))
    needed = len(parts) > 1 or (first.labels and first.log_probabilities is None)
    return fit_weights(class_scores(parts), classes) if needed else None


def _novelty_signals(experiment: Experiment, outputs: Outputs) -> Columns:
    """Those that the config names, or else every signal of typicality."""
    offered = outputs.signals | outputs.typicality
    if missing := [name for name in experiment.novelty.signals or () if name not in offered]:
        raise SecondguessError(f"novelty.signals: there is no {', '.join(missing)}, only {', '.join(offered)}.")
    return {name: offered[name] for name in experiment.novelty.signals or outputs.typicality}
