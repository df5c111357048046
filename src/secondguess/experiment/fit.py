"""From an experiment and its data to a fitted model. Nothing is fitted on the test split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from secondguess.api import Model
from secondguess.confidence.calibrators.base import Scores
from secondguess.confidence.calibrators.fallback import fit_calibrator
from secondguess.confidence.guarantee import Guarantee
from secondguess.confidence.novelty import Novelty
from secondguess.data.dataset import Dataset, positions
from secondguess.errors import SecondguessError
from secondguess.evaluation.metrics import auroc
from secondguess.experiment.config import Experiment
from secondguess.experiment.training import Assembly
from secondguess.rewriting.judges import SameLabel, SameMeaning, SameWords
from secondguess.seeds import generator
from secondguess.store.cache import Cache


@dataclass(frozen=True)
class Fitting:
    experiment: Experiment
    dataset: Dataset
    cache: Cache

    @property
    def classifying(self) -> bool:
        return self.experiment.model.task == "classification"

    @cached_property
    def assembly(self) -> Assembly:
        return Assembly(self.experiment, self.cache, self.dataset.train, self.dataset.dev)

    @cached_property
    def folds(self) -> list[tuple[Assembly, pd.DataFrame]]:
        """For cross-fitting: an assembly without each fold of the training split, and that fold."""
        count, train = self.experiment.calibration.folds, self.dataset.train
        if not count:
            return []
        position = positions(train, self.classifying)
        # Each class's first row stays in training throughout, so that every fold knows every class.
        fold = np.where(position > 0, (position * count).astype(int), -1)
        if len(set(fold) - {-1}) < count:
            raise SecondguessError(f"calibration.folds={count} leaves a fold without rows. Lower it.")
        return [
            (
                Assembly(self.experiment, self.cache, train[fold != k], self.dataset.dev, f"fold {k} member"),
                train[fold == k],
            )
            for k in range(count)
        ]

    @cached_property
    def judge(self) -> SameLabel:
        if "slots" in self.dataset.train:
            return SameMeaning(self.dataset, self.experiment.trainer, self.experiment.executor, self.cache)
        return SameLabel() if self.classifying else SameWords()

    def train(self) -> None:
        assemblies = [self.assembly, *(assembly for assembly, _ in self.folds)]
        self.experiment.executor.train([job for assembly in assemblies for job in assembly.jobs])

    def judged(self, rows: pd.DataFrame, name: str, rivals: bool = False, assembly: Assembly | None = None) -> Scores:
        """The scores of a split, with `correct`, and NAME_correct for each rival that has a NAME_prediction."""
        scores, labels = (assembly or self.assembly).scores(rows["text"].tolist(), name, rivals), rows["label"].tolist()
        marks = {
            column.removesuffix("prediction") + "correct": self.judge.correct(scores.rows[column].tolist(), labels)
            for column in scores.rows
            if column.endswith("prediction")
        }
        return scores.with_columns(label=labels, **marks)

    @cached_property
    def dev(self) -> Scores:
        return self.judged(self.dataset.dev, "dev")

    @cached_property
    def calibration_rows(self) -> Scores:
        held_out = [self.judged(rows, "out-of-fold", assembly=assembly) for assembly, rows in self.folds]
        scores, limit = Scores.join([self.dev, *held_out]), self.experiment.calibration.rows
        return scores.take(generator(self.experiment.seed).permutation(len(scores.rows))[:limit]) if limit else scores

    def model(self) -> tuple[Model, list[str]]:
        """The model, and notes for the user. `train` comes first."""
        experiment, guarantee = self.experiment, None
        calibrator, notes = fit_calibrator(experiment.calibrator, self.calibration_rows)
        if len(self.dataset.certify):
            splits = self.dev, self.judged(self.dataset.certify, "certify")
            dev, certify = ((calibrator.confidence(scores), scores.correct) for scores in splits)
            guarantee = Guarantee.fit(dev, certify, experiment.guarantee.confidence)
        novelty = Novelty.fit(self.dev.familiarity) if self.classifying else None
        return Model(self.assembly.scorer, calibrator, novelty, guarantee, experiment.mc, experiment.seed), notes

    def novelty_auroc(self, model: Model, split: str) -> float | None:
        """How well novelty tells a split's out-of-scope texts from its others, if it has any."""
        if split not in self.dataset.out_of_scope:
            return None
        inside = self.assembly.scores(getattr(self.dataset, split)["text"].tolist(), split, rivals=split == "test")
        outside = self.assembly.scores(self.dataset.out_of_scope[split], "out-of-scope")
        sides = [model.assess(scores)["novelty"] for scores in (inside, outside)]
        return auroc(np.concatenate(sides), np.repeat([0.0, 1.0], [len(side) for side in sides]))
