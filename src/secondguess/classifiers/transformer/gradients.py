"""Algorithm 2 for a transformer, from one backward pass for a whole batch.

`grad` covers every parameter but the word embedding, which `emb_grad` covers. A cosine head's parameters are taken to
be its unit class vectors.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, layer_norm, linear
from torch.overrides import TorchFunctionMode

from secondguess.classifiers import moments
from secondguess.classifiers.network import CosineLayer, repeatable
from secondguess.classifiers.recurrent.gradients import by_word, output_error, with_one
from secondguess.classifiers.transformer.network import SubwordNetwork
from secondguess.data.tokens import PAD


class _Call(NamedTuple):
    z: Tensor  # a layer's input, or an embedding's ids
    output: Tensor  # δ is the gradient here.


class _Recorder(TorchFunctionMode):
    """Keeps each call of the layers whose gradient for one text follows from z and δ.

    Any other parameter, such as an RMS norm's, is swapped for a leaf that asks for its gradient. That gradient is the
    whole batch's, so such a network needs batches of one text.
    """

    def __init__(self, network: SubwordNetwork, shape: torch.Size, linear_only: bool) -> None:
        super().__init__()
        self.table = network.encoder.get_input_embeddings().weight
        self.shape = shape  # [B, T]
        self.linear_only = linear_only
        self.parameters = set(network.parameters())
        self.parameters -= {layer.weight for layer in network.children() if isinstance(layer, CosineLayer)}
        self.calls: dict[tuple[Callable[..., Any], Tensor], list[_Call]] = defaultdict(list)  # ALBERT shares weights.
        self.leaves: dict[Tensor, Tensor] = {}

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is embedding and self._embeds_each_position(*args[:2]):
            ids = args[0].expand(len(args[0]) if args[1] is self.table else self.shape[0], -1)
            return self._keep(embedding, args[1], ids, func(ids, *args[1:], **kwargs).requires_grad_())
        if func is linear and args[0].requires_grad:
            z = args[0].detach()
            has_bias = len(args) > 2 and args[2] is not None
            return self._keep(linear, args[1], with_one(z) if has_bias else z, func(*args, **kwargs))
        if self.linear_only:
            return func(*args, **kwargs)
        if func is torch.addmm and args[1].requires_grad and args[0] in self.parameters:  # GPT-2's Conv1D
            return self._keep(linear, args[2], with_one(args[1].detach()), func(*args, **kwargs))
        if func is layer_norm and args[0].requires_grad and {kwargs["weight"], kwargs["bias"]} <= self.parameters:
            z = layer_norm(args[0].detach(), args[1], eps=kwargs["eps"])
            return self._keep(layer_norm, kwargs["weight"], z, func(*args, **kwargs))
        return self._with_leaves(func, args, kwargs)

    def _embeds_each_position(self, ids: Tensor, table: Tensor) -> bool:
        """Words, positions and token types do. A table of relative distances does not."""
        if table is self.table or self.linear_only:
            return table is self.table
        return ids.shape in (self.shape, (1, self.shape[1])) and table.shape[1] == self.table.shape[1]

    def _keep(self, layer: Callable[..., Any], weight: Tensor, z: Tensor, output: Tensor) -> Tensor:
        self.calls[layer, weight].append(_Call(z, output))
        return output.clone()  # What follows may change it in place.

    def _with_leaves(self, func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        leaves: dict[Tensor, Tensor] = {}

        def swapped(value: Any) -> Any:
            if not (isinstance(value, Tensor) and value in self.parameters):
                return value
            return leaves.setdefault(value, self.leaves.get(value, value.detach().requires_grad_()))

        result = func(*map(swapped, args), **{name: swapped(value) for name, value in kwargs.items()})
        if isinstance(result, Tensor):  # Asking for a parameter's type or shape is no use of it.
            self.leaves |= leaves
        return result


def transformer_statistics(network: SubwordNetwork, ids: Sequence[np.ndarray], linear_only: bool) -> Tensor:
    """`moments.NAMES` for each text, [N, 10]."""
    with torch.inference_mode(False), torch.enable_grad(), repeatable(network.device):
        return network.batched(partial(_batch_statistics, network, linear_only), ids)


def _batch_statistics(network: SubwordNetwork, linear_only: bool, ids: Tensor) -> Tensor:
    """[B, T] to [B, 10]. δ is 0 on padding."""
    with _Recorder(network, ids.shape, linear_only) as recorded:
        scores = network(ids)
    if recorded.leaves and len(ids) > 1:
        texts = [row[None, : max(1, int((row != PAD).sum()))] for row in ids]
        return torch.cat([_batch_statistics(network, linear_only, text) for text in texts])

    error, scale = output_error(scores.detach())
    outputs = [call.output for calls in recorded.calls.values() for call in calls]
    gradients = iter(torch.autograd.grad(scores, [*outputs, *recorded.leaves.values()], error, materialize_grads=True))
    words = [moments.of_zeros(error)]
    others: list[moments.Moments] = []
    linear_entries = 0
    for (layer, weight), calls in recorded.calls.items():
        delta = _by_position([next(gradients) for _ in calls], len(ids))  # [T, B, m]
        if layer is embedding:
            rows = by_word(delta, torch.cat([call.z for call in calls], dim=1).T)
            (words if weight is recorded.table else others).append(rows)
            continue
        z = _by_position([call.z for call in calls], len(ids))  # [T, B, n]
        if layer is linear:  # Σ_t δ_t z_tᵀ
            others.append(moments.of_summed_products(delta, z))
            linear_entries += z.shape[2] * delta.shape[2]
        else:  # A layer norm's gain has Σ_t δ_t z_t, and its bias Σ_t δ_t.
            others += [moments.of_entries((delta * z).sum(0)), moments.of_entries(delta.sum(0))]
    others += [moments.of_entries(gradient.reshape(1, -1)) for gradient in gradients]  # of the leaves

    word_entries = recorded.table.numel()
    other_entries = sum(parameter.numel() for parameter in network.parameters()) - word_entries
    found = moments.statistics(others, linear_entries if linear_only else other_entries, scale)
    of_words = moments.statistics(words, word_entries, scale)
    if not linear_only:
        # Under a layer norm the word embedding's gradient sums to zero. A calibrator must not learn the rounding.
        _, _, mean, _, magnitude = of_words.T
        mean[mean.abs() * word_entries < 1e-5 * magnitude] = 0
    return torch.cat([found, of_words], dim=1)


def _by_position(calls: list[Tensor], texts: int) -> Tensor:
    """Each [B, T, D], [B * T, D] or [B, D], one after another as [T, B, D]."""
    return torch.cat([call.reshape(texts, -1, call.shape[-1]) for call in calls], dim=1).transpose(0, 1)
