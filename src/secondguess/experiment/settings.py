"""A composed config as typed values."""

from typing import Annotated

from pydantic import Field

from secondguess.classifiers.base import Classifier
from secondguess.classifiers.sampling import Sampling
from secondguess.confidence.calibrators.base import Calibrator
from secondguess.confidence.features import Feature
from secondguess.confidence.scores import Score
from secondguess.data.dataset import Source
from secondguess.data.tokens import Tokenizer
from secondguess.evaluation.callbacks import Evaluator, Measuring
from secondguess.experiment.tracking import Tracker
from secondguess.store.component import Count, Natural, Settings, Share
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
    assume_random: bool = False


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
    scores: dict[str, Score]
    callbacks: dict[str, Evaluator]
    study: Evaluator | None
    shifts: list[str] = Field(default_factory=list)
    objective: str = "aurc"
    logger: Tracker

    @property
    def needs_gradients(self) -> bool:
        return any(feature.needs_gradients for feature in self.features.values())

    @property
    def measuring(self) -> list[Evaluator]:
        """The callbacks that also serve dev and the shifts."""
        return [callback for callback in self.callbacks.values() if isinstance(callback, Measuring)]

    @property
    def evaluators(self) -> list[Evaluator]:
        callbacks = list(self.callbacks.values())
        return [*callbacks, self.study] if self.study else callbacks
