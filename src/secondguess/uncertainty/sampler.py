"""Monte Carlo dropout for whole texts and for each of their prefixes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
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
from secondguess.threads import side_by_side
from secondguess.uncertainty.passes import Pass, Sweep
from secondguess.uncertainty.variance import Belief, RunningBelief

TOKENS_PER_BATCH = 4096
MAX_PREFIX_WORDS = 1000
MAX_THREADS = 16  # Each holds a batch's activations.
FEW_TOKENS = 256  # Below this, threads would mostly queue for the interpreter.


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

    def whole(self, ids: Sequence[np.ndarray], positions: Sequence[np.ndarray] | None = None) -> Belief:
        """[N, C]. Words that name their `positions` in a longer text keep the masks that they had there."""
        batches = by_length([len(row) for row in ids], TOKENS_PER_BATCH)
        beliefs = [
            self._belief([ids[row] for row in rows], _final_scores, positions and [positions[row] for row in rows])
            for rows in batches
        ]
        return Belief(*(in_order(batches, field) for field in zip(*beliefs, strict=True)))

    def trajectories(self, ids: Sequence[np.ndarray]) -> Iterator[tuple[int, Belief]]:
        """Each text's row number and its belief after 0, 1, … T words, [T + 1, C]. Short texts come first."""
        if self.quadratic:
            yield from enumerate(map(self.prefixes, ids))
            return
        for rows in by_length([len(row) for row in ids], TOKENS_PER_BATCH):
            belief = self._belief([ids[row] for row in rows], _running_scores)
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

    def _belief(
        self,
        ids: Sequence[np.ndarray],
        read_out: Callable[[Sweep, Tensor], Tensor],
        positions: Sequence[np.ndarray] | None = None,
    ) -> Belief:
        """One batch under every pass. `read_out` gives a direction's part of the scores."""
        running, device = RunningBelief(), self.networks[0].output.weight.device
        batch = pad(ids, device).T.contiguous()  # [T, B]
        lengths = (batch != PAD).sum(0)
        places = pad(positions, device).T if positions else None

        def scores(x: Tensor, sample: Pass) -> Tensor:
            if places is None:
                mask = sample.embedding_mask(len(x))[:, None]
            else:
                mask = sample.embedding_mask(int(places.max()) + 1)[places]
            with torch.no_grad():
                parts = [read_out(sweep, lengths) for sweep in sample.sweeps(x * mask.to(x.dtype), lengths)]
            return sum(parts, sample.network.output.bias)

        workers = min(torch.get_num_threads(), MAX_THREADS) if device.type == "cpu" else 1
        with side_by_side(workers if batch.numel() > FEW_TOKENS else 1) as each:
            for network, passes in zip(self.networks, self.passes, strict=True):
                x = network.embedding(batch).to(getattr(torch, self.settings.precision))
                for found in each(partial(scores, x), passes):
                    running.add(found)
        return running.result()


def _final_scores(sweep: Sweep, lengths: Tensor) -> Tensor:
    """[B, C]"""
    return last(sweep.states, lengths) @ sweep.output_weight


def _running_scores(sweep: Sweep, lengths: Tensor) -> Tensor:
    """Equation 2's running sums, [T + 1, B, C].

    Forwards, the first i words add up to W h→_i. Backwards they add up to W (h←_1 − h←_{i+1}).
    """
    part = sweep.direction.orient(sweep.states @ sweep.output_weight, lengths)  # [T, B, C]
    zero = torch.zeros_like(part[:1])
    if not sweep.direction.backwards:
        return torch.cat([zero, part])
    part = part * (torch.arange(len(part), device=part.device)[:, None] < lengths)[..., None]
    return part[:1] - torch.cat([part, zero])
