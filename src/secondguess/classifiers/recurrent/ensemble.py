"""Trained members with their vocabulary: from texts to outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import save

from secondguess.classifiers.network import Architecture
from secondguess.classifiers.outputs import Classified, Rewrite, Rewritten
from secondguess.data.batches import by_length, in_order, pad
from secondguess.data.tokens import fold, join
from secondguess.data.vocabulary import END, Vocabulary
from secondguess.rewriting.decoding import beam_search
from secondguess.rewriting.pointer import PointerGenerator, number_words
from secondguess.store.files import read_json, write_json

TOKENS_PER_BATCH = 4096


@dataclass(frozen=True)
class Ensemble:
    architecture: Architecture
    vocabulary: Vocabulary
    labels: list[str]  # none for a rewriter
    networks: Sequence[Any] = field(default_factory=list)

    @property
    def sizes(self) -> dict[str, int]:
        return {"words": len(self.vocabulary)} | ({"classes": len(self.labels)} if self.labels else {})

    @property
    def device(self) -> torch.device:
        return self.networks[0].embedding.weight.device

    def with_members(self, weights: Sequence[Path], device: str) -> Self:
        if device == "cuda":  # With TF32's short mantissa, a text's result would depend on its batch.
            torch.backends.cudnn.allow_tf32 = False
        return replace(self, networks=[self.architecture.trained(path, **self.sizes).to(device) for path in weights])

    @torch.no_grad()
    def classify(self, texts: Sequence[str]) -> Classified:
        ids = self.vocabulary.encode(texts)
        batches = by_length([len(row) for row in ids], TOKENS_PER_BATCH)
        padded = (pad([ids[row] for row in rows], self.device) for rows in batches)
        scores = (torch.stack([network(batch) for network in self.networks], dim=1) for batch in padded)
        return Classified(self.networks, ids, in_order(batches, scores).transpose(0, 1).double().numpy())

    @torch.no_grad()
    def rewrite(self, texts: Sequence[str]) -> Rewritten:
        """Decode `texts` as one batch, then replay the result to get each member's distributions."""
        assert isinstance(self.architecture, PointerGenerator)
        tokenizer = self.vocabulary.tokenizer
        tokens = [tokenizer.split(text)[tokenizer.window()] for text in texts]
        folded = [[fold(token.text) for token in row] for row in tokens]
        sources = [number_words(self.vocabulary, words, words) for words in folded]
        batch = pad(sources, self.device)
        targets = beam_search(self.networks, batch, self.architecture.beam_size)
        steps = [network(batch, pad(targets, self.device)) for network in self.networks]
        distributions = torch.stack([step.distribution(batch) for step in steps], dim=1).cpu().numpy()
        p_gen = torch.stack([step.gate[..., 0] for step in steps]).mean(0).cpu().numpy()
        rewrites = [
            Rewrite(
                join(self._words(target, folded[row]), tokens[row]),
                source,
                target,
                distributions[row, :, : len(target), : len(self.vocabulary) + len(source)],
                p_gen[row, : len(target)],
            )
            for row, (source, target) in enumerate(zip(sources, targets, strict=True))
        ]
        return Rewritten(self.networks, rewrites)

    def _words(self, target: np.ndarray, source: list[str]) -> list[str]:
        known = self.vocabulary.words
        return [known[word] if word < len(known) else source[word - len(known)] for word in target if word != END]

    def save(self, folder: Path) -> None:
        description = {"architecture": self.architecture.describe(), "members": len(self.networks)}
        write_json(folder / "ensemble.json", description)
        write_json(folder / "labels.json", self.labels)
        self.vocabulary.save(folder)
        for index, network in enumerate(self.networks):
            (folder / f"member-{index}.safetensors").write_bytes(save(network.state_dict()))

    @classmethod
    def load(cls, folder: Path, device: str) -> Self:
        saved = read_json(folder / "ensemble.json")
        empty = cls(
            Architecture.restore(saved["architecture"]), Vocabulary.load(folder), read_json(folder / "labels.json")
        )
        return empty.with_members([folder / f"member-{index}.safetensors" for index in range(saved["members"])], device)
