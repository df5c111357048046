"""Monte Carlo dropout for whole texts and for each of their prefixes."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from secondguess.component import Count, Natural, Settings
from secondguess.data.batches import by_length, in_order, pad
from secondguess.data.vocabulary import PAD
from secondguess.errors import SecondguessError
from secondguess.models.classifier import ClassifierNetwork
from secondguess.models.layers import last
from secondguess.seeds import derive
from secondguess.uncertainty.passes import Pass
from secondguess.uncertainty.variance import Belief, RunningBelief

TOKENS_PER_BATCH = 8192
MAX_PREFIX_WORDS = 1000


class Sampling(Settings):
    """The `mc` keys."""

    passes: Natural = 50
    pool: bool = False  # sample every member, `passes` times each, instead of the first
    decomposition: Literal["additive", "prefix"] = "additive"
    precision: Literal["float32", "bfloat16"] = "float32"
    max_texts: Count | None = None  # of the test split, for the `mc_dropout` metrics


class Sampler:
    def __init__(self, networks: Sequence[ClassifierNetwork], settings: Sampling, seed: int) -> None:
        if not (settings.passes and networks[0].design.has_dropout):
            raise SecondguessError("Explanations need dropout passes: train with model.dropout and mc.passes above 0.")
        self.networks = networks if settings.pool else networks[:1]
        self.settings = settings
        self.passes = [
            [Pass(network, derive(seed, member, number)) for number in range(settings.passes)]
            for member, network in enumerate(self.networks)
        ]

    @property
    def quadratic(self) -> bool:
        """A cell that only reads forwards has seen exactly the prefix, so there one sweep gives the same answer."""
        return self.settings.decomposition == "prefix" and self.networks[0].design.bidirectional

    @torch.no_grad()
    def whole(self, ids: Sequence[np.ndarray], positions: Sequence[np.ndarray] | None = None) -> Belief:
        """[N, C]. Words that name their `positions` in a longer text keep the masks that they had there."""
        batches = by_length([len(row) for row in ids], TOKENS_PER_BATCH)
        beliefs = []
        for rows in batches:
            running = RunningBelief()
            places = pad([positions[row] for row in rows]).T if positions else None
            for network, lengths, sweeps in self._samples([ids[row] for row in rows], places):
                running.add(sum((last(states, lengths) @ weight for states, weight in sweeps), network.output.bias))
            beliefs.append(running.result())
        return Belief(*(in_order(batches, field) for field in zip(*beliefs, strict=True)))

    def trajectories(self, ids: Sequence[np.ndarray]) -> Iterator[tuple[int, Belief]]:
        """Each text's row number and its belief after 0, 1, … T words, [T + 1, C]. Short texts come first."""
        if self.quadratic:
            yield from enumerate(map(self.prefixes, ids))
            return
        for rows in by_length([len(row) for row in ids], TOKENS_PER_BATCH):
            belief = self._additive([ids[row] for row in rows])
            for column, row in enumerate(rows):
                yield row, belief.at(slice(len(ids[row]) + 1), column)

    def prefixes(self, ids: np.ndarray) -> Belief:
        """[T + 1, C], from really evaluating each prefix."""
        if len(ids) > MAX_PREFIX_WORDS:
            raise SecondguessError(
                f"The prefix decomposition takes quadratic time and stops at {MAX_PREFIX_WORDS} words; "
                f"this text has {len(ids)}. Use the additive decomposition."
            )
        return self.whole([ids[:length] for length in range(len(ids) + 1)])

    def after(self, ids: Sequence[np.ndarray], stops: Sequence[Sequence[int]]) -> list[Belief]:
        """For each text, the belief after the true prefixes of the lengths in its `stops`, [K, C]."""
        if not self.networks[0].design.bidirectional:
            found = {row: belief.at(torch.tensor(stops[row])) for row, belief in self.trajectories(ids)}
            return [found[row] for row in range(len(ids))]
        belief = self.whole([text[:length] for text, lengths in zip(ids, stops, strict=True) for length in lengths])
        return [belief.at(rows) for rows in torch.arange(len(belief.score)).split([len(one) for one in stops])]

    @torch.no_grad()
    def _additive(self, ids: Sequence[np.ndarray]) -> Belief:
        """Equation 2's running sums, [T + 1, B, C].

        Forwards, the first i words add up to W h→_i. Backwards they add up to W (h←_1 − h←_{i+1}).
        """
        running = RunningBelief()
        for network, lengths, sweeps in self._samples(ids, None):
            scores: Tensor = network.output.bias
            for direction, (states, weight) in zip(network.recurrent.directions, sweeps, strict=True):
                part = direction.orient(states @ weight, lengths)  # [T, B, C]
                zero = torch.zeros_like(part[:1])
                if direction.backwards:
                    part = part * (torch.arange(len(part), device=part.device)[:, None] < lengths)[..., None]
                    scores = scores + part[:1] - torch.cat([part, zero])
                else:
                    scores = scores + torch.cat([zero, part])
            running.add(scores)
        return running.result()

    def _samples(
        self, ids: Sequence[np.ndarray], places: Tensor | None
    ) -> Iterator[tuple[ClassifierNetwork, Tensor, list[tuple[Tensor, Tensor]]]]:
        precision = getattr(torch, self.settings.precision)
        for network, passes in zip(self.networks, self.passes, strict=True):
            batch = pad(ids, network.output.weight.device).T.contiguous()  # [T, B]
            lengths = (batch != PAD).sum(0)
            x = network.embedding(batch).to(precision)
            masked = torch.empty_like(x)
            for sample in passes:
                if places is None:
                    mask = sample.embedding_mask(len(x))[:, None]
                else:
                    mask = sample.embedding_mask(int(places.max()) + 1)[places]
                yield network, lengths, sample.sweeps(torch.mul(x, mask.to(precision), out=masked), lengths)
