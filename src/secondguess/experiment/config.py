"""A composed config as typed values, checked before anything is trained."""

import importlib
from pathlib import Path
from typing import Annotated, Any, TypeVar

import torch
from pydantic import Field, ValidationError

from secondguess.classifiers.base import Opinion
from secondguess.classifiers.network import Architecture
from secondguess.classifiers.recurrent.network import Classifier
from secondguess.classifiers.recurrent.sampler import MAX_PREFIX_WORDS, Sampling
from secondguess.confidence.calibrators.base import Calibrator
from secondguess.confidence.features import Feature
from secondguess.data.dataset import Source
from secondguess.data.tokens import Tokenizer
from secondguess.errors import SecondguessError, import_extra
from secondguess.evaluation.callbacks import Evaluator
from secondguess.experiment.tracking import Tracker
from secondguess.papers.settings import Study
from secondguess.store.component import Count, Natural, Settings, Share
from secondguess.training.executors import Executor
from secondguess.training.job import Recipe

S = TypeVar("S", bound=Settings)


class Members(Settings):
    size: Count


class Embeddings(Settings):
    vectors: str | None


class Calibration(Settings):
    rows: Count | None
    folds: Natural


class Certification(Settings):
    confidence: Share


class Experiment(Settings):
    seed: Natural
    dataset: Source
    tokens: Tokenizer
    embeddings: Embeddings
    model: Architecture
    trainer: Recipe
    ensemble: Members
    executor: Executor
    opinions: dict[str, Opinion]
    fusion: bool
    features: Annotated[dict[str, Feature], Field(min_length=1)]
    calibrator: Calibrator
    calibration: Calibration
    guarantee: Certification
    mc: Sampling
    callbacks: dict[str, Evaluator]
    study: Study | None
    logger: Tracker


def build_experiment(config: dict[str, Any]) -> Experiment:
    experiment = _validated(Experiment, _instantiate(config, ""), "")
    if problems := [message for broken, message in _rules(experiment) if broken]:
        raise SecondguessError("\n".join(problems))
    if experiment.embeddings.vectors == "word2vec":
        import_extra("gensim", "word2vec")
    experiment.executor.check(experiment.trainer)
    for part in (*experiment.opinions.values(), *experiment.callbacks.values()):
        part.check()  # type: ignore[attr-defined]
    return experiment


def _instantiate(node: Any, prefix: str) -> Any:
    """Like Hydra's `instantiate`, which would expand a `${...}` in a user's path and would call any function."""
    if not isinstance(node, dict):
        return node
    values = {key: _instantiate(value, f"{prefix}{key}.") for key, value in node.items() if key != "_target_"}
    if "_target_" not in node:
        return values
    module, _, name = str(node["_target_"]).rpartition(".")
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
        lines = [
            f"{prefix}{'.'.join(map(str, problem['loc']))}={problem['input']!r}: "
            + ("there is no such key" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        ]
        raise SecondguessError("\n".join(lines)) from error


def _rules(e: Experiment) -> list[tuple[bool, str]]:
    """What cannot work together: whether each rule is broken, and what to say then."""
    rewriting, vectors = e.model.task == "rewriting", e.embeddings.vectors
    has_dropout = isinstance(e.model, Classifier) and e.model.has_dropout
    rules = [
        (
            e.model.task not in e.dataset.tasks,
            f"model: this one is for {e.model.task}, but dataset={e.dataset.name} is for {e.dataset.tasks[0]}.",
        ),
        (rewriting and e.mc.passes > 0, "mc.passes must be 0 for a rewriter: MC dropout is for classifiers."),
        (
            not rewriting and e.mc.passes > 0 and not has_dropout,
            f"mc.passes={e.mc.passes} needs dropout, but model.dropout is 0. Raise it, or set mc.passes=0.",
        ),
        (rewriting and bool(e.opinions), "features: second opinions are for classifiers. Use features=paper."),
        (e.fusion and not e.opinions, "fusion=true needs a second opinion. Use features=lexical or features=encoder."),
        (
            rewriting and e.calibrator.needs_classes,
            "calibrator: this one needs class scores, which a rewriter lacks. Use gbdt, logistic or isotonic.",
        ),
        (rewriting and "routing" in e.callbacks, "callbacks=routing compares classifiers, not rewriters."),
        (e.calibration.folds == 1, "calibration.folds must be 0, for no cross-fitting, or at least 2."),
        (e.study is not None and not e.mc.passes, "study: the word-level analyses need mc.passes above 0."),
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
                e.ensemble.size < feature.min_members,
                f"ensemble.size={e.ensemble.size}, but features.{name} needs at least {feature.min_members} members. "
                "Raise it, or use features=gradient or features=posterior.",
            ),
            (rewriting and not feature.supports_rewriting(), f"features.{name} is for classifiers only."),
        ]
    return rules
