"""Algorithm 2 for a transformer, from one backward pass for a whole batch.

`grad` covers the weights and biases of the linear layers in the encoder (attention and feed-forward) and in the head,
where a cosine head's are its unit class vectors. It leaves out the layer norms and the position embeddings. `emb_grad`
covers the word embedding, which training leaves frozen.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding, linear, pad
from torch.overrides import TorchFunctionMode

from secondguess.classifiers import moments
from secondguess.classifiers.recurrent.gradients import by_word, output_error
from secondguess.classifiers.transformer.network import TransformerNetwork


class _Recorder(TorchFunctionMode):
    """Keeps the word vectors, and the input and output of each linear layer that they flow through."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.table = table
        self.layers: dict[Tensor, list[tuple[Tensor, Tensor]]] = defaultdict(list)  # by weight, which some share

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func is embedding and args[1] is self.table:
            self.vectors = result.requires_grad_()  # [B, T, E]
            return result.clone()  # Some encoders add to it in place.
        if func is linear and args[0].requires_grad:
            z = args[0].detach()
            has_bias = len(args) > 2 and args[2] is not None
            self.layers[args[1]].append((pad(z, (0, int(has_bias)), value=1.0), result))
            return result.clone()  # An activation may follow in place.
        return result


def statistics(network: TransformerNetwork, ids: Tensor) -> Tensor:
    """[B, T] to `moments.NAMES`, [B, 10]. A text's gradient for a layer is Σ_t δ_t z_tᵀ, and δ is 0 on padding."""
    table = network.encoder.get_input_embeddings().weight
    with torch.inference_mode(False), torch.enable_grad():
        with _Recorder(table) as recorded:
            scores = network(ids.clone())
        error, scale = output_error(scores.detach())
        outputs = [output for calls in recorded.layers.values() for _, output in calls]
        embedded, *found = torch.autograd.grad(scores, [recorded.vectors, *outputs], error, materialize_grads=True)
    blocks, entries, deltas = [], 0, iter(found)
    for calls in recorded.layers.values():
        z, delta = _by_position([z for z, _ in calls]), _by_position([next(deltas) for _ in calls])
        blocks.append(moments.of_summed_products(delta, z))
        entries += z.shape[2] * delta.shape[2]
    rows = [by_word(embedded.transpose(0, 1), ids.T), moments.of_entries(error.new_zeros(len(ids), 1))]  # and a zero
    return torch.cat([moments.statistics(blocks, entries, scale), moments.statistics(rows, table.numel(), scale)], 1)


def _by_position(calls: list[Tensor]) -> Tensor:
    """Each [B, T, D] or [B, D], one after another as [T, B, D]."""
    return torch.cat([one.reshape(len(one), -1, one.shape[-1]) for one in calls], dim=1).transpose(0, 1)
