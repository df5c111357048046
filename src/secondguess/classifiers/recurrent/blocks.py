"""A recurrent step in NumPy, on weights that are cut into G narrow blocks of w columns.

With AVX-512, NumPy's BLAS multiplies by such a block where it lies, without first copying it into a layout of its own.
On an AMD processor, that takes two thirds of the time that torch does. And each gate comes out in one piece.
"""

import numpy as np
import torch

NARROW = 32  # columns
MOST_ROWS = 240  # With more, a block of 128 by NARROW is copied after all.


def split(matrix: np.ndarray, hidden_size: int) -> np.ndarray:
    """A view of [..., K, G * w] as [..., G, K, w]. No block holds columns of two gates."""
    narrow = hidden_size % NARROW == 0 and torch.backends.cpu.get_cpu_capability() == "AVX512"
    width = NARROW if narrow else hidden_size
    return matrix.reshape(*matrix.shape[:-1], matrix.shape[-1] // width, width).swapaxes(-2, -3)


def lstm_blocks(matrix: np.ndarray) -> np.ndarray:
    """An LSTM's [..., K, 4 H] as `lstm_step` needs it.

    2σ(x) = 1 + tanh(x / 2), so the three sigmoid gates are halved and put first, and one tanh serves all four.
    """
    enter, forget, candidate, show = np.split(matrix, 4, axis=-1)
    return split(np.concatenate([enter / 2, forget / 2, show / 2, candidate], axis=-1), enter.shape[-1]).copy()


def lstm_step(gates: np.ndarray, memory: np.ndarray, output: np.ndarray) -> None:
    """From `gates` [M, G, n, w], which it overwrites, advance `memory` and fill `output`, both [M, G / 4, n, w]."""
    gates = np.tanh(gates, out=gates).reshape(len(gates), 4, *memory.shape[1:]).swapaxes(0, 1)
    gates[:3] += 1
    enter, forget, show, candidate = gates
    memory *= forget
    memory += np.multiply(enter, candidate, out=enter)
    memory *= 0.5
    show *= np.tanh(memory, out=enter)
    np.multiply(show, 0.5, out=output)
