"""From a composed config to an experiment that can run."""

from collections.abc import Iterator
from typing import Any

from secondguess.classifiers.base import HasDropout
from secondguess.console import note
from secondguess.data.dataset import Dataset
from secondguess.data.logs import Log, Unanswered
from secondguess.errors import SecondguessError, import_extra
from secondguess.experiment import rules
from secondguess.experiment.instantiate import instantiate, validated
from secondguess.experiment.settings import Experiment
from secondguess.files.options import parse_list, quoted_names
from secondguess.messages import Message
from secondguess.store import plugins


def build_experiment(config: dict[str, Any]) -> Experiment:
    """Whatever cannot work fails here, before anything is trained."""
    experiment = validated(Experiment, instantiate(config), "")
    if isinstance(experiment.dataset, Log) and experiment.model.fixed_answers and not experiment.model.needs_answers:
        experiment = experiment.model_copy(update={"dataset": Unanswered.like(experiment.dataset)})
    if problems := list(rules.problems(experiment)):
        raise SecondguessError("\n".join(problems))
    if experiment.embeddings.vectors == "word2vec":
        import_extra("gensim", "word2vec")
    experiment.executor.check_trainer(experiment.trainer)
    for part in (experiment.model, *experiment.opinions.values(), *experiment.evaluators, experiment.logger):
        part.check()
    if plugins.sources(config):  # A user's part may import it only once it is fitted, and would then be denied a GPU.
        import torch  # noqa: F401

    if experiment.refit and (experiment.dataset.shots or experiment.dataset.label_noise):
        note("There is no refit, because dev's rows would undo dataset.shots or dataset.label_noise.")
        experiment = experiment.model_copy(update={"refit": False})
    if experiment.trainer.precision == "auto" and not experiment.executor.on_this_machine:
        note("The members train in float32, since the nodes' CPUs are unknown here. See trainer.precision=bfloat16.")
        trainer = experiment.trainer.model_copy(update={"precision": "float32"})
        experiment = experiment.model_copy(update={"trainer": trainer})
    return experiment


def for_data(experiment: Experiment, dataset: Dataset) -> Experiment:
    """With a model that knows its classes, and whether it reads pairs."""
    labels = {*dataset.train.labels, *dataset.extra.labels} if experiment.model.task == "classification" else set()
    model = experiment.model.for_data(sorted(labels), len(parse_list(dataset.schema.text or "")) or 1)
    unused = [name for name in model.labels if name not in labels]
    if unused and experiment.opinions:
        raise SecondguessError(
            f"A second opinion cannot learn the model's {quoted_names(unused)}, which no row has. Use opinions=none."
        )
    if experiment.shifts and getattr(model, "pair", False):
        raise SecondguessError("shifts would join the two texts of a pair. Leave them out, or set model.pair=false.")
    return experiment.model_copy(update={"model": model})


def model_notes(experiment: Experiment, dataset: Dataset) -> Iterator[Message]:
    """Where a model, after `for_data`, does not do what a user may expect."""
    model = experiment.model
    if getattr(model, "pair", False):
        yield Message("The model reads the two text columns as a pair. To join them, add model.pair=false")
    if not model.fixed_answers:
        return
    if unknown := sorted(set(dataset.train.labels) - set(model.labels)):
        yield Message(f"The model has no class {quoted_names(unknown, 10)}, so such rows count as errors.")
    if isinstance(model, HasDropout) and not model.has_dropout():
        yield Message("The model has no dropout, so there are no passes to measure its epistemic uncertainty with.")
