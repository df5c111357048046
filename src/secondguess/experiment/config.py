"""A composed config as typed values, checked before anything is trained."""

import importlib
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import torch
from pydantic import Field, ValidationError

from secondguess.classifiers.base import Classifier, HasDropout, HasGradients
from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.external import External
from secondguess.classifiers.recurrent.ensemble import RecurrentEnsemble
from secondguess.classifiers.recurrent.words import WordEnsemble
from secondguess.classifiers.sampling import MAX_PREFIX_WORDS, Sampling
from secondguess.confidence.calibrators.base import Calibrator
from secondguess.confidence.features import Feature
from secondguess.data.dataset import Source
from secondguess.data.logs import Log
from secondguess.data.tokens import Tokenizer
from secondguess.errors import SecondguessError, import_extra
from secondguess.evaluation.callbacks import Evaluator
from secondguess.experiment.tracking import Tracker
from secondguess.papers.settings import Study
from secondguess.store import legacy
from secondguess.store.component import Count, Natural, Settings, Share
from secondguess.training.executors import Executor
from secondguess.training.job import TrainerConfig

S = TypeVar("S", bound=Settings)


class Members(Settings):
    size: Annotated[int, Field(ge=1, le=1000)]


class Embeddings(Settings):
    vectors: str | None


class Calibration(Settings):
    rows: Count | None
    folds: Annotated[int, Field(ge=0, le=100)]


class Certification(Settings):
    confidence: Share


class NoveltySignals(Settings):
    signals: list[str] | None = None


class Experiment(Settings):
    seed: Natural
    dataset: Source
    tokens: Tokenizer
    embeddings: Embeddings
    model: Classifier
    trainer: TrainerConfig
    ensemble: Members
    executor: Executor
    opinions: dict[str, Classifier]
    fusion: bool
    fusion_fallback: bool = False
    features: Annotated[dict[str, Feature], Field(min_length=1)]
    calibrator: Calibrator
    calibration: Calibration
    guarantee: Certification
    novelty: NoveltySignals = NoveltySignals()
    mc: Sampling
    callbacks: dict[str, Evaluator]
    study: Study | None
    logger: Tracker


def build_experiment(config: dict[str, Any]) -> Experiment:
    experiment = _validated(Experiment, _instantiate(config, ""), "")
    if isinstance(experiment.model, External):
        experiment = _for_audit(experiment)
    if problems := [message for broken, message in _rules(experiment) if broken]:
        raise SecondguessError("\n".join(problems))
    if experiment.embeddings.vectors == "word2vec":
        import_extra("gensim", "word2vec")
    experiment.executor.check_trainer(experiment.trainer)
    for part in (experiment.model, *experiment.opinions.values(), *experiment.callbacks.values(), experiment.logger):
        part.check()
    return experiment


def _for_audit(experiment: Experiment) -> Experiment:
    """Any recipe serves an audit, without what needs networks of our own. Their answer is never changed."""
    features = {
        name: one for name, one in experiment.features.items() if one.min_members < 2 and not one.needs_gradients
    }
    signals = [name for name in experiment.novelty.signals or () if name.startswith(tuple(experiment.opinions))]
    sampling, novelty = experiment.mc.model_copy(update={"passes": 0}), NoveltySignals(signals=signals or None)
    return experiment.model_copy(update={"features": features, "fusion": False, "mc": sampling, "novelty": novelty})


def _instantiate(node: Any, prefix: str) -> Any:
    """Like Hydra's `instantiate`, which would expand a `${...}` in a user's path and would call any function."""
    if not isinstance(node, dict):
        return node
    values = {key: _instantiate(value, f"{prefix}{key}.") for key, value in node.items() if key != "_target_"}
    if "_target_" not in node:
        return values
    module, _, name = legacy.target(str(node["_target_"])).rpartition(".")
    try:
        target = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SecondguessError(f"{prefix}_target_: cannot import {node['_target_']} ({error}).") from error
    if not (isinstance(target, type) and issubclass(target, Settings)):
        raise SecondguessError(f"{prefix}_target_: {node['_target_']} is not one of secondguess's kinds of component.")
    return _validated(target, values, prefix)


def _validated(target: type[S], values: dict[str, Any], prefix: str) -> S:
    try:
        return target(**values)
    except ValidationError as error:
        raise SecondguessError("\n".join(_problem(prefix, problem) for problem in error.errors())) from error


def _problem(prefix: str, problem: Any) -> str:
    key = prefix + ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{key} is missing, and a run needs it. Give it a value."
    cause = "there is no such key" if problem["type"] == "extra_forbidden" else problem["msg"]
    return f"{key}={problem['input']!r}: {cause}"


def _rules(e: Experiment) -> list[tuple[bool, str]]:
    """What cannot work together: whether each rule is broken, and what to say then."""
    rewriting, vectors = e.model.task == "rewriting", e.embeddings.vectors
    members = e.ensemble.size if isinstance(e.model, Ensemble) else 1
    auditing, novel = isinstance(e.model, External), e.dataset.out_of_scope or e.dataset.unseen_classes
    rules = [
        (
            auditing != isinstance(e.dataset, Log),
            "An audit trains no model: use `secondguess audit FILE`, without model=.",
        ),
        (auditing and e.calibration.folds == 0, "An audit has no dev split, so calibration.folds must be at least 2."),
        (
            bool(novel) and (auditing or rewriting),
            "dataset.out_of_scope and dataset.unseen_classes are for a classifier that we train.",
        ),
        (
            e.model.task not in e.dataset.tasks,
            f"model: this one is for {e.model.task}, but dataset={e.dataset.name} is for {e.dataset.tasks[0]}.",
        ),
        (e.mc.passes > 0 and not isinstance(e.model, HasDropout), "mc.passes must be 0: this model has no MC dropout."),
        (
            e.mc.passes > 0 and isinstance(e.model, HasDropout) and not e.model.has_dropout(),
            f"mc.passes={e.mc.passes} needs dropout, but model.dropout is 0. Raise it, or set mc.passes=0.",
        ),
        (rewriting and bool(e.opinions), "features: second opinions are for classifiers. Use features=paper."),
        (
            any(isinstance(one, Ensemble | External) for one in e.opinions.values()),
            "opinions: networks and audited models cannot be second opinions. Choose them with model=.",
        ),
        (e.fusion and not e.opinions, "fusion=true needs a second opinion. Use features=lexical or features=encoder."),
        (
            rewriting and e.calibrator.needs_classes,
            "calibrator: this one needs class scores, which a rewriter lacks. Use gbdt, logistic or isotonic.",
        ),
        (rewriting and "routing" in e.callbacks, "callbacks=routing compares classifiers, not rewriters."),
        (e.calibration.folds == 1, "calibration.folds must be 0, for no cross-fitting, or at least 2."),
        (
            e.study is not None and not (e.mc.passes and isinstance(e.model, RecurrentEnsemble)),
            "study: the word-level analyses need a recurrent model, and mc.passes above 0.",
        ),
        (bool(vectors) and not isinstance(e.model, WordEnsemble), "embeddings.vectors is for the recurrent models."),
        (
            any(not re.fullmatch(r"\w{1,50}", name) or name == e.model.role for name in e.opinions),
            f"opinions: a name has only letters, digits and _, and is not '{e.model.role}'.",
        ),
        (
            e.study is not None and e.mc.decomposition == "prefix" and (e.tokens.max_length or 1e9) > MAX_PREFIX_WORDS,
            f"mc.decomposition=prefix in a study needs tokens.max_length of at most {MAX_PREFIX_WORDS}.",
        ),
        (
            vectors not in (None, "word2vec") and not Path(str(vectors)).expanduser().is_file(),
            f"embeddings.vectors: there is no file {vectors}. Name a vector file, or word2vec to train vectors.",
        ),
        (
            e.trainer.accelerator == "cuda" and e.executor.on_this_machine and not torch.cuda.is_available(),
            "trainer.accelerator=cuda, but no GPU is visible. Set it to cpu, or check CUDA_VISIBLE_DEVICES.",
        ),
    ]
    for name, feature in e.features.items():
        rules += [
            (
                members < feature.min_members,
                f"features.{name} needs an ensemble of at least {feature.min_members} members, and "
                + (f"ensemble.size={members}. Raise it" if isinstance(e.model, Ensemble) else "this model is none")
                + ". Or use other features, such as features=agreement.",
            ),
            (
                feature.needs_gradients and not isinstance(e.model, HasGradients),
                f"features.{name} needs gradients, which this model lacks. Use others, such as features=agreement.",
            ),
            (rewriting and feature.needs_classes, f"features.{name} is for classifiers only."),
        ]
    return rules
