"""All the members' LSTMs in one NumPy loop, for a loaded run on a CPU.

torch's kernel is set up anew for each member, which for one text takes longer than the arithmetic. And it projects
every word, where this projects each distinct one. It rounds differently, so a run is fitted and tested without it.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from secondguess.data.batches import by_length
from secondguess.threads import Map, pool_size, thread_pool

MOST_ROWS = 240  # texts in a step, so that its gates stay in the processor's cache
WORDS = 32  # Texts up to this long come in chunks of MOST_ROWS, and longer ones in smaller chunks.


def by_gate(matrix: np.ndarray) -> np.ndarray:
    """An LSTM's weights [..., K, 4 H] as `lstm_step` needs them, [..., 4, K, H].

    2σ(x) = 1 + tanh(x / 2), so the three sigmoid gates are halved and put first, and one tanh serves all four.
    """
    input_gate, forget_gate, candidate, output_gate = np.split(matrix, 4, axis=-1)
    return np.ascontiguousarray(np.stack([input_gate / 2, forget_gate / 2, output_gate / 2, candidate], axis=-3))


def lstm_step(gates: np.ndarray, memory: np.ndarray, output: np.ndarray) -> None:
    """`Lstm.step` in place. From `gates` [M, 4, n, H], advance `memory` and fill `output`, both [M, n, H]."""
    gates = np.tanh(gates, out=gates).swapaxes(0, 1)
    gates[:3] += 1  # Each of these is now twice its gate.
    input_gate, forget_gate, output_gate, candidate = gates
    candidate *= input_gate
    memory *= forget_gate
    memory += candidate
    memory *= 0.5
    output_gate *= np.tanh(memory, out=candidate)
    np.multiply(output_gate, 0.5, out=output)


class _Weights(NamedTuple):
    """One direction's weights of all members."""

    inputs: np.ndarray  # [M, 4, E, H]
    hidden: np.ndarray  # [M, 4, H, H]
    bias: np.ndarray  # [M, 4, 1, H]


class _Reading(NamedTuple):
    """A chunk of texts, in the order that one direction reads them."""

    words: np.ndarray  # those of the first step, then those of the second, and so on
    counts: list[int]  # of the texts that are still going at each step
    texts: int


class Stack:
    def __init__(self, members: Sequence[dict[str, np.ndarray]], bidirectional: bool) -> None:
        """Each member is the state dict of a `ClassifierNetwork`."""
        self.embeddings = [member["embedding.weight"] for member in members]
        self.sides = [_weights(members, side) for side in range(2 if bidirectional else 1)]
        self.weight = np.stack([member["output.weight"].T for member in members])  # [M, directions * H, C]
        self.bias = np.stack([member["output.bias"][None] for member in members])  # [M, 1, C]

    def logits(self, ids: Sequence[np.ndarray]) -> np.ndarray:
        """[M, N, C]"""
        lengths = np.array([len(row) for row in ids])
        ends = lengths.cumsum()
        words, which = np.unique(np.concatenate(ids), return_inverse=True)
        order = lengths.argsort(kind="stable")
        similar = by_length(lengths[order].clip(WORDS).tolist(), MOST_ROWS * WORDS)
        chunks = [order[rows[::-1]] for rows in similar]  # each with its longest text first
        readings = [
            [_reading(which, ends[rows], lengths[rows], backwards=side == 1) for rows in chunks]
            for side in range(len(self.sides))
        ]
        if len(chunks) == 1:
            final = self._final_states(slice(None), words, readings, map)
        else:  # One member at a time, so that a step's gates stay in the processor's cache.
            with thread_pool(pool_size()) as each:
                members = (slice(index, index + 1) for index in range(len(self.embeddings)))
                final = np.concatenate([self._final_states(member, words, readings, each) for member in members])
        final = final[:, np.argsort(np.concatenate(chunks))]
        return (final @ self.weight + self.bias).astype(float)

    def _final_states(self, members: slice, words: np.ndarray, readings: list[list[_Reading]], each: Map) -> np.ndarray:
        """[M, N, directions * H], in the order of the chunks."""
        x = np.stack([table[words] for table in self.embeddings[members]])  # [M, U, E]
        parts = [x[:, None, start : start + MOST_ROWS] for start in range(0, len(words) or 1, MOST_ROWS)]
        final = []
        for side, chunks in zip(self.sides, readings, strict=True):
            projected = np.concatenate(list(each(partial(_project, side, members), parts)), axis=2)  # [M, 4, U, H]
            states = each(partial(_sweep, projected, side.hidden[members]), chunks)
            final.append(np.concatenate(list(states), axis=1))
        return np.concatenate(final, axis=2)


def _weights(members: Sequence[dict[str, np.ndarray]], side: int) -> _Weights:
    def stacked(name: str) -> np.ndarray:
        return np.stack([member[f"recurrent.{side}.{name}"] for member in members])

    bias = stacked("b_ih") + stacked("b_hh")
    return _Weights(by_gate(stacked("w_ih").mT), by_gate(stacked("w_hh").mT), by_gate(bias[:, None]))


def _reading(which: np.ndarray, ends: np.ndarray, lengths: np.ndarray, backwards: bool) -> _Reading:
    """For texts that come longest first, and have these `ends` in `which`."""
    steps = np.arange(lengths[0])[:, None]
    real = steps < lengths  # [T, B]
    places = ends - 1 - steps if backwards else ends - lengths + steps
    return _Reading(which[places[real]], real.sum(1).tolist(), len(lengths))


def _project(side: _Weights, members: slice, x: np.ndarray) -> np.ndarray:
    """[M, 1, U, E] to [M, 4, U, H]"""
    projected = x @ side.inputs[members]
    projected += side.bias[members]
    return projected


def _sweep(projected: np.ndarray, hidden: np.ndarray, reading: _Reading) -> np.ndarray:
    """The final states, [M, B, H]."""
    states = np.zeros((len(hidden), reading.texts, hidden.shape[-1]), np.float32)
    memory = np.zeros_like(states)
    start = 0
    for count in reading.counts:
        gates = projected.take(reading.words[start : start + count], axis=2)  # [M, 4, n, H]
        if start:
            gates += states[:, None, :count] @ hidden
        lstm_step(gates, memory[:, :count], states[:, :count])
        start += count
    return states
