"""A recurrent step in NumPy, on weights that are cut into G narrow blocks of w columns.

With AVX-512, NumPy's BLAS multiplies by such a block where it lies, without first copying it into a layout of its own.
On an AMD processor, that takes two thirds of the time that torch does. And each gate comes out in one piece.
"""

import numpy as np
import torch

AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
NARROW = 32  # columns
MOST_ROWS = 240  # With more, a block of 128 by NARROW is copied after all.


def split(matrix: np.ndarray, hidden_size: int) -> np.ndarray:
    """A view of [..., K, G * w] as [..., G, K, w]. No block holds columns of two gates."""
    width = NARROW if AVX512 and hidden_size % NARROW == 0 else hidden_size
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


def lstm_step_by_sigmoid(gates: np.ndarray, memory: np.ndarray, output: np.ndarray) -> None:
    """`lstm_step` for blocks that are doubled. Its `memory` holds half of the cell's state.

    Without AVX-512, torch's sigmoid takes a third of the time of NumPy's tanh. Keep torch to one thread: several
    would compete with those of NumPy's products.
    """
    torch.from_numpy(gates).sigmoid_()
    enter, forget, show, candidate = gates.reshape(len(gates), 4, *memory.shape[1:]).swapaxes(0, 1)
    candidate -= 0.5
    memory *= forget
    memory += np.multiply(enter, candidate, out=enter)
    torch.from_numpy(np.multiply(memory, 4, out=enter)).sigmoid_()
    enter -= 0.5
    show *= enter
    np.multiply(show, 2, out=output)
