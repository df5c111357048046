import numpy as np
import pytest
import torch
import toy

from secondguess.classifiers.recurrent import stack
from secondguess.classifiers.recurrent.cells import Cell
from secondguess.data.batches import pad


@pytest.mark.parametrize("name", toy.ARCHITECTURES)
def test_a_padded_batch_equals_torchs_own_layer_on_each_text(name):
    network = toy.network(name)
    stock = (torch.nn.GRU if name == "gru" else torch.nn.LSTM)(6, 5, bidirectional=name == "bilstm")
    for theirs, ours in zip(stock.parameters(), network.recurrent.parameters(), strict=True):
        theirs.data = ours.data
    for ids, scores in zip(toy.MIXED, network(pad(toy.MIXED)), strict=True):
        expected = network.output.bias
        if len(ids):
            final = stock(network.embedding(torch.tensor(ids)))[1]
            expected = network.output((final if name == "gru" else final[0]).flatten())
        torch.testing.assert_close(scores, expected)


@pytest.mark.parametrize("name", ["lstm", "gru"])
def test_stepping_equals_the_fused_kernel(name):
    direction, x = toy.network(name).recurrent[0], torch.randn(7, 3, 6)
    torch.testing.assert_close(Cell.sweep(direction.cell, x, *direction.parameters()), direction(x, None))


@pytest.mark.parametrize("kind", ["dropout", "input_dropout", "recurrent_dropout", "output_dropout", "word_dropout"])
def test_each_dropout_acts_in_training_only(kind):
    network, batch = toy.network("lstm", **{"dropout": 0, "word_dropout": 0, kind: 0.5}), pad(toy.MIXED)
    still = network(batch)
    assert torch.equal(still, network(batch))
    assert not torch.allclose(still, network.train()(batch))


@pytest.mark.parametrize("scale", [1, 1000])
@torch.no_grad()
def test_the_numpy_step_equals_torchs_cell_even_where_the_gates_saturate(scale):
    torch.manual_seed(0)
    cell, state = torch.nn.LSTMCell(1, 64, bias=False), None
    w_ih, w_hh = (stack.by_gate(weight.T.numpy()) for weight in cell.parameters())
    output, memory = np.zeros((2, 1, 3, 64), np.float32)
    for x in scale * torch.randn(40, 3, 1):
        state = cell(x, state)
        stack.lstm_step(x.numpy() @ w_ih + output[:, None] @ w_hh, memory, output)
        assert output[0] == pytest.approx(state[0].numpy(), abs=1e-5)


@pytest.mark.parametrize("name", ["lstm", "bilstm"])
@pytest.mark.parametrize(("rows", "hidden_size"), [(2, 5), (2, 64), (240, 64)])
def test_the_stack_agrees_with_torch(name, rows, hidden_size, monkeypatch):
    monkeypatch.setattr(stack, "MOST_ROWS", rows)
    networks = [toy.network(name, seed=seed, hidden_size=hidden_size) for seed in range(3)]
    weights = [{key: value.numpy() for key, value in network.state_dict().items()} for network in networks]
    for ids in (toy.MIXED, toy.ids([])):
        expected = torch.stack([network(pad(ids)) for network in networks]).numpy()
        assert stack.Stack(weights, name == "bilstm").logits(ids) == pytest.approx(expected, abs=1e-5)
