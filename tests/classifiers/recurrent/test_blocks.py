import numpy as np
import pytest
import torch

from secondguess.classifiers.recurrent import blocks, wide


def by_tanh(x, w_ih, w_hh, output, memory):
    gates = x @ blocks.lstm_blocks(w_ih) + output[:, None] @ blocks.lstm_blocks(w_hh)
    blocks.lstm_step(gates, *(blocks.split(state, len(w_hh)) for state in (memory, output)))


def by_sigmoid(x, w_ih, w_hh, output, memory):
    arguments = x @ wide.sigmoid_weights(w_ih), output, wide.sigmoid_weights(w_hh), output, memory
    wide.sigmoid_step(*map(torch.from_numpy, arguments))


@pytest.mark.parametrize("step", [by_tanh, by_sigmoid])
@pytest.mark.parametrize(("size", "scale"), [(5, 1), (64, 1), (64, 1000)])
@torch.no_grad()
def test_either_step_equals_torchs_cell(step, size, scale, monkeypatch):
    monkeypatch.setattr(blocks, "AVX512", True)  # Narrow blocks, on any processor.
    torch.manual_seed(0)
    cell, state = torch.nn.LSTMCell(1, size, bias=False), None
    output, memory = np.zeros((2, 1, 3, size), np.float32)
    for x in scale * torch.randn(40, 3, 1):
        state = cell(x, state)
        step(x.numpy(), *(weight.T.numpy() for weight in cell.parameters()), output, memory)
        assert output[0] == pytest.approx(state[0].numpy(), abs=1e-5)
