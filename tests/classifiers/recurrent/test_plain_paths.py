"""A network that the fast paths do not know is run through its own `forward`."""

import copy

import numpy as np
import pytest
import torch
import toy
from torch import nn

from secondguess import SecondguessError
from secondguess.classifiers.heads import Cosine, Head
from secondguess.classifiers.recurrent.cells import Lstm
from secondguess.classifiers.recurrent.gradients import classifier_statistics
from secondguess.classifiers.recurrent.network import ClassifierNetwork
from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.sampling import Sampling
from secondguess.data.batches import pad

RATES = {"dropout": 0.5, "input_dropout": 0.2, "recurrent_dropout": 0.2, "output_dropout": 0.2}
PASSES = Sampling(passes=3, decomposition="prefix")


class Unbiased(Head):
    def build(self, features, classes):
        return nn.Linear(features, classes, bias=False)


class OtherStep(Lstm):
    """It inherits the fused kernel, which ignores this step."""

    def step(self, input_side, hidden_side, state):
        return super().step(input_side, -hidden_side, state)


class Truncating(ClassifierNetwork):
    """No short trial would tell it from its parent."""

    def forward(self, ids):
        return super().forward(ids[:, :50])


def test_only_our_own_network_is_standard():
    assert all(toy.network(name, hidden_size=128, **RATES).is_standard for name in toy.ARCHITECTURES)
    hooked = toy.network("lstm")
    hooked.output.register_forward_hook(lambda _, __, scores: 2 * scores)
    others = [toy.network("lstm", **one) for one in ({"head": Cosine()}, {"head": Unbiased()}, {"cell": OtherStep()})]
    assert not any(one.is_standard for one in (*others, hooked, Truncating(hooked.design, 20, 4).eval()))


@pytest.mark.parametrize("name", toy.ARCHITECTURES)
def test_the_plain_paths_agree_with_the_fast_ones(name):
    networks = [toy.network(name, sharpness=4, **RATES) for _ in range(2)]
    networks[1].is_standard = False
    fast, plain = (Sampler([network], PASSES, 0) for network in networks)
    for read in (
        lambda one: one.whole(toy.MIXED),
        lambda one: one.whole(toy.MIXED[:1], [np.array([0, 1, 70, 71, 200])]),
        lambda one: dict(one.trajectories(toy.MIXED))[2],
        lambda one: one.after(toy.MIXED[:1], [[1, 4]])[0],
        lambda one: [classifier_statistics(one.networks[0], toy.MIXED)],
    ):
        torch.testing.assert_close(tuple(read(plain)), tuple(read(fast)), atol=1e-5, rtol=1e-4)
    assert torch.equal(networks[0](pad(toy.MIXED)), networks[1](pad(toy.MIXED)))  # The passes left it as it was.


@pytest.mark.parametrize("settings", [{"head": Cosine()}, {"ensemble": toy.PooledEnsemble}, {"cell": OtherStep()}])
def test_a_pass_over_a_prefix_is_the_networks_own_forward_on_masked_weights(settings):
    network, ids = toy.network("bilstm", **RATES | {"output_dropout": 0}, **settings), torch.tensor([5, 9, 4, 11])
    sampler, thinned = Sampler([network], Sampling(passes=1), 0), copy.deepcopy(network)
    thinned.embedding.weight[ids] *= sampler.passes[0][0].embedding_mask(4)
    for direction, masks in zip(thinned.recurrent, sampler.passes[0][0].masks, strict=True):
        direction.w_ih *= masks.inputs
        direction.w_hh *= masks.hidden
    expected = thinned(pad([ids[:length].numpy() for length in range(5)]))
    found = dict(sampler.trajectories([ids.numpy()] * 20))[7]  # enough texts for a wide batch
    torch.testing.assert_close(found.score.float(), expected, atol=1e-4, rtol=0)


def test_a_forward_that_no_mask_reaches_is_refused():
    class Bag(ClassifierNetwork):
        def forward(self, ids):
            return self.embedding(ids).sum(1)[:, :4]

    with pytest.raises(SecondguessError, match=r"mc\.passes=0"):
        Sampler([Bag(toy.network("lstm").design, 20, 4).eval()], PASSES, 0).whole(toy.MIXED)


def test_a_forward_that_reads_the_padding_is_refused():
    class Careless(ClassifierNetwork):
        def forward(self, ids):
            return self.output(self.recurrent(self.embedding(ids.T), (ids != 0).sum(1))[0].mean(0))

    class CarelessEnsemble(toy.PooledEnsemble):
        def build(self, **sizes):
            return Careless(self, **sizes)

    toy.PooledEnsemble(cell=Lstm()).check()
    with pytest.raises(SecondguessError, match="change when it is padded"):
        CarelessEnsemble(cell=Lstm()).check()
