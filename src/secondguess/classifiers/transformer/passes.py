"""Monte Carlo dropout in any encoder. A pass is one sample of the network, which serves every text."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from secondguess.classifiers.sampling import Sampling
from secondguess.classifiers.transformer.network import TransformerNetwork
from secondguess.classifiers.variance import PassMeans, RunningMeans
from secondguess.seeds import derive, generator


class SeededDropout(TorchFunctionMode):
    """For one forward pass, dropout on the hidden states follows from the seed, the layer and the position.

    So a text's result does not depend on its batch. The attention weights are not dropped. Unlike a hook, a mode
    holds in its own thread only, and leaves the network as it is for the others.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self.layers = count()

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not torch.nn.functional.dropout or args[0].dim() != 3:
            return func(*args, **kwargs or {})
        states = args[0]  # [B, T, D]
        rate = kwargs["p"]
        # Rows are drawn in order, so a longer batch's mask begins with a shorter one's.
        kept = generator(self.seed, next(self.layers)).random(states.shape[1:], np.float32) >= rate
        return states * (torch.from_numpy(kept).to(states) / (1 - rate))


@torch.no_grad()
def sample(
    networks: Sequence[TransformerNetwork], ids: Sequence[np.ndarray], settings: Sampling, seed: int
) -> PassMeans:
    """[N, C]"""
    running = RunningMeans()
    for member, network in enumerate(networks if settings.pool else networks[:1]):
        with torch.autocast(network.device.type, torch.bfloat16) if settings.precision == "bfloat16" else nullcontext():
            for number in range(settings.passes):
                running.add(network.batched(partial(_one_pass, network, derive(seed, member, number)), ids))
    return running.result()


def drops_anything(network: TransformerNetwork, ids: Sequence[np.ndarray]) -> bool:
    with SeededDropout(0) as mode:
        network.infer(network, ids)
    return next(mode.layers) > 0


def _one_pass(network: TransformerNetwork, seed: int, ids: Tensor) -> Tensor:
    with SeededDropout(seed):
        return network(ids)
