"""All that a run has fitted, in the order that a text passes through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from secondguess.classifiers.devices import usable
from secondguess.classifiers.fused import Fused, FusedOutputs
from secondguess.classifiers.outputs import Columns, class_numbers
from secondguess.classifiers.sampling import Sampling
from secondguess.confidence.calibrators.base import Calibrator, Inputs
from secondguess.confidence.features import Feature
from secondguess.confidence.guarantee import Guarantee
from secondguess.confidence.label_sets import LabelSets
from secondguess.confidence.novelty import KnownWords, Novelty
from secondguess.confidence.scored import Scored
from secondguess.data.rows import Rows
from secondguess.store.files import read_json, write_json
from secondguess.store.runs import Run


class Results(NamedTuple):
    """What a pipeline makes of some rows."""

    outputs: FusedOutputs
    features: Columns
    confidence: np.ndarray  # [N]
    novelty: np.ndarray | None  # [N]; none for a rewriter
    eligible: np.ndarray  # [N], whether it may be accepted at all

    @property
    def probabilities(self) -> np.ndarray:
        """[N, C]: those behind the answer, or behind an audit's suggestion."""
        assert self.outputs.log_probabilities is not None
        return np.exp(self.outputs.log_probabilities)

    @property
    def shown(self) -> list[str]:
        """The answers. Fixed ones stay as they were given."""
        return self.outputs.answers if self.outputs.verbatim is None else self.outputs.verbatim.tolist()

    def scored(self, rows: Rows, correct: np.ndarray) -> Scored:
        of_label = None
        if self.outputs.labels:
            classes = class_numbers(self.outputs.labels, rows.labels)
            of_label = self.probabilities[np.arange(len(classes)), classes] * (classes >= 0)
        return Scored.of(rows.texts, self.confidence, correct, self.eligible, self.novelty, of_label)


@dataclass(frozen=True)
class Pipeline:
    classifier: Fused
    features: list[Feature]
    calibrator: Calibrator
    novelty: Novelty | None
    words: KnownWords
    sampling: Sampling
    seed: int
    guarantee: Guarantee | None = None
    label_sets: LabelSets | None = None

    @property
    def labels(self) -> list[str]:
        return self.classifier.labels

    def score(self, rows: Rows) -> Results:
        gradients = any(feature.needs_gradients for feature in self.features)
        return self.score_outputs(rows.texts, self.classifier.classify_rows(rows, gradients))

    def score_outputs(self, texts: Sequence[str], outputs: FusedOutputs) -> Results:
        inputs, known = Inputs.of(texts, outputs, self.features), self.words.found_in(texts)
        novelty = self.novelty.predict(outputs.signals | outputs.typicality) if self.novelty else None
        if novelty is not None and self.words.words is not None:
            novelty[~known] = 1
        eligible = known & (outputs.predicted >= 0) if self.labels else known
        return Results(outputs, inputs.features, self.calibrator.confidence(inputs), novelty, eligible)

    def save(self, folder: Path) -> None:
        features = [feature.describe() for feature in self.features]
        self.classifier.save(folder)
        write_json(folder / "scorer.json", {"features": features})
        write_json(folder / "labels.json", self.labels)
        write_json(folder / "sampling.json", {"settings": self.sampling.model_dump(), "seed": self.seed})
        self.calibrator.save(folder / "calibrator")
        for part in (self.novelty, self.words, self.guarantee, self.label_sets):
            if part:
                part.save(folder)

    @classmethod
    def load(cls, run: Run, device: str = "cpu") -> Self:
        folder, device = run.folder / "model", usable(device)
        with run.reading():
            saved, sampling = read_json(folder / "scorer.json"), read_json(folder / "sampling.json")
            pipeline = cls(
                Fused.open(folder, read_json(folder / "labels.json"), device),
                [Feature.model_validate(description) for description in saved["features"]],
                Calibrator.load(folder / "calibrator"),
                Novelty.load(folder),
                KnownWords.load(folder),
                Sampling(**sampling["settings"]),
                sampling["seed"],
                Guarantee.load(folder),
                LabelSets.load(folder),
            )
            if not pipeline.classifier.needs_answers:
                pipeline.score(
                    Rows.unlabelled(["a trial"])
                )  # Parts that do not fit each other fail here, with a message.
        return pipeline
