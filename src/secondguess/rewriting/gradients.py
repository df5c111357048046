"""Algorithm 2 for a rewriter."""

import numpy as np
import torch
from torch import Tensor

from secondguess.classifiers import moments
from secondguess.classifiers.network import without_tf32
from secondguess.data import batches
from secondguess.rewriting.pointer import PointerNetwork


def rewriter_statistics(network: PointerNetwork, source: np.ndarray, target: np.ndarray) -> Tensor:
    """`moments.NAMES` for one decoded sequence's loss, [1, 10], by autograd."""
    with torch.inference_mode(False), torch.enable_grad(), without_tf32(network.device):
        ids, chosen = (batches.pad([row], network.device) for row in (source, target))
        weights = {name: value.detach().requires_grad_() for name, value in network.named_parameters()}
        distribution = torch.func.functional_call(network, weights, (ids, chosen)).distribution(ids)[0]  # [T, V + S]
        probability = distribution.gather(1, chosen.T)[:, 0]
        others = distribution.scatter(1, chosen.T, 0.0).sum(1)
        # -log p has the slope -dp / p. Near 1, dp is taken from the other words, which rounding leaves intact.
        surrogate = torch.where(probability > 0.5, others, -probability) / probability.detach().clamp(min=1e-30)
        return moments.by_autograd(network, weights, surrogate.sum(), torch.ones(1, dtype=torch.float64))
