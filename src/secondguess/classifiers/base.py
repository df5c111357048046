"""A classifier that a config can name and a run can store, and what only some classifiers can do."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.classifiers.sampling import Sampling
from secondguess.console import track
from secondguess.data.batches import by_length
from secondguess.data.rows import Rows
from secondguess.data.tokens import Token
from secondguess.errors import SecondguessError
from secondguess.store.component import Component

if TYPE_CHECKING:
    from secondguess.classifiers.variance import PassMeans


T = TypeVar("T")


class Classifier(Component):
    """From `Rows` to `Outputs`. A subclass that needs only the texts implements `classify`, and `fit` if it learns."""

    task: ClassVar[Literal["classification", "rewriting"]] = "classification"
    role: ClassVar[str] = "model"  # its name among the parts of a fusion, unless it is a second opinion
    chunk: ClassVar[tuple[int, int]] = (2048, 500)  # the most texts at once, and a usual text's characters

    signal_names: ClassVar[tuple[str, ...] | None] = None  # if given, a wrong `novelty.signals` fails before training
    _labels: list[str]

    @property
    def labels(self) -> list[str]:
        return self._labels

    @property
    def fixed_answers(self) -> bool:
        """Whether its answers are given to us, so that nothing we fit changes them or makes them look better."""
        return False

    @property
    def needs_answers(self) -> bool:
        """Whether rows must bring their logged answers."""
        return False

    @property
    def stand_in_members(self) -> int:
        """How many `Outputs.members` it gives without being an ensemble that we train."""
        return 0

    def for_labels(self, labels: list[str]) -> Self:
        """A copy, ready to `fit`."""
        copy = self.model_copy()
        copy._labels, copy._state = labels, {}
        return copy

    def for_data(self, labels: list[str], text_columns: int) -> Self:
        """`for_labels`, once the data is known. A published model keeps its own classes."""
        return self.for_labels(labels)

    def fit(self, texts: Sequence[str], classes: np.ndarray) -> None:
        """`classes` [N] holds indices into `labels`, each at least once."""

    @abstractmethod
    def classify(self, texts: Sequence[str]) -> Outputs: ...

    def fit_rows(self, rows: Rows) -> None:
        self.fit(rows.texts, class_numbers(self.labels, rows.labels))

    def classify_rows(self, rows: Rows, gradients: bool = False, description: str = "") -> Outputs:
        return self.outputs(rows.texts, gradients, description)

    def with_model(self, model: Any) -> Self:
        """A copy that gets its answers by calling a user's `model`."""
        raise SecondguessError("classifier= is for an audit's run, and this run holds a model of its own.")

    def offering(self, ability: Callable[..., T]) -> T | None:
        """Itself, or the part of it that answers, if that is an instance of `ability`, such as `HasDropout`."""
        return self if isinstance(self, ability) else None  # type: ignore[arg-type, return-value]

    def summary(self) -> dict[str, Any]:
        """What it has learnt that belongs in metrics.json."""
        return {}

    def use_device(self, device: str) -> None:
        """Compute on `device` from now on, if that helps."""

    def outputs(self, texts: Sequence[str], gradients: bool = False, description: str = "") -> Outputs:
        """`classify` for any number of texts, each distinct one once, in chunks so that memory stays bounded."""
        classify: Callable[[Sequence[str]], Outputs] = self.classify
        if gradients and isinstance(self, HasGradients):
            classify = self.classify_with_gradients
        if len(texts) == 1:
            return classify(texts)
        most, usual = self.chunk
        distinct = sorted(dict.fromkeys(texts), key=len)
        chunks = by_length([max(len(text), usual) for text in distinct], most * usual)
        found = []
        for chunk in track(chunks, description) if description else chunks:
            found.append(classify([distinct[row] for row in chunk]))
        return Outputs.join(found, class_numbers(distinct, texts))

    @classmethod
    def open(cls, folder: Path, labels: list[str], device: str) -> Self:
        classifier = cls.described_in(folder).for_labels(labels)
        classifier.load_state(folder)
        classifier.use_device(device)
        return classifier


@runtime_checkable
class HasGradients(Protocol):
    def classify_with_gradients(self, texts: Sequence[str]) -> Outputs:
        """Its signals include `moments.NAMES`."""


@runtime_checkable
class HasEmbeddings(Protocol):
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The last hidden layer, [N, D]."""


@runtime_checkable
class HasDropout(Protocol):
    def has_dropout(self) -> bool: ...

    def sample(self, texts: Sequence[str], settings: Sampling, seed: int) -> "PassMeans":
        """[N, C], for whole texts."""

    def sample_prefixes(self, text: str, settings: Sampling, seed: int) -> tuple[list[Token], "PassMeans"]:
        """The T words that it reads, and the means after 0, 1, … T of them, [T + 1, C]."""


def linear_head(coefficients: np.ndarray, intercepts: np.ndarray) -> dict[str, np.ndarray]:
    """scikit-learn's linear model as a weight [D, C] and a bias [C]. It keeps one row only for two classes."""
    if len(intercepts) == 1:
        coefficients, intercepts = np.vstack([-coefficients, coefficients]), np.hstack([-intercepts, intercepts])
    return {"weight": np.ascontiguousarray(coefficients.T, np.float32), "bias": intercepts.astype(np.float32)}
