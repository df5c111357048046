"""A classifier with its second opinions. Their consensus is a softmax over a weighted sum of all class scores."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from secondguess.classifiers.base import Classifier, T
from secondguess.classifiers.external import OWN_CONFIDENCE, External
from secondguess.classifiers.outputs import Columns, Outputs, log_softmax
from secondguess.data.rows import Rows
from secondguess.store.files import write_json
from secondguess.store.migrate import results

Parts = dict[str, Outputs]  # the main classifier's first
Weights = dict[tuple[str, ...], dict[str, float]]  # for each set of parts that may be fused, a weight for each score


class Fused(Classifier):
    """A main classifier, with any second opinions."""

    kind = "classifiers.fused"

    decides: bool = False  # whether the consensus gives the answer
    _parts: dict[str, Classifier]  # the main classifier first
    _weights: Weights

    @classmethod
    def of(cls, parts: dict[str, Classifier], weights: Weights, decides: bool = False) -> Self:
        fused = cls.model_validate({"decides": decides and len(parts) > 1})
        fused._parts = parts
        fused._weights = weights
        fused._labels = fused.main.labels
        return fused

    @property
    def main(self) -> Classifier:
        return next(iter(self._parts.values()))

    @property
    def fixed_answers(self) -> bool:
        return self.main.fixed_answers and not self.decides

    @property
    def suggests(self) -> bool:
        """Whether we have a label of our own to put beside an audited model's."""
        return isinstance(self.main, External) or (self.main.fixed_answers and len(self._parts) > 1)

    @property
    def needs_answers(self) -> bool:
        return self.main.needs_answers

    def offering(self, ability: Callable[..., T]) -> T | None:
        return self.main.offering(ability)

    def with_model(self, model: Any) -> Self:
        return self.with_parts({self.main.role: self.main.with_model(model)})

    def with_parts(self, parts: dict[str, Classifier]) -> Self:
        """These take the place, and the weights, of the parts with their names."""
        return self.of(self._parts | parts, self._weights, self.decides)

    def summary(self) -> dict[str, Any]:
        weights = self._weights.get(tuple(self._parts))
        return self.main.summary() | ({"consensus_weights": weights} if weights else {})

    def classify(self, texts: Sequence[str]) -> Outputs:
        return self.classify_rows(Rows.unlabelled(texts))

    def classify_rows(self, rows: Rows, gradients: bool = False, description: str = "") -> Outputs:
        return self.combine({name: part.classify_rows(rows, gradients) for name, part in self._parts.items()})

    def combine(self, parts: Parts) -> Outputs:
        (role, main), *opinions = parts.items()
        signals, typicality = dict(main.signals), dict(main.typicality)
        for name, opinion in opinions:
            signals |= _prefixed(name, opinion.signals)
            typicality |= _prefixed(name, opinion.typicality)
        own = self.alone(role, main).log_probabilities
        consensus = self._consensus(parts)
        fused = replace(main, signals=signals, typicality=typicality, class_scores={}, parts=parts, consensus=consensus)
        if not self.decides or consensus is None:
            return replace(fused, log_probabilities=consensus if own is None else own)
        top = consensus.argmax(1)
        signals.pop(OWN_CONFIDENCE, None)  # An audited model's confidence was in another answer.
        return replace(
            fused,
            verbatim=None,
            answers=[main.labels[index] for index in top.tolist()],
            log_probabilities=consensus,
            own_probability=None if own is None else np.exp(own[np.arange(len(top)), top]),
        )

    def alone(self, name: str, outputs: Outputs) -> Outputs:
        """One part's own answers, with probabilities if it gives only scores."""
        if outputs.log_probabilities is not None:
            return outputs
        return replace(outputs, log_probabilities=self._consensus({name: outputs}))

    def second_opinion(self, texts: Sequence[str]) -> np.ndarray | None:
        """The opinions' log probabilities without the main classifier, [N, C]."""
        opinions = list(self._parts.items())[1:]
        return self._consensus({name: part.outputs(texts) for name, part in opinions if not part.needs_answers})

    def _consensus(self, parts: Parts) -> np.ndarray | None:
        weights = self._weights.get(tuple(parts))
        return fuse(class_scores(parts), weights) if weights else None

    def save(self, folder: Path) -> None:
        """The main classifier's files lie in `folder` itself."""
        self.main.save(folder)
        opinions = list(self._parts)[1:]
        for name in opinions:
            self._parts[name].save(folder / "opinions" / name)
        weights = list(self._weights.items())
        write_json(folder / "fusion.json", {"opinions": opinions, "decides": self.decides, "weights": weights})

    @classmethod
    def open(cls, folder: Path, labels: list[str], device: str) -> Self:
        main = Classifier.open(folder, labels, device)
        saved = results.fusion(folder, main.role)
        opinions = {name: Classifier.open(folder / "opinions" / name, labels, device) for name in saved["opinions"]}
        weights = {tuple(names): values for names, values in saved["weights"]}
        return cls.of({main.role: main} | opinions, weights, saved["decides"])


def class_scores(parts: Parts) -> Columns:
    """Everything that a consensus weighs, each [N, C]. A part that gives only answers casts a vote."""
    scores: Columns = {}
    for name, part in parts.items():
        if part.class_scores:
            scores |= _prefixed(name, part.class_scores)
        elif part.log_probabilities is not None:
            scores[name] = part.log_probabilities
        else:
            scores[name] = (part.predicted[:, None] == np.arange(len(part.labels))).astype(float)
    return scores


def fuse(scores: Columns, weights: dict[str, float]) -> np.ndarray:
    """Log probabilities, [N, C]."""
    return log_softmax(np.sum([weight * scores[name] for name, weight in weights.items()], axis=0))


def _prefixed(name: str, columns: Columns) -> Columns:
    return {f"{name}_{key}": values for key, values in columns.items()}
