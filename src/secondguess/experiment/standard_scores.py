"""A run's `scores`, with what they learn from the training texts and from dev."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from secondguess.classifiers.outputs import Columns, Outputs, class_numbers
from secondguess.confidence.scores import Score
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.experiment.calibration import Calibrated, Unseen
from secondguess.experiment.training import Trained

INDEXED, CHARACTERS = 20_000, 3_000_000  # the most training texts that a score sees, and their length
MOST_DEV_ROWS = 5000  # that a score is fitted on, and behind the metrics on dev


@dataclass(frozen=True)
class StandardScores:
    scores: dict[str, Score]  # as the config gives them; only copies learn
    main: Trained
    train: Rows
    unseen: Unseen
    calibrated: Calibrated
    before_refit: "StandardScores | None" = None

    @property
    def without_dev(self) -> "StandardScores":
        """Those of the models that were not trained on dev, which alone may be measured on it."""
        return self.before_refit or self

    def of(self, rows: Rows, outputs: Outputs) -> Columns:
        """Higher for surer."""
        if outputs.embeddings is None:
            outputs = replace(outputs, embeddings=self._embedded(rows))
        return _applied(self._fitted, outputs)

    def on_dev(self, fold: np.ndarray, outputs: Outputs) -> Columns:
        """For the rows at a mask over `dev`, by scores that were fitted on the others."""
        own = self.without_dev
        vectors = own._dev_embeddings
        return _applied(own._fitted_on(~fold), replace(outputs, embeddings=None if vectors is None else vectors[fold]))

    @cached_property
    def dev(self) -> np.ndarray:
        """The indices of a sample of the dev rows among the unseen ones."""
        rows = np.flatnonzero(self.unseen.is_dev)
        clusters = self.unseen.rows.clusters[rows]
        if self._shares_rows:
            rows = rows[np.isin(clusters, np.unique(clusters)[::2])]
        return np.sort(np.random.default_rng(0).permutation(rows)[:MOST_DEV_ROWS])

    @cached_property
    def _shares_rows(self) -> bool:
        """An audit has no dev split. No text may be its own neighbour, so dev and the training texts take half each."""
        embeds = self.calibrated.outputs.embeddings is not None
        return embeds and bool(np.isin(self.unseen.rows.hashes, self.train.hashes).all())

    @cached_property
    def _fitted(self) -> dict[str, Score]:
        scores = self.without_dev._fitted_on(slice(None))
        return self._prepare(scores) if self.before_refit else scores

    def _fitted_on(self, kept: np.ndarray | slice) -> dict[str, Score]:
        """On those rows of `dev`."""
        rows = self.dev[kept]
        vectors = self._dev_embeddings
        outputs = self.calibrated.classifier.combine(self.unseen.take(rows).outputs)
        outputs = replace(outputs, embeddings=None if vectors is None else vectors[kept])
        scores = deepcopy(self._prepared)
        for score in scores.values():
            score.fit(outputs, self.calibrated.correct[rows])
        return scores

    @cached_property
    def _prepared(self) -> dict[str, Score]:
        return self._prepare(deepcopy(self.scores))

    def _prepare(self, scores: dict[str, Score]) -> dict[str, Score]:
        train = self.train
        if self._shares_rows:
            train = train.take(~np.isin(train.clusters, self.unseen.rows.clusters[self.dev]))
        train = train.take(train.sample(INDEXED))
        train = train.take(np.cumsum([len(text) for text in train.texts]) <= CHARACTERS)
        vectors = self._embedded(train)
        if vectors is not None:
            for score in scores.values():
                score.prepare(vectors, class_numbers(self.main.classifier.labels, train.labels))
        return scores

    @cached_property
    def _dev_embeddings(self) -> np.ndarray | None:
        return self._embedded(self.unseen.rows.take(self.dev))

    def _embedded(self, rows: Rows) -> np.ndarray | None:
        return self.main.embed(rows) if self.scores else None


def _applied(scores: dict[str, Score], outputs: Outputs) -> Columns:
    columns = {}
    for name, score in scores.items():
        values = score.of(outputs)
        if values is None:
            continue
        columns[name] = np.asarray(values, dtype=float)
        if columns[name].shape != (len(outputs.answers),):
            raise SecondguessError(
                f"scores.{name}: {type(score).__name__}.of must give one number for each of the "
                f"{len(outputs.answers):,} texts, and gave the shape {columns[name].shape}."
            )
    return columns
