"""A feature turns an ensemble's outputs into named columns, with a value for each text."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from secondguess.classifiers.outputs import Classified, Rewritten
from secondguess.store.component import Component

Columns = dict[str, np.ndarray]


class Feature(Component):
    min_members: ClassVar[int] = 1

    @abstractmethod
    def of_classes(self, outputs: Classified) -> Columns: ...

    def of_rewrites(self, outputs: Rewritten) -> Columns:
        """Override this to support rewriters."""
        raise NotImplementedError

    @classmethod
    def supports_rewriting(cls) -> bool:
        return cls.of_rewrites is not Feature.of_rewrites


def pooled(name: str, sequences: Sequence[np.ndarray]) -> Columns:
    """Pool each text's values over its decoding steps."""
    pools = {"min": np.min, "max": np.max, "mean": np.mean, "var": np.var}
    return {
        f"{name}_{suffix}": np.array([pool(steps.astype(float)) for steps in sequences])  # type: ignore[operator]
        for suffix, pool in pools.items()
    }
