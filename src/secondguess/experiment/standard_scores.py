"""The standard scores of a fitted run, with the distances and HUQ that they need fitted once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secondguess.classifiers.base import HasEmbeddings
from secondguess.classifiers.outputs import Columns, Outputs, class_numbers
from secondguess.confidence.huq import Huq
from secondguess.confidence.standard import Distances, standard_scores
from secondguess.data.rows import Rows
from secondguess.experiment.calibration import Calibrated, Unseen
from secondguess.experiment.training import Trained

INDEXED, CHARACTERS = 20_000, 3_000_000  # the most training texts behind the distance scores, and their length
MOST_DEV_ROWS = 5000  # behind HUQ's settings, and behind the metrics on dev


@dataclass(frozen=True)
class StandardScores:
    main: Trained
    train: Rows
    unseen: Unseen
    calibrated: Calibrated
    before_refit: "StandardScores | None" = None

    @property
    def without_dev(self) -> "StandardScores":
        """Those of the models that were not trained on dev, which alone may be measured on it."""
        return self.before_refit or self

    def of(self, texts: list[str], outputs: Outputs) -> Columns:
        scores = standard_scores(outputs) | self.distances(texts)
        if "mahalanobis" in scores:
            scores["huq"] = self._huq.uncertainty(1 - outputs.posterior, scores["mahalanobis"])
        return scores

    def distances(self, texts: list[str]) -> Columns:
        return self._distances.scores(self._embedded(texts)) if self.main.classifier.offering(HasEmbeddings) else {}

    @cached_property
    def dev(self) -> np.ndarray:
        """The indices of a sample of the dev rows among the unseen ones."""
        return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(self.unseen.is_dev))[:MOST_DEV_ROWS])

    @cached_property
    def dev_distances(self) -> Columns:
        return self.without_dev.distances(self.unseen.rows.take(self.dev).texts)

    def huq(self, kept: np.ndarray | slice = slice(None)) -> Huq:
        """Fitted on those of `dev`."""
        doubt = 1 - self.calibrated.outputs.posterior[self.dev]
        correct = self.calibrated.correct[self.dev]
        return Huq.fit(doubt[kept], self.dev_distances["mahalanobis"][kept], correct[kept])

    @cached_property
    def _huq(self) -> Huq:
        return self.huq()

    @cached_property
    def _distances(self) -> Distances:
        train = self.train.take(self.train.sample(INDEXED))
        train = train.take(np.cumsum([len(text) for text in train.texts]) <= CHARACTERS)
        return Distances.fit(self._embedded(train.texts), class_numbers(self.main.classifier.labels, train.labels))

    def _embedded(self, texts: list[str]) -> np.ndarray:
        classifier = self.main.classifier.offering(HasEmbeddings)
        assert classifier
        path = self.main.cached("embeddings", lambda to: np.save(to / "vectors.npy", classifier.embed(texts)), texts)
        return np.load(path / "vectors.npy")
