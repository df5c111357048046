"""All the members' LSTMs in one NumPy loop, for a loaded run on a CPU.

torch's kernel is set up anew for each member, which for one text takes longer than the arithmetic. And it projects
every word, where this projects each distinct one. It rounds differently, so a run is fitted and tested without it.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from secondguess.classifiers.recurrent.layers import Direction
from secondguess.classifiers.recurrent.network import ClassifierNetwork
from secondguess.data.lengths import by_length

WORDS = 5120  # in a chunk, where a text counts as 20 at least


class _Weights(NamedTuple):
    """The gates are in the order enter, forget, show, candidate. σ(x) = (1 + tanh(x / 2)) / 2, so the first three
    are halved, and one tanh serves all four."""

    inputs: np.ndarray  # [M, E, 4 H]
    hidden: np.ndarray  # [M, H, 4 H]
    bias: np.ndarray  # [M, 1, 4 H]


class Stack:
    def __init__(self, networks: Sequence[ClassifierNetwork]) -> None:
        self.embeddings = [network.embedding.weight.numpy() for network in networks]
        self.sides = [_weights(side) for side in zip(*(one.recurrent.directions for one in networks), strict=True)]
        self.weight = np.stack([network.output.weight.numpy().T for network in networks])  # [M, directions * H, C]
        self.bias = np.stack([network.output.bias.numpy()[None] for network in networks])

    def logits(self, ids: Sequence[np.ndarray]) -> np.ndarray:
        """[M, N, C]"""
        lengths = [len(row) for row in ids]
        counted = [max(length, 20) for length in lengths]
        chunks = [sorted(rows, key=lambda row: -lengths[row]) for rows in by_length(counted, WORDS)]
        texts = [[ids[row] for row in rows] for rows in chunks]
        if len(chunks) == 1:
            states = [self._final_states(texts[0])]
        else:  # A thread for each chunk does better than several for each product.
            with ThreadPoolExecutor(min(torch.get_num_threads(), 16)) as pool, threadpool_limits(1, "blas"):
                states = list(pool.map(self._final_states, texts))
        final = np.concatenate(states, axis=1)[:, np.argsort(np.concatenate(chunks))]
        return (final @ self.weight + self.bias).astype(float)

    def _final_states(self, ids: list[np.ndarray]) -> np.ndarray:
        """[M, B, directions * H], for texts that come longest first."""
        words, which = np.unique(np.concatenate(ids), return_inverse=True)
        x, lengths = np.stack([table[words] for table in self.embeddings]), np.array([len(row) for row in ids])
        steps, ends = np.arange(lengths[0])[:, None], lengths.cumsum()
        real = steps < lengths  # [T, B]
        orders = ends - lengths + steps, ends - 1 - steps  # forwards, and backwards
        final = [
            _sweep(x @ side.inputs + side.bias, side.hidden, which[order[real]], real.sum(1).tolist(), len(ids))
            for side, order in zip(self.sides, orders, strict=False)
        ]
        return np.concatenate(final, axis=2)


def _sweep(projected: np.ndarray, hidden: np.ndarray, words: np.ndarray, counts: list[int], texts: int) -> np.ndarray:
    """At each step, the next of `counts` says how many texts are still going, and so how many `words` to read."""
    (members, size, _), start = hidden.shape, 0
    states, memories = np.zeros((2, members, texts, size), np.float32)
    for count in counts:
        h, memory = states[:, :count], memories[:, :count]
        gates = projected.take(words[start : (start := start + count)], axis=1)  # [M, n, 4 H]
        gates += h @ hidden
        sigmoids = np.tanh(gates, out=gates)[..., : 3 * size] * 0.5
        sigmoids += 0.5
        memory *= sigmoids[..., size : 2 * size]
        memory += sigmoids[..., :size] * gates[..., 3 * size :]
        np.multiply(sigmoids[..., 2 * size :], np.tanh(memory), out=h)
    return states


def _weights(members: Sequence[Direction]) -> _Weights:
    def arranged(matrix: np.ndarray) -> np.ndarray:
        enter, forget, candidate, show = np.split(matrix, 4)
        return np.concatenate([enter / 2, forget / 2, show / 2, candidate]).T

    parts = ((one.w_ih, one.w_hh, (one.b_ih + one.b_hh)[:, None]) for one in members)
    stacked = ([arranged(matrix.numpy()) for matrix in kind] for kind in zip(*parts, strict=True))
    return _Weights(*map(np.ascontiguousarray, stacked))
