"""All the members' LSTMs in one NumPy loop, for a loaded run on a CPU.

torch's kernel is set up anew for each member, which for one text takes longer than the arithmetic. And it projects
every word, where this projects each distinct one. It rounds differently, so a run is fitted and tested without it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from secondguess.classifiers.recurrent.blocks import MOST_ROWS, lstm_blocks, lstm_step, split
from secondguess.data.lengths import by_length
from secondguess.threads import pool_size, thread_pool

WORDS = 32  # Texts up to this long come in chunks of MOST_ROWS, and longer ones in smaller chunks.


class _Weights(NamedTuple):
    """One direction's weights of all members, laid out by `lstm_blocks`."""

    inputs: np.ndarray  # [M, G, E, w]
    hidden: np.ndarray  # [M, G, H, w]
    bias: np.ndarray  # [M, G, 1, w]


class _Reading(NamedTuple):
    """A chunk of texts, in the order that one direction reads them."""

    words: np.ndarray  # those of the first step, then those of the second, and so on
    counts: list[int]  # of the texts that are still going at each step
    texts: int


class Stack:
    def __init__(self, members: Sequence[dict[str, np.ndarray]], bidirectional: bool) -> None:
        """Each member is the state dict of a `ClassifierNetwork`."""
        self.embeddings = [one["embedding.weight"] for one in members]
        self.sides = [_weights(members, f"recurrent.{side}.") for side in range(1 + bidirectional)]
        self.weight = np.stack([one["output.weight"].T for one in members])  # [M, directions * H, C]
        self.bias = np.stack([one["output.bias"][None] for one in members])

    def logits(self, ids: Sequence[np.ndarray]) -> np.ndarray:
        """[M, N, C]"""
        lengths = np.array([len(row) for row in ids])
        words, which = np.unique(np.concatenate(ids), return_inverse=True)
        order, ends = lengths.argsort(kind="stable"), lengths.cumsum()
        chunks = [order[rows[::-1]] for rows in by_length(lengths[order].clip(WORDS).tolist(), MOST_ROWS * WORDS)]
        readings = [_readings(which, ends[rows], lengths[rows]) for rows in chunks]
        if len(chunks) == 1:
            final = self._final_states(slice(None), words, readings, map)
        else:  # One member at a time, so that a step's gates stay in the processor's cache.
            with thread_pool(pool_size()) as each:
                members = (slice(one, one + 1) for one in range(len(self.embeddings)))
                final = np.concatenate([self._final_states(one, words, readings, each) for one in members])
        return (final[:, np.argsort(np.concatenate(chunks))] @ self.weight + self.bias).astype(float)

    def _final_states(
        self, members: slice, words: np.ndarray, readings: list[tuple[_Reading, _Reading]], each: Callable[..., Any]
    ) -> np.ndarray:
        """[M, N, directions * H], in the order of the chunks."""
        x, final = np.stack([table[words] for table in self.embeddings[members]]), []
        parts = [x[:, None, start : start + MOST_ROWS] for start in range(0, len(words) or 1, MOST_ROWS)]
        for side, chunks in zip(self.sides, zip(*readings, strict=True), strict=False):
            projected = np.concatenate([*each(partial(_project, side, members), parts)], axis=2)
            final.append(np.concatenate([*each(partial(_sweep, projected, side.hidden[members]), chunks)], axis=1))
        return np.concatenate(final, axis=2)


def _readings(which: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> tuple[_Reading, _Reading]:
    """Forwards and backwards, for texts that come longest first and have these `ends` in `which`."""
    steps = np.arange(lengths[0])[:, None]
    real = steps < lengths  # [T, B]
    shared = real.sum(1).tolist(), len(lengths)
    return _Reading(which[(ends - lengths + steps)[real]], *shared), _Reading(which[(ends - 1 - steps)[real]], *shared)


def _project(side: _Weights, members: slice, x: np.ndarray) -> np.ndarray:
    """[M, 1, U, E] to [M, G, U, w]"""
    projected = x @ side.inputs[members]
    projected += side.bias[members]
    return projected


def _sweep(projected: np.ndarray, hidden: np.ndarray, reading: _Reading) -> np.ndarray:
    """The final states, [M, B, H]."""
    (members, _, size, _), (words, counts, texts), start = hidden.shape, reading, 0
    states = np.zeros((members, texts, size), np.float32)
    by_block = split(states, size)
    memory = np.zeros(by_block.shape, np.float32)
    for count in counts:
        gates = projected.take(words[start : start + count], axis=2)  # [M, G, n, w]
        if start:
            gates += states[:, None, :count] @ hidden
        start, memory = start + count, np.ascontiguousarray(memory[:, :, :count])
        lstm_step(gates, memory, by_block[:, :, :count])
    return states


def _weights(members: Sequence[dict[str, np.ndarray]], prefix: str) -> _Weights:
    w_ih, w_hh, b_ih, b_hh = (np.stack([one[prefix + k] for one in members]) for k in ("w_ih", "w_hh", "b_ih", "b_hh"))
    return _Weights(lstm_blocks(w_ih.mT), lstm_blocks(w_hh.mT), lstm_blocks((b_ih + b_hh)[:, None]))
