"""Algorithm 2: statistics of each text's gradient, with the member's own answer as the label."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from secondguess.classifiers import moments
from secondguess.classifiers.network import repeatable
from secondguess.classifiers.recurrent.network import ClassifierNetwork, Direction, last
from secondguess.data import batches
from secondguess.data.tokens import PAD


def classifier_statistics(network: ClassifierNetwork, ids: Sequence[np.ndarray]) -> Tensor:
    """`moments.NAMES` for each text, [N, 10]."""
    with torch.inference_mode(False), torch.no_grad(), repeatable(network.device):
        if network.is_standard:
            return network.batched(lambda batch: _batch_statistics(network, batch.T), ids)
        copy = deepcopy(network).requires_grad_()
        return torch.cat([_by_autograd(copy, batches.pad([row], network.device)) for row in ids])


@torch.enable_grad()
def _by_autograd(network: ClassifierNetwork, ids: Tensor) -> Tensor:
    """The plain path for one text [1, T], which serves any `forward`."""
    scores = network(ids)
    error, scale = output_error(scores.detach())
    return moments.by_autograd(network, dict(network.named_parameters()), (scores * error).sum(), scale)


def _batch_statistics(network: ClassifierNetwork, ids: Tensor) -> Tensor:
    """An example's gradient for a block of recurrent weights is Σ_t δ_t z_tᵀ, with z the block's input and a 1."""
    lengths = (ids != PAD).sum(0)  # ids is [T, B].
    sweeps = [_Unrolled(side, network.embedding.weight, ids, lengths) for side in network.recurrent.directions]
    final = torch.cat([sweep.final for sweep in sweeps], dim=1)  # [B, directions * H]
    error, scale = output_error(network.output(final))

    blocks = [moments.of_outer_product(error, with_one(final))]
    embedded = torch.zeros((), device=ids.device)  # becomes [T, B, E], the gradient at each word's vector
    for sweep, final_error in zip(sweeps, (error @ network.output.weight).chunk(len(sweeps), dim=1), strict=True):
        pairs = sweep.backward(final_error)
        blocks += [moments.of_summed_products(delta, z) for delta, z in pairs]
        input_delta, _ = pairs[0]
        embedded = embedded + sweep.direction.orient(input_delta @ sweep.direction.w_ih, lengths)
    return moments.of_network(network, blocks, by_word(embedded, ids), scale)


def output_error(scores: Tensor) -> tuple[Tensor, Tensor]:
    """p - onehot(argmax), as a direction [B, C] and its scale 1 - max p, [B] on the CPU.

    Subtracting 1 from a confident p would leave only rounding error, and squares of the result would underflow.
    """
    exact = scores.cpu().double()
    predicted = exact.argmax(1, keepdim=True)
    others = exact.scatter(1, predicted, -torch.inf)
    scale = (others.logsumexp(1) - exact.logsumexp(1)).exp()
    direction = others.softmax(1).scatter(1, predicted, -1.0)
    return direction.to(scores.dtype).to(scores.device), scale


class _Unrolled:
    """One direction, a step at a time, because the fused kernels hide the gradients at the gates."""

    def __init__(self, direction: Direction, vectors: Tensor, ids: Tensor, lengths: Tensor) -> None:
        self.direction = direction
        words, indices = direction.orient(ids, lengths).unique(return_inverse=True)
        self.x = vectors[words][indices]  # [T, B, E]
        projected = linear(vectors[words], direction.w_ih, direction.b_ih)  # once for each distinct word
        self.input_sides = [projected.index_select(0, step).requires_grad_() for step in indices]
        self.hidden_sides: list[Tensor] = []
        state = (vectors.new_zeros(len(lengths), direction.w_hh.shape[1]),) * direction.cell.states
        outputs = [state[0]]
        with torch.enable_grad():
            for input_side in self.input_sides:
                if self.hidden_sides:
                    self.hidden_sides.append(linear(state[0], direction.w_hh, direction.b_hh))
                else:
                    self.hidden_sides.append(direction.b_hh.detach().expand_as(input_side).requires_grad_())
                state = direction.cell.step(input_side, self.hidden_sides[-1], state)
                outputs.append(state[0])
            self.states = torch.stack(outputs)  # [T + 1, B, H]
            self.final = last(self.states[1:], lengths)

    def backward(self, final_error: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The pairs (δ, z), the input side's first. δ is zero on padding, which comes after the final state."""
        deltas = torch.autograd.grad(self.final, self.input_sides + self.hidden_sides, final_error)
        steps = len(self.x)
        input_delta = torch.stack(deltas[:steps])  # [T, B, gates * H]
        previous = self.states[:-1]  # [T, B, H]
        if self.direction.cell.adds_sides:  # One δ serves both blocks.
            ones = self.x.new_ones(*self.x.shape[:2], 2)
            return [(input_delta, torch.cat([self.x, previous, ones], dim=2))]
        return [(input_delta, with_one(self.x)), (torch.stack(deltas[steps:]), with_one(previous))]


def with_one(z: Tensor) -> Tensor:
    """The 1 is the input that a bias sees."""
    return pad(z, (0, 1), value=1.0)


def by_word(embedded: Tensor, ids: Tensor) -> moments.Moments:
    """Add up the gradients [T, B, E] of each text's repeated words."""
    ordered, order = ids.T.sort(dim=1, stable=True)
    rank = pad(ordered.diff(dim=1).ne(0).cumsum(1), (1, 0))  # [B, T], the same for the same word
    offsets = len(ids) * torch.arange(len(rank), device=ids.device)[:, None]
    rows = torch.empty_like(rank).scatter_(1, order, rank) + offsets
    summed = embedded.new_zeros(ids.numel(), embedded.shape[2]).index_add_(0, rows.T.flatten(), embedded.flatten(0, 1))
    return moments.of_entries(summed.view(len(rank), -1))
