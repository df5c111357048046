"""The papers' classifier: an ensemble of recurrent networks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from secondguess.classifiers import moments
from secondguess.classifiers.ensemble import without_tf32
from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.classifiers.recurrent.cells import Lstm
from secondguess.classifiers.recurrent.gradients import classifier_statistics
from secondguess.classifiers.recurrent.network import ClassifierNetwork, RecurrentArchitecture
from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.recurrent.stack import Stack
from secondguess.classifiers.recurrent.words import WordEnsemble
from secondguess.classifiers.sampling import Sampling
from secondguess.classifiers.variance import PassMeans
from secondguess.data.batches import Examples, in_order, pad
from secondguess.data.lengths import by_length
from secondguess.data.tokens import Token

TOKENS_PER_BATCH = 4096


class RecurrentEnsemble(RecurrentArchitecture, WordEnsemble):
    kind = "classifiers.recurrent.ensemble"

    _stack: Stack | None = None

    def load_state(self, folder: Path) -> None:
        super().load_state(folder)
        self._stack = Stack(self.networks) if type(self.cell) is Lstm else None

    def use_device(self, device: str) -> None:
        super().use_device(device)
        self._stack = self._stack if device == "cpu" else None

    def sizes(self) -> dict[str, int]:
        return {"words": len(self.vocabulary), "classes": len(self.labels)}

    def examples(self, texts: Sequence[str], targets: Sequence[str]) -> Examples:
        classes = class_numbers(self.labels, targets)
        ids = self.vocabulary.encode(text for text, index in zip(texts, classes, strict=True) if index >= 0)
        return Examples({"ids": ids, "label": list(classes[classes >= 0, None])})

    def classify(self, texts: Sequence[str]) -> Outputs:
        if stack := self._stack:
            return Outputs.of_logits(self.labels, stack.logits(self.vocabulary.encode(texts)))
        logits = self._batched(texts, lambda batch: torch.stack([network(batch) for network in self.networks], dim=1))
        return Outputs.of_logits(self.labels, logits.swapaxes(0, 1))

    def classify_with_gradients(self, texts: Sequence[str]) -> Outputs:
        ids = self.vocabulary.encode(texts)
        statistics = [classifier_statistics(network, ids) for network in self.networks]
        return replace(self.classify(texts), signals=moments.member_mean(statistics))

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The first member's final state."""
        return self._batched(texts, self.networks[0].final_state)

    def sample(self, texts: Sequence[str], settings: Sampling, seed: int) -> PassMeans:
        return _sampler(tuple(self.networks), settings, seed).whole(self.vocabulary.encode(texts))

    def sample_prefixes(self, text: str, settings: Sampling, seed: int) -> tuple[list[Token], PassMeans]:
        tokenizer, sampler = self.vocabulary.tokenizer, _sampler(tuple(self.networks), settings, seed)
        return tokenizer.split(text)[tokenizer.window()], next(sampler.trajectories(self.vocabulary.encode([text])))[1]

    @torch.no_grad()
    @without_tf32()
    def _batched(self, texts: Sequence[str], compute: Callable[[Tensor], Tensor]) -> np.ndarray:
        ids, device = self.vocabulary.encode(texts), self.device
        batches = by_length([len(row) for row in ids], TOKENS_PER_BATCH)
        results = (compute(pad([ids[row] for row in rows], device)) for rows in batches)
        return in_order(batches, results).double().numpy()


@lru_cache(maxsize=2)
def _sampler(networks: tuple[ClassifierNetwork, ...], settings: Sampling, seed: int) -> Sampler:
    """Drawing the masks takes longer than explaining a short text."""
    return Sampler(networks, settings, seed)
