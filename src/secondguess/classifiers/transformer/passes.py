"""Monte Carlo dropout in any transformer. A pass is one sample of the network, which serves every text."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from secondguess.classifiers.linear_kernel import OneDnnLinear
from secondguess.classifiers.sampling import Sampling
from secondguess.classifiers.transformer.network import SubwordNetwork
from secondguess.classifiers.variance import PassMeans, RunningMeans
from secondguess.data.batches import by_length, in_order, pad
from secondguess.seeds import derive, generator

CPU_TOKENS = 256  # in a batch. A text's prefixes all differ in length, so a larger one would be half padding.


class SeededDropout(TorchFunctionMode):
    """For one forward pass, dropout on the hidden states follows from the seed, the layer and the position.

    So a text's result does not depend on its batch. The attention weights are not dropped. Unlike a hook, a mode
    holds in its own thread only, and leaves the network as it is for the others.
    """

    def __init__(self, seed: int, head: bool = False) -> None:
        super().__init__()
        self.seed = seed
        self.dimensions = (2, 3) if head else (3,)
        self.layers = 0  # that have dropped so far

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not torch.nn.functional.dropout or args[0].dim() not in self.dimensions or not kwargs["p"]:
            return func(*args, **kwargs or {})
        states = args[0]  # [B, T, D], or a head's [B, D]
        rate = kwargs["p"]
        # Rows are drawn in order, so a longer batch's mask begins with a shorter one's.
        kept = generator(self.seed, self.layers).random(states.shape[1:], np.float32) >= rate
        self.layers += 1
        return states * (torch.from_numpy(kept).to(states) / (1 - rate))


def sample(members: Sequence[tuple[SubwordNetwork, list[np.ndarray]]], settings: Sampling, seed: int) -> PassMeans:
    """[N, C], from each member's network and its ids of the N texts."""
    running = RunningMeans()
    for member, (network, ids) in enumerate(members):
        for scores in each_pass(network, ids, settings.passes, seed, member, settings.precision):
            running.add(scores)
    return running.result()


@torch.no_grad()
def each_pass(
    network: SubwordNetwork, ids: list[np.ndarray], passes: int, seed: int, member: int, precision: str = "float32"
) -> Iterator[Tensor]:
    """Each pass's scores, [N, C]. Where the texts are prefixes of the last one, a causal network reads only that."""
    device = network.device
    lengths = [len(row) for row in ids]
    one_sweep = network.causal and all(np.array_equal(row, ids[-1][: len(row)]) for row in ids)
    batches = by_length(lengths, CPU_TOKENS if device.type == "cpu" else network.tokens_per_batch)
    for number in range(passes):
        dropped = partial(_dropped, network, derive(seed, member, number))
        with torch.autocast(device.type, torch.bfloat16) if precision == "bfloat16" else OneDnnLinear():
            if one_sweep:
                scores = dropped(network.sweep, ids[-1:])[lengths].cpu()
            else:
                scores = in_order(batches, (dropped(network, [ids[row] for row in rows]) for rows in batches))
        yield scores


def drops_anything(network: SubwordNetwork, ids: Sequence[np.ndarray]) -> bool:
    with SeededDropout(0, network.head_dropout) as mode:
        network.infer(network, ids)
    return mode.layers > 0


def _dropped(network: SubwordNetwork, seed: int, compute: Callable[[Tensor], Tensor], ids: list[np.ndarray]) -> Tensor:
    with SeededDropout(seed, network.head_dropout):
        return compute(pad(ids, network.device))
