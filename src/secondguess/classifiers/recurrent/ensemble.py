"""The papers' classifier: an ensemble of recurrent networks. Only the methods that need torch import it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from secondguess.classifiers.heads import Linear
from secondguess.classifiers.outputs import Outputs
from secondguess.classifiers.recurrent.cells import Lstm
from secondguess.classifiers.recurrent.stack import Stack
from secondguess.classifiers.recurrent.words import RecurrentArchitecture, WordEnsemble
from secondguess.classifiers.sampling import Sampling
from secondguess.data.tokens import Token

if TYPE_CHECKING:
    from secondguess.classifiers.network import Network
    from secondguess.classifiers.recurrent.sampler import Sampler
    from secondguess.classifiers.variance import PassMeans


class RecurrentEnsemble(RecurrentArchitecture, WordEnsemble):
    kind = "classifiers.recurrent.ensemble"
    signal_names = ("energy",)

    _stack: Stack

    def check(self) -> None:
        if type(self).build is not RecurrentEnsemble.build:
            self.build(words=10, classes=3).eval().require_ignoring_padding(np.arange(3, 10))

    def build(self, **sizes: int) -> "Network":
        from secondguess.classifiers.recurrent.network import ClassifierNetwork

        return ClassifierNetwork(self, **sizes)

    def sizes(self) -> dict[str, int]:
        return {"words": len(self.vocabulary), "classes": len(self.labels)}

    @property
    def _runs_in_numpy(self) -> bool:
        """`Stack` reads a loaded run's weights, and knows only our own classes. A subclass may compute anything."""
        parts = type(self), type(self.cell), type(self.head)
        return bool(self._weights) and parts == (RecurrentEnsemble, Lstm, Linear)

    def load_state(self, folder: Path) -> None:
        super().load_state(folder)
        if self._runs_in_numpy:
            self._stack = Stack(self._weights, self.bidirectional)

    def classify(self, texts: Sequence[str]) -> Outputs:
        ids = self.encode(texts)
        if self._runs_in_numpy:
            return Outputs.of_logits(self.labels, self._stack.logits(ids))
        return Outputs.of_logits(self.labels, np.stack([network.infer(network, ids) for network in self.networks]))

    def classify_with_gradients(self, texts: Sequence[str]) -> Outputs:
        from secondguess.classifiers.moments import member_mean
        from secondguess.classifiers.recurrent.gradients import classifier_statistics

        ids = self.encode(texts)
        statistics = [classifier_statistics(network, ids) for network in self.networks]
        return replace(self.classify(texts), signals=member_mean(statistics))

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The first member's final state."""
        return self.networks[0].infer(self.networks[0].final_state, self.encode(texts))

    def sampler(self, settings: Sampling, seed: int) -> "Sampler":
        from secondguess.classifiers.recurrent.sampler import cached_sampler

        return cached_sampler(tuple(self.networks), settings, seed)

    def sample(self, texts: Sequence[str], settings: Sampling, seed: int) -> "PassMeans":
        return self.sampler(settings, seed).whole(self.encode(texts))

    def sample_prefixes(self, text: str, settings: Sampling, seed: int) -> tuple[list[Token], "PassMeans"]:
        tokenizer = self.vocabulary.tokenizer
        _, means = next(self.sampler(settings, seed).trajectories(self.encode([text])))
        return tokenizer.split(text)[tokenizer.window()], means
