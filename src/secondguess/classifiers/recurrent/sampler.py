"""Monte Carlo dropout for whole texts and for each of their prefixes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from secondguess.classifiers.ensemble import without_tf32
from secondguess.classifiers.recurrent import wide
from secondguess.classifiers.recurrent.blocks import MOST_ROWS
from secondguess.classifiers.recurrent.layers import Direction, last
from secondguess.classifiers.recurrent.network import ClassifierNetwork
from secondguess.classifiers.recurrent.passes import Pass
from secondguess.classifiers.sampling import MAX_PREFIX_WORDS, Sampling
from secondguess.classifiers.variance import PassMeans, RunningMeans
from secondguess.data.batches import in_order, pad
from secondguess.data.lengths import by_length
from secondguess.data.vocabulary import PAD
from secondguess.errors import SecondguessError
from secondguess.seeds import derive
from secondguess.threads import pool_size, thread_pool

TOKENS_PER_BATCH = 4096
SCORES_PER_BATCH = 1 << 19  # tokens times classes, in a wide batch
FEWEST_WIDE = 16  # texts at a position; fewer do not pay for the loop
MOST_STACKED, WIDEST_STACK = 5, 1200  # passes that share that loop, and their texts together
FEW_TOKENS = 256  # Below this, threads would mostly queue for the interpreter.

Read = Callable[[Sequence[Pass]], list[Tensor]]  # each direction's part of the scores, [F, ..., C]
Reader = Callable[[ClassifierNetwork, Tensor, Tensor], Read]  # does the work that a member's passes share


class Sampler:
    def __init__(self, networks: Sequence[ClassifierNetwork], settings: Sampling, seed: int) -> None:
        if not (settings.passes and networks[0].design.has_dropout()):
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

    def whole(self, ids: Sequence[np.ndarray], positions: Sequence[np.ndarray] | None = None) -> PassMeans:
        """[N, C]. Words that name their `positions` in a longer text keep the masks that they had there."""
        batches, sampled = [], []
        for rows, stacked in self._batches([len(row) for row in ids], 2, may_be_wide=not positions):
            fused = partial(self._final, positions and [positions[row] for row in rows])
            batches.append(rows)
            sampled.append(self._means([ids[row] for row in rows], _final_wide if stacked else fused, stacked))
        return PassMeans(*(in_order(batches, field) for field in zip(*sampled, strict=True)))

    def trajectories(self, ids: Sequence[np.ndarray]) -> Iterator[tuple[int, PassMeans]]:
        """Each text's row number and its means after 0, 1, … T words, [T + 1, C]. The order is not that of `ids`."""
        if self.quadratic:
            yield from enumerate(map(self.prefixes, ids))
            return
        for rows, stacked in self._batches([len(row) for row in ids], self.networks[0].output.out_features):
            means = self._means([ids[row] for row in rows], _swept_wide if stacked else self._swept, stacked)
            for column, row in enumerate(rows):
                yield row, means.at(slice(len(ids[row]) + 1), column)

    def prefixes(self, ids: np.ndarray) -> PassMeans:
        """[T + 1, C], from really evaluating each prefix."""
        if len(ids) > MAX_PREFIX_WORDS:
            raise SecondguessError(
                f"The prefix decomposition takes quadratic time and stops at {MAX_PREFIX_WORDS} words; "
                f"this text has {len(ids)}. Use the additive decomposition."
            )
        return self.whole([ids[:length] for length in range(len(ids) + 1)])

    def after(self, ids: Sequence[np.ndarray], stops: Sequence[Sequence[int]]) -> list[PassMeans]:
        """For each text, the means after the true prefixes of the lengths in its `stops`, [K, C]."""
        if not self.networks[0].design.bidirectional:
            found = {row: means.at(torch.tensor(stops[row])) for row, means in self.trajectories(ids)}
            return [found[row] for row in range(len(ids))]
        means = self.whole([text[:length] for text, lengths in zip(ids, stops, strict=True) for length in lengths])
        return [means.at(rows) for rows in torch.arange(len(means.score)).split([len(one) for one in stops])]

    def _batches(self, lengths: list[int], classes: int, may_be_wide: bool = True) -> Iterator[tuple[list[int], int]]:
        """Row numbers, and how many passes to stack if they make a wide batch (longest text first); else 0."""
        may_be_wide &= self.networks[0].output.weight.is_cpu and self.settings.precision == "float32"
        for similar in by_length(lengths, SCORES_PER_BATCH // classes):
            for rows in np.array_split(similar, -(-len(similar) // MOST_ROWS)):
                width = sum(lengths[row] for row in rows) // max(1, lengths[rows[-1]])
                if may_be_wide and width >= FEWEST_WIDE:
                    yield rows[::-1].tolist(), min(MOST_STACKED, WIDEST_STACK // width)
                else:
                    narrow = by_length([lengths[row] for row in rows], TOKENS_PER_BATCH)
                    yield from ((rows[part].tolist(), 0) for part in narrow)

    @torch.no_grad()
    @without_tf32()
    def _means(self, ids: Sequence[np.ndarray], reader: Reader, stacked: int) -> PassMeans:
        """One batch under every pass."""
        running, device = RunningMeans(), self.networks[0].output.weight.device
        batch = pad(ids, device).T.contiguous()  # [T, B]
        workers = pool_size() if device.type == "cpu" else 1
        with thread_pool(workers if batch.numel() > FEW_TOKENS else 1) as each:
            for network, passes in zip(self.networks, self.passes, strict=True):
                read, step = torch.inference_mode()(reader(network, batch, (batch != PAD).sum(0))), stacked or 1
                for parts in each(read, [passes[start : start + step] for start in range(0, len(passes), step)]):
                    for scores in sum(parts, network.output.bias):
                        running.add(scores)
        return running.result()

    @property
    def _dtype(self) -> torch.dtype:
        return getattr(torch, self.settings.precision)

    def _final(
        self, positions: Sequence[np.ndarray] | None, network: ClassifierNetwork, batch: Tensor, lengths: Tensor
    ) -> Read:
        x = network.embedding(batch).to(self._dtype)
        places = pad(positions, batch.device).T if positions else None

        def read(samples: Sequence[Pass]) -> list[Tensor]:
            (sample,) = samples
            sweeps = sample.sweeps(sample.masked(x, places), lengths)
            return [last(states, lengths)[None] @ weight for _, states, weight in sweeps]

        return read

    def _swept(self, network: ClassifierNetwork, batch: Tensor, lengths: Tensor) -> Read:
        x = network.embedding(batch).to(self._dtype)
        real = (batch != PAD)[..., None]

        def read(samples: Sequence[Pass]) -> list[Tensor]:
            (sample,) = samples
            return [
                _running_sums(direction, direction.orient(states @ weight, lengths)[None] * real)
                for direction, states, weight in sample.sweeps(sample.masked(x), lengths)
            ]

        return read


def _final_wide(network: ClassifierNetwork, batch: Tensor, lengths: Tensor) -> Read:
    columns, sides = wide.positions(network.embedding.weight, batch, lengths), range(len(network.recurrent))
    return lambda samples: [wide.final_scores(samples, side, columns, len(lengths)) for side in sides]


def _swept_wide(network: ClassifierNetwork, batch: Tensor, lengths: Tensor) -> Read:
    columns = wide.positions(network.embedding.weight, batch, lengths)
    return lambda samples: [
        _running_sums(direction, wide.word_scores(samples, side, columns, len(lengths)))
        for side, direction in enumerate(network.recurrent.directions)
    ]


def _running_sums(direction: Direction, scores: Tensor) -> Tensor:
    """Equation 2's running sums, [F, T + 1, B, C], from W h at each word, [F, T, B, C], which is zero on padding.

    Forwards, the first i words add up to W h→_i. Backwards they add up to W (h←_1 − h←_{i+1}).
    """
    zero = torch.zeros_like(scores[:, :1])
    return scores[:, :1] - torch.cat([scores, zero], 1) if direction.backwards else torch.cat([zero, scores], 1)
