"""All that a run has fitted, in the order that a text passes through it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from secondguess.classifiers.devices import usable
from secondguess.classifiers.fused import Fused
from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.classifiers.sampling import Sampling
from secondguess.confidence.calibrators.base import Calibrator, Inputs
from secondguess.confidence.features import Feature
from secondguess.confidence.novelty import KnownWords, Novelty
from secondguess.confidence.scored import TOP, Scored
from secondguess.data.rows import Rows
from secondguess.store.files import read_json, write_json
from secondguess.store.runs import Run


@dataclass(frozen=True)
class Pipeline:
    """`classify` takes `Rows` to `Outputs`, and `score` takes those to the table of scored rows."""

    classifier: Fused
    features: list[Feature]
    calibrator: Calibrator
    novelty: Novelty | None  # none for a rewriter
    words: KnownWords
    sampling: Sampling
    seed: int

    @property
    def labels(self) -> list[str]:
        return self.classifier.labels

    def classify(self, rows: Rows) -> Outputs:
        gradients = any(feature.needs_gradients for feature in self.features)
        return self.classifier.classify_rows(rows, gradients)

    def score(
        self,
        rows: Rows,
        outputs: Outputs | None = None,
        correct: np.ndarray | None = None,
        ranked: bool = False,
        watched: bool = True,
        hashed: bool = True,
    ) -> Scored:
        """`correct` judges the answers, with NaN where a row has no label.

        Three columns cost time, and are filled on request: `ranked` is for a recall, `watched` for drift, and
        `hashed` for any promise. Without `hashed`, copies of a text are not recognised.
        """
        if outputs is None:
            outputs = self.classify(rows)
        known = self.words.found_in(rows.texts)
        columns = {
            "groups": rows.groups,
            "times": rows.time_values(),
            "confidence": self.calibrator.confidence(Inputs.of(rows.texts, outputs, self.features)),
            "baseline": outputs.posterior,
            "eligible": known,
            "correct": correct,
            "unknown_words": self.words.unknown_shares(rows.texts) if watched else None,
        }
        if self.novelty:
            novelty = self.novelty.predict(outputs.signals | outputs.typicality)
            columns["novelty"] = novelty if self.words.words is None else np.where(known, novelty, 1)
        if self.labels:
            columns["answers"] = outputs.predicted
            columns["eligible"] = known & (outputs.predicted >= 0)
        if self.labels and correct is not None:
            classes = class_numbers(self.labels, rows.labels)
            columns["labels"] = classes
            columns["label_probability"] = outputs.probabilities[np.arange(len(rows)), classes] * (classes >= 0)
        if self.labels and ranked:
            columns["top_classes"], columns["top_probabilities"] = outputs.likeliest(TOP)
        return Scored.of(rows.hashes if hashed else np.arange(len(rows)), **columns)

    def save(self, folder: Path) -> None:
        features = [feature.describe() for feature in self.features]
        self.classifier.save(folder)
        write_json(folder / "scorer.json", {"features": features})
        write_json(folder / "labels.json", self.labels)
        write_json(folder / "sampling.json", {"settings": self.sampling.model_dump(), "seed": self.seed})
        self.calibrator.save(folder / "calibrator")
        self.words.save(folder)
        if self.novelty:
            self.novelty.save(folder)

    @classmethod
    def load(cls, run: Run, device: str = "cpu") -> Self:
        folder = run.folder / "model"
        device = usable(device)
        with run.reading():
            features = read_json(folder / "scorer.json")["features"]
            sampling = read_json(folder / "sampling.json")
            pipeline = cls(
                classifier=Fused.open(folder, read_json(folder / "labels.json"), device),
                features=[Feature.model_validate(description) for description in features],
                calibrator=Calibrator.load(folder / "calibrator"),
                novelty=Novelty.load(folder),
                words=KnownWords.load(folder),
                sampling=Sampling(**sampling["settings"]),
                seed=sampling["seed"],
            )
            if not pipeline.classifier.needs_answers:  # Parts that do not fit each other fail here, with a message.
                pipeline.score(Rows.unlabelled(["a trial"]))
        return pipeline
