"""A finished run at work: predictions to act on, and explanations."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import pandas as pd
import torch
from pydantic import ValidationError

from secondguess.classifiers.recurrent.sampler import Sampler, Sampling
from secondguess.confidence.calibrators.base import Calibrator, Scores
from secondguess.confidence.guarantee import Guarantee
from secondguess.confidence.novelty import Novelty
from secondguess.confidence.pipeline import Scorer
from secondguess.data.files.table import MAX_CHARACTERS, literal
from secondguess.data.vocabulary import UNKNOWN
from secondguess.errors import SecondguessError
from secondguess.explain.explanation import Explanation, decompose
from secondguess.store.files import read_json, write_json
from secondguess.store.runs import Run


@dataclass(frozen=True)
class Prediction:
    text: str
    prediction: str  # the label, or the rewritten text
    confidence: float  # the probability that it is right
    novelty: float | None  # the share of dev texts that look more familiar; None for a rewriter
    decision: Literal["accept", "review"] | None  # None without `max_error`

    @property
    def label(self) -> str:
        return self.prediction


@dataclass(frozen=True)
class Model:
    """All that a run has fitted. `Predictor` is its public face."""

    scorer: Scorer
    calibrator: Calibrator
    novelty: Novelty | None
    guarantee: Guarantee | None
    sampling: Sampling
    seed: int

    @property
    def labels(self) -> list[str]:
        return self.scorer.ensemble.labels

    def assess(self, scores: Scores) -> pd.DataFrame:
        """The scores' rows, with `confidence` and, for a classifier, `novelty`."""
        rows = scores.rows.assign(confidence=self.calibrator.confidence(scores))
        return rows.assign(novelty=self.novelty.predict(scores.familiarity)) if self.novelty else rows

    def threshold(self, max_error: float) -> float | None:
        if not 0 < max_error < 1:
            raise SecondguessError(f"The error rate must lie between 0 and 1, such as 0.02 for 2%; got {max_error}.")
        if self.guarantee is None:
            raise SecondguessError(
                "This run set no rows aside to certify an error rate on. Run it again with dataset.certify=0.5."
            )
        return self.guarantee.threshold(max_error)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.scorer.ensemble.networks, self.sampling, self.seed)

    def explain(self, text: str, label: str | None = None, sampler: Sampler | None = None) -> Explanation:
        ensemble, sampler = self.scorer.ensemble, sampler or self.sampler
        if label is not None and label not in ensemble.labels:
            close = difflib.get_close_matches(label, ensemble.labels, n=10, cutoff=0)
            raise SecondguessError(f"There is no class '{label}'. The nearest are: {', '.join(close)}.")
        tokens = ensemble.vocabulary.tokenizer.split(text)
        read = tokens[ensemble.vocabulary.tokenizer.window()]
        ids = ensemble.vocabulary.encode([text])
        _, belief = next(sampler.trajectories(ids))
        row = self.assess(self.scorer.score([text])).iloc[0]

        notes, unread = [], []
        if len(read) < len(tokens):
            first = read[0] == tokens[0]
            unread = [(read[-1].end, len(text)) if first else (0, read[0].start)]
            notes.append(f"The RNN read only the {'first' if first else 'last'} {len(read)} of {len(tokens)} words.")
        if not read:
            notes.append("The text has no words, so the answer is the model's prior.")
        elif (ids[0] == UNKNOWN).all():
            notes.append("None of the words is in the RNN's vocabulary.")
        if row.get("ensemble_prediction", row["prediction"]) != row["prediction"]:
            notes.append(
                f"A second opinion changed the answer from the RNN's '{row['ensemble_prediction']}' to "
                f"'{row['prediction']}'. The words show the RNN's view only."
            )
        return Explanation(
            text=text,
            prediction=row["prediction"],
            confidence=float(row["confidence"]),
            members=list(range(len(sampler.networks))),
            unread=unread,
            notes=notes,
            **decompose(read, belief, ensemble.labels, row["prediction"] if label is None else label),
        )

    def save(self, folder: Path) -> None:
        self.scorer.save(folder)
        self.calibrator.save(folder / "calibrator")
        for part in (self.novelty, self.guarantee):
            if part:
                part.save(folder)
        write_json(folder / "sampling.json", {"settings": self.sampling.model_dump(), "seed": self.seed})

    @classmethod
    def load(cls, run: Run, device: str = "cpu") -> Self:
        if device == "cuda" and not torch.cuda.is_available():
            raise SecondguessError("No GPU is visible. Use the device cpu.")
        folder = run.folder / "model"
        sampling = read_json(folder / "sampling.json")
        return cls(
            Scorer.load(folder, device),
            Calibrator.load(folder / "calibrator"),
            Novelty.load(folder),
            Guarantee.load(folder),
            Sampling(**sampling["settings"]),
            sampling["seed"],
        )


class Predictor:
    """What `secondguess.load` returns."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def labels(self) -> list[str]:
        """The classes; none for a rewriter."""
        return list(self._model.labels)

    def predict(self, texts: Iterable[str], *, max_error: float | None = None) -> list[Prediction]:
        """A prediction for each text. With `max_error`, those at or above the certified threshold are accepted.

        Where that rate cannot be certified, or a text is blank, the decision is `review`.
        """
        texts = [_checked(text) for text in ([texts] if isinstance(texts, str) else texts)]
        threshold = None if max_error is None else self._model.threshold(max_error)
        if not texts:
            return []

        def decide(text: str, confidence: float) -> Literal["accept", "review"] | None:
            if max_error is None:
                return None
            return "accept" if threshold is not None and confidence >= threshold and text.strip() else "review"

        rows = self._model.assess(self._model.scorer.score(texts)).to_dict("records")
        return [
            Prediction(text, row["prediction"], row["confidence"], row.get("novelty"), decide(text, row["confidence"]))
            for text, row in zip(texts, rows, strict=True)
        ]

    def explain(
        self,
        text: str,
        label: str | None = None,
        *,
        passes: int | None = None,
        pool: bool | None = None,
        decomposition: Literal["additive", "prefix"] | None = None,
    ) -> Explanation:
        """Each word's relevance for `label` (by default the predicted class), and the doubt that it adds or removes.

        The keyword arguments replace the run's `mc` settings of the same names.
        """
        model = self._model
        if not self.labels:
            raise SecondguessError("Word-level explanations need a classifier, and this run is a rewriter.")
        asked = {"passes": passes, "pool": pool, "decomposition": decomposition}
        changes = {name: value for name, value in asked.items() if value is not None}
        try:
            sampling = Sampling.model_validate(model.sampling.model_dump() | changes)
        except ValidationError as error:
            raise SecondguessError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from error
        sampler = Sampler(model.scorer.ensemble.networks, sampling, model.seed) if changes else None
        return model.explain(_checked(text), label, sampler)


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise SecondguessError(f"A text must be a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise SecondguessError(f"A text may have at most {MAX_CHARACTERS:,} characters; this has {len(text):,}.")
    return literal(text)


def load(run: str | PathLike[str], *, device: Literal["cpu", "cuda"] = "cpu") -> Predictor:
    """Open a finished run's folder. It needs neither the cache nor the data."""
    return Predictor(Model.load(Run.open(Path(run).expanduser()), device))
