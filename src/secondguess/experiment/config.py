"""From a composed config to an experiment that can run."""

from typing import Any

from secondguess.console import note
from secondguess.errors import SecondguessError, import_extra
from secondguess.experiment import rules
from secondguess.experiment.instantiate import instantiate, validated
from secondguess.experiment.settings import Experiment


def build_experiment(config: dict[str, Any]) -> Experiment:
    """Whatever cannot work fails here, before anything is trained."""
    experiment = validated(Experiment, instantiate(config), "")
    if problems := list(rules.problems(experiment)):
        raise SecondguessError("\n".join(problems))
    if experiment.embeddings.vectors == "word2vec":
        import_extra("gensim", "word2vec")
    experiment.executor.check_trainer(experiment.trainer)
    for part in (experiment.model, *experiment.opinions.values(), *experiment.evaluators, experiment.logger):
        part.check()

    if experiment.refit and (experiment.dataset.shots or experiment.dataset.label_noise):
        note("There is no refit, because dev's rows would undo dataset.shots or dataset.label_noise.")
        experiment = experiment.model_copy(update={"refit": False})
    if experiment.trainer.precision == "auto" and not experiment.executor.on_this_machine:
        note("The members train in float32, since the nodes' CPUs are unknown here. See trainer.precision=bfloat16.")
        trainer = experiment.trainer.model_copy(update={"precision": "float32"})
        experiment = experiment.model_copy(update={"trainer": trainer})
    return experiment
