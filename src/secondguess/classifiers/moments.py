"""Statistics of each example's gradient, gathered a block of parameters at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

STATISTICS = ("max", "min", "mean", "var", "abs_sum")
NAMES = [f"{part}_{name}" for part in ("grad", "emb_grad") for name in STATISTICS]
ENTRIES_IN_CACHE = 1 << 20  # for each thread; more would spill from a CPU's cache, and fewer cost more calls


class Moments(NamedTuple):
    """Each is [B]."""

    largest: Tensor
    smallest: Tensor
    total: Tensor
    squares: Tensor
    magnitude: Tensor


def of_entries(entries: Tensor) -> Moments:
    """[B, n]"""
    return Moments(entries.amax(1), entries.amin(1), entries.sum(1), entries.square().sum(1), entries.abs().sum(1))


def of_zeros(like: Tensor) -> Moments:
    """Of the entries that a gradient does not touch, for a batch as long as `like`."""
    return of_entries(like.new_zeros(len(like), 1))


def of_outer_product(left: Tensor, right: Tensor) -> Moments:
    """Of left_b right_bᵀ, from its factors [B, m] and [B, n]."""
    a = of_entries(left)
    b = of_entries(right)
    corners = torch.stack([x * y for x in (a.largest, a.smallest) for y in (b.largest, b.smallest)])  # [4, B]
    return Moments(
        largest=corners.amax(0),
        smallest=corners.amin(0),
        total=a.total * b.total,
        squares=a.squares * b.squares,
        magnitude=a.magnitude * b.magnitude,
    )


def of_summed_products(delta: Tensor, z: Tensor) -> Moments:
    """Of Σ_t δ_t z_tᵀ, from δ [T, B, m] and z [T, B, n].

    The total factorises. The other moments need the product itself, which is computed a few examples at a time.
    """
    _, count, rows = z.shape
    columns = delta.shape[2]
    room = ENTRIES_IN_CACHE * (128 if z.is_cuda else torch.get_num_threads())
    chunk = min(count, max(1, round(room / (rows * columns))))
    buffer = z.new_empty(chunk, rows, columns)
    largest, smallest, norm, magnitude = z.new_empty(4, count)
    left = z.permute(1, 2, 0)  # [B, n, T]
    right = delta.transpose(0, 1)  # [B, T, m]
    for start in range(0, count, chunk):
        part = slice(start, start + chunk)
        entries = torch.bmm(left[part], right[part], out=buffer[: count - start]).flatten(1)
        torch.amax(entries, 1, out=largest[part])
        torch.amin(entries, 1, out=smallest[part])
        torch.linalg.vector_norm(entries, dim=1, out=norm[part])
        torch.sum(entries.abs_(), 1, out=magnitude[part])
    total = (delta.sum(2) * z.sum(2)).sum(0)
    return Moments(largest, smallest, total, norm.square(), magnitude)


def statistics(blocks: list[Moments], entries: int, scale: Tensor) -> Tensor:
    """`STATISTICS` [B, 5] of a gradient with `entries` entries, whose blocks were computed at 1 / `scale` [B]."""
    stacked = (torch.stack(part).cpu().double() for part in zip(*blocks, strict=True))
    largest, smallest, total, squares, magnitude = stacked
    mean = total.sum(0) / entries
    variance = (squares.sum(0) / entries - mean.square()).clamp(min=0)
    found = torch.stack([largest.amax(0), smallest.amin(0), mean, variance * scale, magnitude.sum(0)], 1)
    return found * scale[:, None]


def of_network(network: torch.nn.Module, blocks: list[Moments], touched: Moments, scale: Tensor) -> Tensor:
    """`NAMES`, [B, 10], from the moments of the other parameters' blocks and of the embedding's touched rows."""
    embedding_entries = network.get_parameter("embedding.weight").numel()
    other_entries = sum(parameter.numel() for parameter in network.parameters()) - embedding_entries
    others = statistics(blocks, other_entries, scale)
    embedding = statistics([touched, of_zeros(touched.total)], embedding_entries, scale)
    return torch.cat([others, embedding], dim=1)


def by_autograd(network: torch.nn.Module, weights: dict[str, Tensor], loss: Tensor, scale: Tensor) -> Tensor:
    """`NAMES` [1, 10] of the gradient of one example's `loss`, times `scale` [1]."""
    found = torch.autograd.grad(loss, [*weights.values()], materialize_grads=True)
    gradients = dict(zip(weights, found, strict=True))
    embedding = gradients.pop("embedding.weight")
    touched = torch.nn.functional.pad(embedding[embedding.any(1)].view(1, -1), (0, 1))  # The zero keeps it non-empty.
    blocks = [of_entries(gradient.reshape(1, -1)) for gradient in gradients.values()]
    return of_network(network, blocks, of_entries(touched), scale)


def member_mean(members: list[Tensor]) -> dict[str, np.ndarray]:
    """Each member's `NAMES` [N, 10], averaged, as signals."""
    return dict(zip(NAMES, torch.stack(members).mean(0).numpy().T, strict=True))
