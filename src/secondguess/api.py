"""A finished run at work: predictions to act on, and explanations."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from secondguess.classifiers.sampling import Sampling
from secondguess.confidence.pipeline import Pipeline
from secondguess.data.files.table import MAX_CHARACTERS, literal
from secondguess.errors import SecondguessError
from secondguess.explain.explainer import explain
from secondguess.explain.explanation import Explanation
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


class Predictor:
    """What `secondguess.load` returns."""

    def __init__(self, model: Pipeline) -> None:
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
        threshold = None if max_error is None else self._model.guarantee.threshold(max_error)
        if not texts:
            return []

        def decide(text: str, confidence: float) -> Literal["accept", "review"] | None:
            if max_error is None:
                return None
            return "accept" if threshold is not None and confidence >= threshold and text.strip() else "review"

        scored = self._model.score(texts)
        novelty = [None] * len(texts) if scored.novelty is None else scored.novelty.tolist()
        rows = zip(texts, scored.outputs.answers, scored.confidence.tolist(), novelty, strict=True)
        return [Prediction(*row, decide(row[0], row[2])) for row in rows]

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
        return explain(model, _checked(text), label, sampling)


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise SecondguessError(f"A text must be a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise SecondguessError(f"A text may have at most {MAX_CHARACTERS:,} characters; this has {len(text):,}.")
    return literal(text)


def load(run: str | PathLike[str], *, device: Literal["cpu", "cuda"] = "cpu") -> Predictor:
    """Open a finished run's folder. It needs neither the cache nor the data."""
    return Predictor(Pipeline.load(Run.open(Path(run).expanduser()), device))
