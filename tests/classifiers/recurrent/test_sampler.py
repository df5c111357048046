import copy

import numpy as np
import pytest
import torch
import toy

from secondguess import SecondguessError
from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.sampling import Sampling
from secondguess.classifiers.variance import RunningMeans
from secondguess.threads import limited_to

RATES = {"dropout": 0.5, "input_dropout": 0.2, "recurrent_dropout": 0.2, "output_dropout": 0.2}
EVERY = pytest.mark.parametrize("name", toy.ARCHITECTURES)


def sampler(name, seed=0, hidden_size=5, **settings):
    networks = [toy.network(name, seed=member, sharpness=4, hidden_size=hidden_size, **RATES) for member in range(2)]
    return Sampler(networks, Sampling(**{"passes": 6} | settings), seed)


def assert_same(first, second):
    torch.testing.assert_close(tuple(first), tuple(second), atol=1e-5, rtol=0)


def test_the_worked_example():
    running = RunningMeans()
    for row in ([0.7, 0.2, 0.1], [0.5, 0.3, 0.2], [0.1, 0.6, 0.3]):
        running.add(torch.tensor(row).log())
    assert running.result().quantities(0)[1:].tolist() == pytest.approx([0.54, 0.097778, 0.637778], abs=1e-6)


@EVERY
def test_a_pass_is_the_network_with_masked_weights(name):
    one, ids = sampler(name, passes=1), torch.tensor([5, 9, 4, 11])
    sample, thinned = one.passes[0][0], copy.deepcopy(one.networks[0])
    thinned.embedding.weight[ids] *= sample.embedding_mask(4)
    for direction, (inputs, hidden, _) in zip(thinned.recurrent, sample.masks, strict=True):
        direction.w_ih *= inputs
        direction.w_hh *= hidden
    thinned.output.weight *= torch.cat([masks[2] for masks in sample.masks])
    torch.testing.assert_close(one.whole([ids.numpy()]).score.float(), thinned(ids[None]))


def test_masks_have_their_rate_and_keep_the_mean():
    sample = sampler("lstm").passes[0][0]
    mask = sample.embedding_mask(5000)
    assert mask.unique().tolist() == [0, 2]
    assert float(mask.mean()) == pytest.approx(1, abs=0.02)
    assert torch.equal(mask[:70], sample.embedding_mask(70))
    assert not torch.equal(mask[:64], mask[64:128])


@EVERY
@pytest.mark.parametrize("decomposition", ["additive", "prefix"])
def test_a_trajectory_runs_from_the_bias_to_the_whole_text_whatever_the_batch(name, decomposition):
    one = sampler(name, decomposition=decomposition)
    whole = one.whole(toy.MIXED)
    for row, means in one.trajectories(toy.MIXED):
        assert len(means.score) == len(toy.MIXED[row]) + 1
        torch.testing.assert_close(means.score[0].float(), one.networks[0].output.bias)
        assert_same(means.at(-1), whole.at(row))
        assert_same(means, next(one.trajectories([toy.MIXED[row]]))[1])


@EVERY
def test_many_texts_together_agree_with_a_few_at_a_time(name):
    """Many take the wide loop, and a few the fused kernel."""
    random, one = np.random.default_rng(0), sampler(name, passes=2, pool=True)
    ids = [random.integers(1, 20, length) for length in (0, 1, *random.integers(40, 70, 300))]
    together = dict(one.trajectories(ids))
    assert sorted(together) == list(range(len(ids)))
    for start in range(0, len(ids), 60):
        for row, means in one.trajectories(ids[start : start + 8]):
            assert_same(together[start + row], means)


@EVERY
def test_the_decompositions_coincide_unless_the_text_is_read_backwards_too(name):
    one, ids = sampler(name), toy.MIXED[2]
    additive, prefixes = next(one.trajectories([ids]))[1], one.prefixes(ids)
    assert torch.allclose(additive.score, prefixes.score, atol=1e-5) == (name != "bilstm")
    assert_same(one.after([toy.MIXED[0], ids], [[1], [2, 5]])[1], prefixes.at(torch.tensor([2, 5])))


def test_a_bilstms_word_contributes_both_directions_changes():
    one, ids = sampler("bilstm", passes=1), toy.MIXED[2]
    sample = one.passes[0][0]
    x = (one.networks[0].embedding(torch.tensor(ids)) * sample.embedding_mask(9))[:, None]
    ahead, behind = (
        (h[:, 0] @ w).diff(dim=0, prepend=torch.zeros(1, 4)) for _, h, w in sample.sweeps(x, torch.tensor([9]))
    )
    torch.testing.assert_close(next(one.trajectories([ids]))[1].score.diff(dim=0).float(), ahead + behind.flip(0))


def test_surviving_words_keep_their_masks():
    one, ids = sampler("lstm", passes=1), toy.MIXED[0]
    sample, positions = one.passes[0][0], np.array([0, 1, 70, 71, 200])
    x = one.networks[0].embedding(torch.tensor(ids)) * sample.embedding_mask(201)[positions]
    _, states, weight = sample.sweeps(x[:, None], torch.tensor([5]))[0]
    torch.testing.assert_close(
        one.whole([ids], [positions]).score.float(), states[-1] @ weight + one.networks[0].output.bias
    )


def test_seeds_pooling_and_precision():
    first = sampler("gru").whole(toy.MIXED).probability
    assert torch.equal(first, sampler("gru").whole(toy.MIXED).probability)
    for other in (sampler("gru", seed=1), sampler("gru", pool=True)):
        assert not torch.allclose(first, other.whole(toy.MIXED).probability, atol=1e-3)
    assert 0 < (first - sampler("gru", precision="bfloat16").whole(toy.MIXED).probability).abs().max() < 0.02


def test_the_thread_count_changes_nothing_and_is_restored():
    ids = [np.arange(200) % 17 + 3] * 3
    alone = sampler("bilstm", passes=5).whole(ids)
    with limited_to(2):
        assert torch.equal(sampler("bilstm", passes=5).whole(ids).squared, alone.squared)
        assert torch.get_num_threads() == 2


def test_refusals():
    with pytest.raises(SecondguessError, match="stops at 1000 words"):
        sampler("bilstm").prefixes(np.full(1001, 3))
    with pytest.raises(SecondguessError, match=r"model\.dropout"):
        Sampler([toy.network("lstm", dropout=0)], Sampling(), 0)
