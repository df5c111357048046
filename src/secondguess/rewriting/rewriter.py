"""An ensemble of pointer-generators as a classifier whose answers are texts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch

from secondguess.classifiers import moments
from secondguess.classifiers.network import repeatable
from secondguess.classifiers.outputs import Columns, Outputs
from secondguess.classifiers.recurrent.words import WordEnsemble
from secondguess.confidence.features import divergences
from secondguess.data.batches import Examples, pad
from secondguess.data.tokens import END, Tokenizer, join
from secondguess.files.labels import fold
from secondguess.rewriting.pointer import PointerGenerator, beam_search, number_words, rewriter_statistics


class Rewrite(NamedTuple):
    text: str
    source: np.ndarray  # [S]
    target: np.ndarray  # [T], the decoded ids with END
    distributions: np.ndarray  # [M, T, V + S]
    p_gen: np.ndarray  # [T], the members' mean


class Rewriter(PointerGenerator, WordEnsemble):
    kind = "rewriting.rewriter"
    task = "rewriting"
    chunk = (64, 100)

    def for_training(self) -> Self:
        return self.model_copy(update={"beam_size": 1})

    def prepare(self, tokenizer: Tokenizer, texts: Sequence[str], targets: Sequence[str]) -> None:
        super().prepare(tokenizer, [*texts, *targets], [])

    def sizes(self) -> dict[str, int]:
        return {"words": len(self.vocabulary)}

    def examples(self, texts: Sequence[str], targets: Sequence[str]) -> Examples:
        vocabulary = self.vocabulary
        ids = []
        wanted = []
        for text, target in zip(texts, targets, strict=True):
            source = vocabulary.tokenizer.words(text)
            ids.append(number_words(vocabulary, source, source))
            wanted.append(number_words(vocabulary, source, vocabulary.tokenizer.words(target)))
        return Examples({"ids": ids, "target": wanted})

    def classify(self, texts: Sequence[str]) -> Outputs:
        return outputs_of(self.rewrite(texts))

    def classify_with_gradients(self, texts: Sequence[str]) -> Outputs:
        rewrites = self.rewrite(texts)
        statistics = [
            torch.cat([rewriter_statistics(network, rewrite.source, rewrite.target) for rewrite in rewrites])
            for network in self.networks
        ]
        outputs = outputs_of(rewrites)
        return replace(outputs, signals=outputs.signals | moments.member_mean(statistics))

    @torch.no_grad()
    def rewrite(self, texts: Sequence[str]) -> list[Rewrite]:
        """Decode `texts` as one batch, then replay the result to get each member's distributions."""
        tokenizer = self.vocabulary.tokenizer
        tokens = [tokenizer.split(text)[tokenizer.window()] for text in texts]
        folded = [[fold(token.text) for token in row] for row in tokens]
        sources = [number_words(self.vocabulary, words, words) for words in folded]
        batch = pad(sources, self.networks[0].device)
        with repeatable(batch.device):
            targets = beam_search(self.networks, batch, self.beam_size)
            steps = [network(batch, pad(targets, batch.device)) for network in self.networks]
            distributions = torch.stack([step.distribution(batch) for step in steps], dim=1).cpu().numpy()
        p_gen = torch.stack([step.gate[..., 0] for step in steps]).mean(0).cpu().numpy()
        return [
            Rewrite(
                text=join(self._words(target, folded[row]), tokens[row]),
                source=source,
                target=target,
                distributions=distributions[row, :, : len(target), : len(self.vocabulary) + len(source)],
                p_gen=p_gen[row, : len(target)],
            )
            for row, (source, target) in enumerate(zip(sources, targets, strict=True))
        ]

    def _words(self, target: np.ndarray, source: list[str]) -> list[str]:
        known = self.vocabulary.words
        return [known[word] if word < len(known) else source[word - len(known)] for word in target if word != END]


def outputs_of(rewrites: list[Rewrite]) -> Outputs:
    """The sequence's probability, and each step's values pooled over the sequence."""
    chosen = [_probabilities(rewrite) for rewrite in rewrites]
    total = np.array([np.log(steps.clip(1e-300, 1)).sum() for steps in chosen])
    kl = [divergences(np.log(rewrite.distributions.clip(min=1e-37), dtype=float)) for rewrite in rewrites]
    signals = (
        _pooled("max_prob", [rewrite.distributions.mean(0).max(1) for rewrite in rewrites])
        | _pooled("p_gen", [rewrite.p_gen for rewrite in rewrites])
        | _pooled("mean_kl", [mean for mean, _ in kl])
        | _pooled("var_kl", [variance for _, variance in kl])
        | {"length_normalised": np.exp(total / [len(steps) for steps in chosen])}
    )
    answers = [rewrite.text for rewrite in rewrites]
    return Outputs(answers=answers, labels=[], signals=signals, own_probability=np.exp(total))


def _probabilities(rewrite: Rewrite) -> np.ndarray:
    """The members' mean probability of each decoded word, [T]."""
    steps = np.arange(len(rewrite.target))
    return rewrite.distributions[:, steps, rewrite.target].astype(float).mean(0)


def _pooled(name: str, sequences: Sequence[np.ndarray]) -> Columns:
    return {
        f"{name}_{pool}": np.array([getattr(steps.astype(float), pool)() for steps in sequences])
        for pool in ("min", "max", "mean", "var")
    }
