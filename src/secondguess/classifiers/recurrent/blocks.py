"""A recurrent step in NumPy, on weights that are cut into G narrow blocks of w columns.

With AVX-512, NumPy's BLAS multiplies by such a block where it lies, without first copying it into a layout of its own.
On an AMD processor, that takes two thirds of the time that torch does. Each gate also comes out contiguous.
"""

import numpy as np

_TANH_KERNEL = np.lib.introspect.opt_func_info("^tanh$").get("tanh", {}).get("ff", {}).get("current")
AVX512 = _TANH_KERNEL in ("X86_V4", "AVX512_SKX")  # NumPy's new and old names for it
NARROW = 32  # columns
MOST_ROWS = 240  # With more rows, BLAS does copy a block of 128 by NARROW.


def split(matrix: np.ndarray, hidden_size: int) -> np.ndarray:
    """A view of [..., K, G * w] as [..., G, K, w]. No block holds columns of two gates."""
    width = NARROW if AVX512 and hidden_size % NARROW == 0 else hidden_size
    return matrix.reshape(*matrix.shape[:-1], matrix.shape[-1] // width, width).swapaxes(-2, -3)


def lstm_blocks(matrix: np.ndarray) -> np.ndarray:
    """An LSTM's [..., K, 4 H] as `lstm_step` needs it.

    2σ(x) = 1 + tanh(x / 2), so the three sigmoid gates are halved and put first, and one tanh serves all four.
    """
    input_gate, forget_gate, candidate, output_gate = np.split(matrix, 4, axis=-1)
    reordered = np.concatenate([input_gate / 2, forget_gate / 2, output_gate / 2, candidate], axis=-1)
    return split(reordered, candidate.shape[-1]).copy()


def lstm_step(gates: np.ndarray, memory: np.ndarray, output: np.ndarray) -> None:
    """From `gates` [M, G, n, w], which it overwrites, advance `memory` and fill `output`, both [M, G / 4, n, w]."""
    gates = np.tanh(gates, out=gates).reshape(len(gates), 4, *memory.shape[1:]).swapaxes(0, 1)
    gates[:3] += 1
    input_gate, forget_gate, output_gate, candidate = gates
    memory *= forget_gate
    memory += np.multiply(input_gate, candidate, out=input_gate)
    memory *= 0.5
    output_gate *= np.tanh(memory, out=input_gate)
    np.multiply(output_gate, 0.5, out=output)
