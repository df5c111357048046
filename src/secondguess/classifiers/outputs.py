"""What any classifier returns. All that comes after it is NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save

from secondguess.store.files import read_json, write_json

Columns = dict[str, np.ndarray]  # each has a row for each text
_ARRAYS = ("log_probabilities", "members", "embeddings", "own_probability", "verbatim")
_COLUMNS = ("signals", "typicality", "class_scores")


@dataclass(frozen=True)
class Outputs:
    answers: list[str]  # a label, or a rewritten text
    labels: list[str]  # the classes; none for a rewriter
    log_probabilities: np.ndarray | None = None  # [N, C]
    members: np.ndarray | None = None  # [M, N, C], each member's log probabilities
    signals: Columns = field(default_factory=dict)  # each [N]: gradient statistics, a decoder's pooled steps, ...
    typicality: Columns = field(default_factory=dict)  # each [N]: in-distribution scores, low for unfamiliar text
    class_scores: Columns = field(default_factory=dict)  # each [N, C]: what a fusion weighs, if not log_probabilities
    own_probability: np.ndarray | None = None  # [N], of the answer, if log_probabilities does not give it
    verbatim: np.ndarray | None = None  # [N], an audited model's answers, before they took our spelling
    embeddings: np.ndarray | None = None  # [N, D], the last hidden layer; a run adds it for the scores
    # A fusion adds these two. Its `members`, `posterior` and unprefixed signals are the main classifier's.
    parts: dict[str, "Outputs"] = field(default_factory=dict)  # the main classifier's first
    consensus: np.ndarray | None = None  # [N, C] log probabilities

    @classmethod
    def of_scores(cls, labels: list[str], scores: np.ndarray, **others: Any) -> Self:
        """Answer with the class of the highest of `scores` [N, C]."""
        return cls([labels[index] for index in scores.argmax(1).tolist()], labels, **others)

    @classmethod
    def of_logits(cls, labels: list[str], logits: np.ndarray) -> Self:
        """An ensemble's `logits` [M, N, C]. It answers by the mean of the members' probabilities."""
        energy = logsumexp(logits, 2)
        members = logits - energy[..., None]
        mean = np.minimum(logsumexp(members, 0) - np.log(len(members)), 0)
        return cls.of_scores(
            labels, mean, log_probabilities=mean, members=members, typicality={"energy": energy.mean(0)}
        )

    @cached_property
    def predicted(self) -> np.ndarray:
        """[N], each answer's index among the labels, or -1."""
        return class_numbers(self.labels, self.answers)

    @property
    def posterior(self) -> np.ndarray:
        """[N], the classifier's probability of its answer. A bare answer is taken at its word."""
        if self.own_probability is not None:
            return self.own_probability
        if self.log_probabilities is None:
            return np.ones(len(self.answers))
        return np.exp(self.of_answer(self.log_probabilities))

    @property
    def probability(self) -> np.ndarray:
        """[N], the best uncalibrated probability of the answer."""
        if self.consensus is None:
            return self.posterior
        return np.exp(self.of_answer(self.consensus)) * (self.predicted >= 0)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[N, C]: those behind the answer, or behind an audit's suggestion."""
        assert self.log_probabilities is not None
        return np.exp(self.log_probabilities)

    @property
    def audited(self) -> bool:
        """Whether the answers are someone else's, which nothing of ours changes."""
        return self.verbatim is not None

    @property
    def shown(self) -> list[str]:
        """The answers. An audited model's stay as it gave them."""
        return self.answers if self.verbatim is None else self.verbatim.tolist()

    @property
    def suggestions(self) -> list[str]:
        """The likeliest labels, which an audited model's answers need not be."""
        scores = self.probabilities if self.consensus is None else self.consensus
        return [self.labels[index] for index in scores.argmax(1).tolist()]

    def likeliest(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """[N, count] each: the likeliest classes, and their probabilities."""
        classes = np.argsort(-self.probabilities, kind="stable")[:, :count]
        return classes, np.take_along_axis(self.probabilities, classes, 1)

    def of_answer(self, scores: np.ndarray) -> np.ndarray:
        """[N, C] to the answer's score, [N]. An answer that is no label gets the lowest."""
        found = scores[np.arange(len(scores)), self.predicted]
        return found if self.predicted.min(initial=0) >= 0 else np.where(self.predicted < 0, scores.min(1), found)

    def margin(self, scores: np.ndarray) -> np.ndarray:
        """How far the answer's score is above the best other one, [N]."""
        answered = np.arange(scores.shape[1]) == self.predicted[:, None]
        return self.of_answer(scores) - np.where(answered, -np.inf, scores).max(1)

    @classmethod
    def join(cls, chunks: Sequence["Outputs"], order: np.ndarray | slice = slice(None)) -> "Outputs":
        """The chunks' rows one after another, and of those the ones at `order`."""
        answers = np.array([answer for chunk in chunks for answer in chunk.answers], dtype=object)[order].tolist()
        arrays = [chunk._arrays() for chunk in chunks]
        joined = {name: np.concatenate([chunk[name] for chunk in arrays])[order] for name in arrays[0]}
        return cls._from_arrays(answers, chunks[0].labels, joined)

    def save(self, folder: Path) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in self._arrays().items()}
        verbatim = arrays.pop("verbatim").tolist() if self.audited else None
        write_json(folder / "outputs.json", [self.answers, self.labels, list(arrays), verbatim])
        (folder / "outputs.safetensors").write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> "Outputs":
        answers, labels, names, verbatim = read_json(folder / "outputs.json")
        arrays = load_file(folder / "outputs.safetensors")
        outputs = cls._from_arrays(answers, labels, {name: arrays[name] for name in names})
        return outputs if verbatim is None else replace(outputs, verbatim=np.array(verbatim, object))

    def _arrays(self) -> Columns:
        """Every array under a flat name, with the texts along its first axis."""
        arrays = {name: getattr(self, name) for name in _ARRAYS if getattr(self, name) is not None}
        if self.members is not None:
            arrays["members"] = self.members.swapaxes(0, 1)
        for name in _COLUMNS:
            arrays |= {f"{name}/{key}": np.asarray(array) for key, array in getattr(self, name).items()}
        return arrays

    @staticmethod
    def _from_arrays(answers: list[str], labels: list[str], arrays: Columns) -> "Outputs":
        values: dict[str, Any] = {}
        for flat, array in arrays.items():
            name, nested, key = flat.partition("/")
            if nested:
                values.setdefault(name, {})[key] = array
            else:
                values[name] = array.swapaxes(0, 1) if name == "members" else array
        return Outputs(answers, labels, **values)


def class_numbers(labels: list[str], answers: Sequence[str]) -> np.ndarray:
    """Each answer's index among `labels`, or -1."""
    indices = {label: index for index, label in enumerate(labels)}
    return np.array([indices.get(answer, -1) for answer in answers], dtype=np.int64)


def logsumexp(scores: np.ndarray, axis: int) -> np.ndarray:
    """Of finite scores. SciPy's checks take ten times as long as the sum for one text, and its import is slow."""
    top = scores.max(axis, keepdims=True)
    return np.log(np.exp(scores - top).sum(axis)) + top.squeeze(axis)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """[N, C]"""
    return scores - logsumexp(scores, 1)[:, None]
