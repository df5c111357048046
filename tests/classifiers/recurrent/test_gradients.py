import copy

import numpy as np
import pytest
import torch
import toy

from secondguess.classifiers import moments
from secondguess.classifiers.heads import Cosine
from secondguess.classifiers.recurrent.cells import Gru
from secondguess.classifiers.recurrent.ensemble import RecurrentEnsemble
from secondguess.classifiers.recurrent.gradients import classifier_statistics
from secondguess.data.batches import pad
from secondguess.data.tokens import END, Tokenizer
from secondguess.rewriting.pointer import PointerGenerator, rewriter_statistics


def by_autograd(network, loss_of):
    exact = copy.deepcopy(network).double().requires_grad_()
    gradients = torch.autograd.grad(loss_of(exact), list(exact.parameters()), materialize_grads=True)
    parts = torch.cat([one.flatten() for one in gradients[1:]]), gradients[0]
    return np.array([s for g in parts for s in (g.max(), g.min(), g.mean(), g.var(correction=0), g.abs().sum())])


def assert_agree(found, expected):
    """A mean nearly cancels, so it is held to a share of its part's largest entry."""
    for index, name in enumerate(moments.NAMES):
        slack = 1e-6 * abs(expected[index - 2]) if name.endswith("mean") else 0
        assert float(found[index]) == pytest.approx(expected[index], rel=1e-3, abs=slack), name


@pytest.mark.parametrize("sharpness", [1, 40])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in toy.ARCHITECTURES),
        ("lstm", {"head": Cosine(scale=5)}),
        ("bilstm", {"ensemble": toy.PooledEnsemble}),
    ],
)
def test_gradients_equal_a_float64_loop(name, settings, sharpness, monkeypatch):
    monkeypatch.setattr(moments, "ENTRIES_IN_CACHE", 500)  # several chunks, the last one short
    network = toy.network(name, sharpness=sharpness, **settings)
    with torch.inference_mode():
        found = classifier_statistics(network, toy.MIXED)
    for ids, row in zip(toy.MIXED, found, strict=True):

        def loss(exact, ids=ids):
            scores = exact(pad([ids]))
            return torch.nn.functional.cross_entropy(scores, scores.argmax(1))

        assert_agree(row, by_autograd(network, loss))


def test_a_very_confident_member_keeps_its_precision():
    network = toy.network("lstm")
    network.output.bias[0] = 22  # 1 - p is far below float32's resolution
    expected = by_autograd(network, lambda exact: -exact(pad(toy.MIXED[:1])).log_softmax(1)[0, 0])
    assert_agree(classifier_statistics(network, toy.MIXED[:1])[0], expected)


@pytest.mark.parametrize("confident", [False, True])
def test_a_rewriters_gradients_equal_a_float64_loop(confident):
    torch.manual_seed(0)
    network = PointerGenerator(embedding_size=6, hidden_size=5).build(words=9).eval().requires_grad_(False)
    source, target = toy.ids([3, 10, 3, 4, END], [END] if confident else [10, 3, 7, END])
    if confident:
        network.generate.bias[END] = network.gate.bias[0] = 18

    def loss(exact):
        ids, chosen = pad([source]), pad([target])
        return -exact(ids, chosen).probability(ids, chosen).log().sum()

    assert_agree(rewriter_statistics(network, source, target)[0], by_autograd(network, loss))


def test_statistics_are_averaged_over_members():
    networks, texts = [toy.network("gru", seed=seed) for seed in range(2)], ["a b a c", "d", ""]
    ensemble = RecurrentEnsemble(cell=Gru()).for_labels(list("wxyz")).with_networks(networks)
    ensemble.prepare(Tokenizer(), texts, [])
    each = [classifier_statistics(network, ensemble.vocabulary.encode(texts))[:, 4] for network in networks]
    assert ensemble.outputs(texts, gradients=True).signals["grad_abs_sum"] == pytest.approx(
        ((each[0] + each[1]) / 2).numpy()
    )
