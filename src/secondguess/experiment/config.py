"""A composed config as typed values."""

from typing import Annotated, Any

from pydantic import Field

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.sampling import Sampling
from secondguess.confidence.calibrators.base import Calibrator
from secondguess.confidence.features import Feature
from secondguess.console import note
from secondguess.data.dataset import Source
from secondguess.data.tokens import Tokenizer
from secondguess.evaluation.callbacks import Evaluator, Measuring
from secondguess.experiment.instantiate import instantiate, validated
from secondguess.experiment.rules import check_rules
from secondguess.experiment.tracking import Tracker
from secondguess.store.component import Count, Natural, Settings, Share
from secondguess.store.migrate import configs
from secondguess.training.executors import Executor
from secondguess.training.job import TrainerConfig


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
    refit: bool = False
    guarantee: Certification
    novelty: NoveltySignals = NoveltySignals()
    mc: Sampling
    callbacks: dict[str, Evaluator]
    study: Evaluator | None
    shifts: list[str] = Field(default_factory=list)
    objective: str = "aurc"
    logger: Tracker

    @property
    def measuring(self) -> list[Evaluator]:
        """The callbacks that also serve dev and the shifts."""
        return [one for one in self.callbacks.values() if isinstance(one, Measuring)]

    @property
    def evaluators(self) -> list[Evaluator]:
        return [*self.callbacks.values(), *filter(None, [self.study])]


def build_experiment(config: dict[str, Any]) -> Experiment:
    """Whatever cannot work fails here, before anything is trained."""
    experiment = validated(Experiment, instantiate(configs.config(config)), "")
    if experiment.model.fixed_answers:
        experiment = _for_fixed_answers(experiment)
    if experiment.refit and (experiment.dataset.shots or experiment.dataset.label_noise):
        note("There is no refit, because dev's rows would undo dataset.shots or dataset.label_noise.")
        experiment = experiment.model_copy(update={"refit": False})
    check_rules(experiment)
    for part in (experiment.model, *experiment.opinions.values(), *experiment.evaluators, experiment.logger):
        part.check()
    return experiment


def _for_fixed_answers(experiment: Experiment) -> Experiment:
    """Any recipe serves an audit, without fusion, a refit or what needs networks of our own."""
    features = {
        name: one for name, one in experiment.features.items() if one.min_members < 2 and not one.needs_gradients
    }
    signals = [name for name in experiment.novelty.signals or () if name.startswith(tuple(experiment.opinions))]
    sampling, novelty = experiment.mc.model_copy(update={"passes": 0}), NoveltySignals(signals=signals or None)
    changes = {"features": features, "fusion": False, "refit": False, "mc": sampling, "novelty": novelty}
    return experiment.model_copy(update=changes)
