"""Monte Carlo dropout for whole texts and for each of their prefixes."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from secondguess.classifiers.devices import room
from secondguess.classifiers.network import repeatable
from secondguess.classifiers.recurrent.network import ClassifierNetwork, Direction, last
from secondguess.classifiers.recurrent.passes import Pass, Position, WidePasses, by_position
from secondguess.classifiers.recurrent.stack import MOST_ROWS
from secondguess.classifiers.sampling import MAX_PREFIX_WORDS, Sampling
from secondguess.classifiers.variance import PassMeans, RunningMeans
from secondguess.data.batches import by_length, in_order, pad
from secondguess.data.tokens import PAD
from secondguess.errors import SecondguessError
from secondguess.seeds import derive
from secondguess.threads import pool_size, thread_pool

SCORES_PER_BATCH = 1 << 19  # tokens times classes, in a wide batch
FEWEST_WIDE = 16  # texts at a position; with fewer, the fused kernel beats `WidePasses`
MOST_STACKED, WIDEST_STACK = 5, 1200  # passes in one wide loop, and passes times texts
FEW_TOKENS = 256  # Below this, threads would mostly wait for the GIL.


class Sampler:
    def __init__(self, networks: Sequence[ClassifierNetwork], settings: Sampling, seed: int) -> None:
        if not (settings.passes and networks[0].design.has_dropout()):
            raise SecondguessError("Explanations need dropout passes: train with model.dropout and mc.passes above 0.")
        self.networks = networks if settings.pool else networks[:1]
        self.settings = settings
        self.standard = all(network.is_standard for network in self.networks)
        self.passes = [
            [Pass(network, derive(seed, member, number)) for number in range(settings.passes)]
            for member, network in enumerate(self.networks)
        ]

    @property
    def quadratic(self) -> bool:
        """Whether each prefix needs a sweep of its own. For a standard network that reads forwards, one serves all."""
        bidirectional = self.networks[0].design.bidirectional
        return not self.standard or (bidirectional and self.settings.decomposition == "prefix")

    def whole(self, ids: Sequence[np.ndarray], positions: Sequence[np.ndarray] | None = None) -> PassMeans:
        """[N, C]. Given the words' `positions` in a longer text, they keep the masks of those positions."""
        batches = []
        sampled = []
        for rows, stacked in self._batches([len(row) for row in ids], classes=2, may_be_wide=not positions):
            batches.append(rows)
            moved = [positions[row] for row in rows] if positions else None
            sampled.append(self._means([ids[row] for row in rows], stacked, by_word=False, positions=moved))
        return PassMeans(*(in_order(batches, field) for field in zip(*sampled, strict=True)))

    def trajectories(self, ids: Sequence[np.ndarray]) -> Iterator[tuple[int, PassMeans]]:
        """Each text's row number and its means after 0, 1, … T words, [T + 1, C]. The order is not that of `ids`."""
        if self.quadratic:
            yield from enumerate(map(self.prefixes, ids))
            return
        for rows, stacked in self._batches([len(row) for row in ids], self.networks[0].output.out_features):
            means = self._means([ids[row] for row in rows], stacked, by_word=True)
            for column, row in enumerate(rows):
                yield row, means.at(slice(len(ids[row]) + 1), column)

    def prefixes(self, ids: np.ndarray) -> PassMeans:
        """[T + 1, C], from really evaluating each prefix."""
        if len(ids) > MAX_PREFIX_WORDS:
            remedy = "Use the additive decomposition" if self.standard else "This network has no other, so use 0 passes"
            raise SecondguessError(
                f"The prefix decomposition takes quadratic time and stops at {MAX_PREFIX_WORDS} words; "
                f"this text has {len(ids)}. {remedy}."
            )
        return self.whole([ids[:length] for length in range(len(ids) + 1)])

    def after(self, ids: Sequence[np.ndarray], stops: Sequence[Sequence[int]]) -> list[PassMeans]:
        """For each text, the means after the true prefixes of the lengths in its `stops`, [K, C]."""
        if self.standard and not self.networks[0].design.bidirectional:
            found = {row: means.at(torch.tensor(stops[row])) for row, means in self.trajectories(ids)}
            return [found[row] for row in range(len(ids))]
        means = self.whole([text[:length] for text, lengths in zip(ids, stops, strict=True) for length in lengths])
        by_text = torch.arange(len(means.score)).split([len(lengths) for lengths in stops])
        return [means.at(rows) for rows in by_text]

    def _batches(self, lengths: list[int], classes: int, may_be_wide: bool = True) -> Iterator[tuple[list[int], int]]:
        """Row numbers, and how many passes to stack if they make a wide batch (longest text first); else 0."""
        device = self.networks[0].device
        may_be_wide &= self.standard and device.type == "cpu" and self.settings.precision == "float32"
        for similar in by_length(lengths, SCORES_PER_BATCH * room(device) // classes):
            for rows in np.array_split(similar, math.ceil(len(similar) / (MOST_ROWS * room(device)))):
                width = sum(lengths[row] for row in rows) // max(1, lengths[rows[-1]])
                if may_be_wide and width >= FEWEST_WIDE:
                    yield rows[::-1].tolist(), min(MOST_STACKED, WIDEST_STACK // width)
                else:
                    narrow = by_length([lengths[row] for row in rows], self.networks[0].tokens_per_batch)
                    yield from ((rows[part].tolist(), 0) for part in narrow)

    @torch.no_grad()
    def _means(
        self, ids: Sequence[np.ndarray], stacked: int, by_word: bool, positions: Sequence[np.ndarray] | None = None
    ) -> PassMeans:
        """One batch under every pass: [B, C], or `by_word` after each word, [T + 1, B, C]."""
        device = self.networks[0].device
        batch = pad(ids, device).T.contiguous()  # [T, B]
        indices = pad(positions, device).T if positions else None  # [T, B]
        lengths = (batch != PAD).sum(0)
        dtype = getattr(torch, self.settings.precision)
        step = stacked or 1
        running = RunningMeans()
        workers = pool_size() if device.type == "cpu" and batch.numel() > FEW_TOKENS else 1
        with repeatable(device), thread_pool(workers) as each:
            for network, passes in zip(self.networks, self.passes, strict=True):
                if not self.standard:
                    read = partial(_plain, batch, indices)
                elif stacked:
                    read = partial(_wide, by_position(network.embedding.weight, batch, lengths), len(ids), by_word)
                else:
                    read = partial(_fused, network.embedding(batch).to(dtype), lengths, indices, by_word)
                groups = [passes[start : start + step] for start in range(0, len(passes), step)]
                for group_scores in each(read, groups):
                    for scores in group_scores:
                        running.add(scores)
        return running.result()


cached_sampler = lru_cache(maxsize=2)(Sampler)  # Drawing the masks takes longer than explaining a short text.


@torch.no_grad()
def _plain(batch: Tensor, indices: Tensor | None, samples: Sequence[Pass]) -> Tensor:
    """Each pass's scores, [F, B, C], by the network's own `forward`."""
    return torch.stack([sample.scores(batch, indices) for sample in samples])


@torch.inference_mode()
def _fused(x: Tensor, lengths: Tensor, indices: Tensor | None, by_word: bool, samples: Sequence[Pass]) -> Tensor:
    """One pass's scores, [1, ..., C], from the word vectors `x` [T, B, E], by the cell's fused kernel."""
    (sample,) = samples
    scores = sample.network.output.bias
    for direction, states, weight in sample.sweeps(sample.masked(x, indices), lengths):
        if by_word:
            real = torch.arange(len(x), device=x.device)[:, None] < lengths  # [T, B]
            at_words = direction.orient(states @ weight, lengths) * real[..., None]  # [T, B, C]
            scores = scores + _running_sums(direction, at_words[None])
        else:
            scores = scores + last(states, lengths)[None] @ weight
    return scores


@torch.inference_mode()
def _wide(columns: list[Position], texts: int, by_word: bool, samples: Sequence[Pass]) -> Tensor:
    """Several passes' scores, [F, ..., C], a position at a time."""
    network = samples[0].network
    scores = network.output.bias
    for side, direction in enumerate(network.recurrent.directions):
        passes = WidePasses(samples, side)
        if by_word:
            scores = scores + _running_sums(direction, passes.word_scores(columns, texts))
        else:
            scores = scores + passes.final_scores(columns, texts)
    return scores


def _running_sums(direction: Direction, scores: Tensor) -> Tensor:
    """Equation 2's running sums, [F, T + 1, B, C], from W h at each word, [F, T, B, C], which is zero on padding.

    Forwards, the first i words add up to W h→_i. Backwards they add up to W (h←_1 − h←_{i+1}).
    """
    zero = torch.zeros_like(scores[:, :1])
    if direction.backwards:
        return scores[:, :1] - torch.cat([scores, zero], 1)
    return torch.cat([zero, scores], 1)
