"""The settings that cannot work together. Each rule yields a sentence for every problem that it finds."""

import re
from collections.abc import Iterator
from pathlib import Path

from secondguess.classifiers.base import HasDropout, HasGradients
from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.recurrent.words import WordEnsemble
from secondguess.data.logs import Log
from secondguess.evaluation.metrics import MEASURES, objective_parts
from secondguess.experiment.settings import Experiment

_TAKEN = re.compile(  # by a column of predictions.parquet, or by a row of the tables
    "text|label|prediction|correct|confidence|calibrated|baseline|novelty|eligible|line|hash|group|time|answer|"
    "suggestion|consensus|ensemble|first_member|mc_dropout|length_normalised|alone_.*|.*_(prediction|correct)"
)


def problems(experiment: Experiment) -> Iterator[str]:
    for rule in (_task, _audit, _rewriter, _opinions, _features, _signals, _dropout, _vectors, _scores, _others):
        yield from rule(experiment)
    for evaluator in experiment.evaluators:
        yield from evaluator.problems(experiment)


def _task(experiment: Experiment) -> Iterator[str]:
    model, dataset = experiment.model, experiment.dataset
    if model.needs_answers != dataset.has_answers:
        yield "An audit trains no model: use `secondguess audit FILE`, without model= or with model=pretrained."
    if model.task not in dataset.tasks:
        yield f"model: this one is for {model.task}, but dataset={dataset.name} is for {dataset.tasks[0]}."


def _audit(experiment: Experiment) -> Iterator[str]:
    if not experiment.model.fixed_answers:
        return
    yield from _only_for_our_classifiers(experiment)
    if experiment.calibration.folds == 0 and isinstance(experiment.dataset, Log):
        yield "An audit has no dev split, so calibration.folds must be at least 2."
    if experiment.shifts and experiment.model.needs_answers:
        yield "shifts change the texts, and a log has no answers for those. They are for a model that we train."


def _rewriter(experiment: Experiment) -> Iterator[str]:
    if experiment.model.task != "rewriting":
        return
    yield from _only_for_our_classifiers(experiment)
    if experiment.opinions:
        yield "features: second opinions are for classifiers. Use features=paper."
    if experiment.calibrator.needs_classes:
        yield "calibrator: this one needs class scores, which a rewriter lacks. Use gbdt, logistic or isotonic."
    for name, feature in experiment.features.items():
        if feature.needs_classes:
            yield f"features.{name} is for classifiers only."


def _only_for_our_classifiers(experiment: Experiment) -> Iterator[str]:
    dataset = experiment.dataset
    if dataset.out_of_scope or dataset.unseen_classes:
        yield "dataset.out_of_scope and dataset.unseen_classes are for a classifier that we train."
    if dataset.shots or dataset.label_noise:
        yield "dataset.shots and dataset.label_noise are for a classifier that we train."
    if experiment.refit:
        yield "refit=true is for classifiers that we train. Leave it out."


def _opinions(experiment: Experiment) -> Iterator[str]:
    if experiment.fusion and not experiment.opinions:
        yield "fusion=true needs a second opinion. Choose one with opinions=, or set fusion=false."
    for name, opinion in experiment.opinions.items():
        if opinion.offering(Ensemble) or opinion.fixed_answers:
            yield "opinions: networks and audited models cannot be second opinions. Choose them with model=."
        if not re.fullmatch(r"\w{1,50}", name) or name == experiment.model.role:
            yield f"opinions: a name has only letters, digits and _, and is not '{experiment.model.role}'."


def _features(experiment: Experiment) -> Iterator[str]:
    model = experiment.model
    if model.offering(Ensemble):
        members = experiment.ensemble.size
        cause = f"ensemble.size={members}. Raise it"
    elif model.stand_in_members:
        members = model.stand_in_members
        cause = "model.passes gives fewer. Raise it"
    else:
        members = 1
        cause = "this model is none"
    for name, feature in experiment.features.items():
        if members < feature.min_members:
            yield (
                f"features.{name} needs an ensemble of at least {feature.min_members} members, and {cause}. "
                "Or use other features, such as features=agreement."
            )
        if feature.needs_gradients and not model.offering(HasGradients):
            yield f"features.{name} needs gradients, which this model lacks. Use others, such as features=agreement."


def _signals(experiment: Experiment) -> Iterator[str]:
    """A part that does not declare its signals may have any with its prefix."""
    parts = {"": experiment.model} | {f"{name}_": opinion for name, opinion in experiment.opinions.items()}
    offered = [prefix + name for prefix, part in parts.items() for name in part.signal_names or ()]
    if experiment.needs_gradients:
        from secondguess.classifiers import moments

        offered += moments.NAMES
    undeclared = tuple(prefix for prefix, part in parts.items() if part.signal_names is None)
    asked = experiment.novelty.signals or []
    wrong = [name for name in asked if name not in offered and not name.startswith(undeclared)]
    if wrong:
        yield f"novelty.signals: there is no {', '.join(wrong)}, only {', '.join(offered)}."


def _dropout(experiment: Experiment) -> Iterator[str]:
    passes = experiment.mc.passes
    sampled = experiment.model.offering(HasDropout)
    if passes and not sampled:
        yield "mc.passes must be 0: this model has no MC dropout."
    if passes and sampled and not experiment.model.fixed_answers and not sampled.has_dropout():
        yield f"mc.passes={passes} needs dropout, but model.dropout is 0. Raise it, or set mc.passes=0."


def _vectors(experiment: Experiment) -> Iterator[str]:
    vectors = experiment.embeddings.vectors
    if vectors and not experiment.model.offering(WordEnsemble):
        yield "embeddings.vectors is for the recurrent models."
    if vectors is not None and vectors != "word2vec" and not Path(vectors).expanduser().is_file():
        yield f"embeddings.vectors: there is no file {vectors}. Name a vector file, or word2vec to train vectors."


def _scores(experiment: Experiment) -> Iterator[str]:
    for name in experiment.scores:
        if not re.fullmatch(r"\w{1,50}", name) or _TAKEN.fullmatch(name):
            yield f"scores.{name}: a name has only letters, digits and _, and is not one that a run uses. Rename it."
    score, metric = objective_parts(experiment.objective)
    names = ["calibrated", "baseline", *experiment.scores]
    if metric not in ("accuracy", *MEASURES) or score not in names:
        yield (
            f"objective={experiment.objective}: choose among accuracy, {', '.join(MEASURES)}. "
            f"For another score than the confidence, write SCORE.METRIC, with one of {', '.join(names[1:])}."
        )


def _others(experiment: Experiment) -> Iterator[str]:
    if experiment.calibration.folds == 1:
        yield "calibration.folds must be 0, for no cross-fitting, or at least 2."
    if experiment.trainer.accelerator == "cuda" and experiment.executor.on_this_machine:
        import torch

        if not torch.cuda.is_available():
            yield "trainer.accelerator=cuda, but no GPU is visible. Set it to cpu, or check CUDA_VISIBLE_DEVICES."
