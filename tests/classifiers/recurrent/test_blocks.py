import numpy as np
import pytest
import torch

from secondguess.classifiers.recurrent import blocks, wide


@pytest.mark.parametrize(("step", "factor"), [(blocks.lstm_step, 1), (wide.lstm_step_by_sigmoid, 2)])
@pytest.mark.parametrize(("size", "scale"), [(5, 1), (64, 1), (64, 1000)])
@torch.no_grad()
def test_either_step_equals_torchs_cell(step, factor, size, scale, monkeypatch):
    monkeypatch.setattr(blocks, "AVX512", True)  # Narrow blocks, on any processor.
    torch.manual_seed(0)
    cell, state = torch.nn.LSTMCell(1, size, bias=False), None
    w_ih, w_hh = (factor * blocks.lstm_blocks(weight.T.numpy()) for weight in cell.parameters())
    output = np.zeros((1, 3, size), np.float32)
    memory = blocks.split(output, size).copy()
    for x in scale * torch.randn(40, 3, 1):
        state = cell(x, state)
        step(x.numpy() @ w_ih + output[:, None] @ w_hh, memory, blocks.split(output, size))
        assert output[0] == pytest.approx(state[0].numpy(), abs=1e-5)
