"""The settings that cannot work together."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from secondguess.classifiers import moments
from secondguess.classifiers.base import HasDropout, HasGradients
from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.recurrent.words import WordEnsemble
from secondguess.errors import SecondguessError, import_extra
from secondguess.evaluation.metrics import MEASURES


def check_rules(e: Any) -> None:
    """`e` is an `Experiment`."""
    if problems := list(_problems(e)):
        raise SecondguessError("\n".join(problems))
    if e.embeddings.vectors == "word2vec":
        import_extra("gensim", "word2vec")
    e.executor.check_trainer(e.trainer)


def _problems(e: Any) -> Iterator[str]:
    model, vectors, rewriting = e.model, e.embeddings.vectors, e.model.task == "rewriting"
    if model.fixed_answers != e.dataset.has_answers:
        yield "An audit trains no model: use `secondguess audit FILE`, without model=."
    if model.fixed_answers and e.calibration.folds == 0:
        yield "An audit has no dev split, so calibration.folds must be at least 2."
    if e.calibration.folds == 1:
        yield "calibration.folds must be 0, for no cross-fitting, or at least 2."
    if (e.dataset.out_of_scope or e.dataset.unseen_classes) and (model.fixed_answers or rewriting):
        yield "dataset.out_of_scope and dataset.unseen_classes are for a classifier that we train."
    if (e.dataset.shots or e.dataset.label_noise) and (model.fixed_answers or rewriting):
        yield "dataset.shots and dataset.label_noise are for a classifier that we train."
    if e.shifts and model.fixed_answers:
        yield "shifts change the texts, and a log has no answers for those. They are for a model that we train."
    if e.objective not in ("accuracy", *MEASURES):
        yield f"objective={e.objective}: choose among accuracy, {', '.join(MEASURES)}."
    if model.task not in e.dataset.tasks:
        yield f"model: this one is for {model.task}, but dataset={e.dataset.name} is for {e.dataset.tasks[0]}."
    if e.mc.passes and not model.offering(HasDropout):
        yield "mc.passes must be 0: this model has no MC dropout."
    elif e.mc.passes and not model.has_dropout():
        yield f"mc.passes={e.mc.passes} needs dropout, but model.dropout is 0. Raise it, or set mc.passes=0."
    if rewriting and e.opinions:
        yield "features: second opinions are for classifiers. Use features=paper."
    if rewriting and e.calibrator.needs_classes:
        yield "calibrator: this one needs class scores, which a rewriter lacks. Use gbdt, logistic or isotonic."
    if rewriting and e.refit:
        yield "refit=true is for classifiers. Leave it out for a rewriter."
    if e.fusion and not e.opinions:
        yield "fusion=true needs a second opinion. Use features=lexical or features=encoder."
    if any(one.offering(Ensemble) or one.fixed_answers for one in e.opinions.values()):
        yield "opinions: networks and audited models cannot be second opinions. Choose them with model=."
    if any(not re.fullmatch(r"\w{1,50}", name) or name == model.role for name in e.opinions):
        yield f"opinions: a name has only letters, digits and _, and is not '{model.role}'."
    if vectors and not model.offering(WordEnsemble):
        yield "embeddings.vectors is for the recurrent models."
    if vectors not in (None, "word2vec") and not Path(vectors).expanduser().is_file():
        yield f"embeddings.vectors: there is no file {vectors}. Name a vector file, or word2vec to train vectors."
    if e.trainer.accelerator == "cuda" and e.executor.on_this_machine and not torch.cuda.is_available():
        yield "trainer.accelerator=cuda, but no GPU is visible. Set it to cpu, or check CUDA_VISIBLE_DEVICES."
    yield from _feature_problems(e)
    yield from _signal_problems(e)
    for evaluator in e.evaluators:
        yield from evaluator.problems(e)


def _feature_problems(e: Any) -> Iterator[str]:
    members = e.ensemble.size if e.model.offering(Ensemble) else 0
    for name, feature in e.features.items():
        if max(members, 1) < feature.min_members:
            cause = f"ensemble.size={members}. Raise it" if members else "this model is none"
            yield (
                f"features.{name} needs an ensemble of at least {feature.min_members} members, and {cause}. "
                "Or use other features, such as features=agreement."
            )
        if feature.needs_gradients and not e.model.offering(HasGradients):
            yield f"features.{name} needs gradients, which this model lacks. Use others, such as features=agreement."
        if feature.needs_classes and e.model.task == "rewriting":
            yield f"features.{name} is for classifiers only."


def _signal_problems(e: Any) -> Iterator[str]:
    """A part that does not declare its signals may have any with its prefix."""
    parts = {"": e.model} | {f"{name}_": opinion for name, opinion in e.opinions.items()}
    offered = [prefix + name for prefix, part in parts.items() for name in part.signal_names or ()]
    offered += moments.NAMES * any(feature.needs_gradients for feature in e.features.values())
    undeclared = tuple(prefix for prefix, part in parts.items() if part.signal_names is None)
    if wrong := [name for name in e.novelty.signals or () if name not in offered and not name.startswith(undeclared)]:
        yield f"novelty.signals: there is no {', '.join(wrong)}, only {', '.join(offered)}."
