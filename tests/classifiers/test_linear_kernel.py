import torch

from secondguess.classifiers.linear_kernel import OneDnnLinear


def test_it_agrees_with_torch_and_leaves_training_alone():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(24, 10), torch.randn(9, 30, 24).transpose(0, 1)
    expected = layer(x)
    with OneDnnLinear():
        assert layer(x).requires_grad
        with torch.no_grad():
            assert torch.allclose(layer(x), expected, atol=1e-5)
