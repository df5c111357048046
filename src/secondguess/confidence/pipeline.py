"""All that a run has fitted, in the order that a text passes through it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from secondguess.classifiers.devices import usable
from secondguess.classifiers.fused import Fused, FusedOutputs
from secondguess.classifiers.outputs import Columns, class_numbers
from secondguess.classifiers.sampling import Sampling
from secondguess.confidence.by_class import ByClass
from secondguess.confidence.calibrators.base import Calibrator, Inputs
from secondguess.confidence.certification import CertificationSet
from secondguess.confidence.features import Feature
from secondguess.confidence.guarantee import Guarantee
from secondguess.confidence.label_sets import LabelSets
from secondguess.confidence.novelty import KnownWords, Novelty
from secondguess.confidence.scored import TOP, Scored
from secondguess.data.rows import Rows
from secondguess.guarantee.search import ThresholdGrid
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

    def scored(self, rows: Rows, correct: np.ndarray | None = None, by_class: bool = True) -> Scored:
        """`by_class` keeps the probabilities that recall needs."""
        outputs, further = self.outputs, dict[str, Any](baseline=self.outputs.posterior, groups=rows.groups)
        further["times"] = rows.time_values()
        if outputs.labels:
            further["answers"] = outputs.predicted
        if outputs.labels and correct is not None:
            further["labels"] = classes = class_numbers(outputs.labels, rows.labels)
            further["label_probability"] = self.probabilities[np.arange(len(rows)), classes] * (classes >= 0)
        if outputs.labels and by_class:
            top = np.argsort(-self.probabilities, kind="stable")[:, :TOP]
            further["top_classes"] = top.astype(np.int16)
            further["top_probabilities"] = np.take_along_axis(self.probabilities, top, 1).astype(np.float32)
        return Scored(rows.hashes, self.confidence, correct, self.eligible, self.novelty, **further)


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
    by_class: ByClass | None = None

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

    def certified(
        self,
        grid: ThresholdGrid,
        rows: CertificationSet,
        assurance: float,
        dev: Scored | None = None,
        overall: CertificationSet | None = None,
        refusal: str | None = None,
        warnings: Sequence[str] = (),
    ) -> Self:
        """With its promises. `overall` may hold more rows for the error rate, and a `refusal` discards all rows."""
        if refusal:
            rows, overall = CertificationSet.empty(), None
        guarantee = replace(Guarantee.fit(grid, overall or rows, assurance), refusal=refusal, warnings=list(warnings))
        if not self.labels:
            return replace(self, guarantee=guarantee)
        by_class = ByClass.fit(rows.sample, dev or Scored.join([]), len(self.labels))
        if dev is None and self.by_class:
            by_class = replace(self.by_class, rows=rows.sample)
        return replace(self, guarantee=guarantee, label_sets=LabelSets.fit(rows), by_class=by_class)

    def save(self, folder: Path) -> None:
        features = [feature.describe() for feature in self.features]
        self.classifier.save(folder)
        write_json(folder / "scorer.json", {"features": features})
        write_json(folder / "labels.json", self.labels)
        write_json(folder / "sampling.json", {"settings": self.sampling.model_dump(), "seed": self.seed})
        self.calibrator.save(folder / "calibrator")
        for part in (self.novelty, self.words, self.guarantee, self.label_sets, self.by_class):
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
                ByClass.load(folder),
            )
            if not pipeline.classifier.needs_answers:  # Parts that do not fit each other fail here, with a message.
                pipeline.score(Rows.unlabelled(["a trial"]))
        return pipeline
