"""All that a run has fitted, in the order that a text passes through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from secondguess.classifiers.fused import Fused, FusedOutputs
from secondguess.classifiers.outputs import Columns, Outputs
from secondguess.classifiers.sampling import Sampling
from secondguess.confidence.calibrators.base import Calibrator, Inputs
from secondguess.confidence.features import Feature
from secondguess.confidence.guarantee import Guarantee
from secondguess.confidence.novelty import KnownWords, Novelty
from secondguess.store.files import read_json, write_json
from secondguess.store.runs import Run


class Scored(NamedTuple):
    outputs: FusedOutputs
    features: Columns
    confidence: np.ndarray  # [N]
    novelty: np.ndarray | None  # [N]; none for a rewriter
    eligible: np.ndarray  # [N], whether it may be accepted at all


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

    @property
    def labels(self) -> list[str]:
        return self.classifier.labels

    def score(self, texts: Sequence[str], given: Outputs | None = None) -> Scored:
        gradients = any(feature.needs_gradients for feature in self.features)
        return self.score_outputs(texts, self.classifier.classify(texts, gradients, given))

    def score_outputs(self, texts: Sequence[str], outputs: FusedOutputs) -> Scored:
        inputs, known = Inputs.of(texts, outputs, self.features), self.words.found_in(texts)
        novelty = self.novelty.predict(outputs.signals | outputs.typicality) if self.novelty else None
        if novelty is not None and self.words.words is not None:
            novelty[~known] = 1
        eligible = known & (outputs.predicted >= 0) if self.labels else known
        return Scored(outputs, inputs.features, self.calibrator.confidence(inputs), novelty, eligible)

    def save(self, folder: Path) -> None:
        features = [feature.describe() for feature in self.features]
        write_json(folder / "scorer.json", {"features": features} | self.classifier.save(folder))
        write_json(folder / "labels.json", self.labels)
        write_json(folder / "sampling.json", {"settings": self.sampling.model_dump(), "seed": self.seed})
        self.calibrator.save(folder / "calibrator")
        for part in (self.novelty, self.words, self.guarantee):
            if part:
                part.save(folder)

    @classmethod
    def load(cls, run: Run, device: str = "cpu") -> Self:
        folder = run.folder / "model"
        with run.reading():
            saved, sampling = read_json(folder / "scorer.json"), read_json(folder / "sampling.json")
            return cls(
                Fused.load(folder, saved, read_json(folder / "labels.json"), device),
                [Feature.model_validate(description) for description in saved["features"]],
                Calibrator.load(folder / "calibrator"),
                Novelty.load(folder),
                KnownWords.load(folder),
                Sampling(**sampling["settings"]),
                sampling["seed"],
                Guarantee.load(folder),
            )
