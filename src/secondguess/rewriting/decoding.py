"""Beam search over the mean of the members' distributions. A beam of 1 is greedy."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from secondguess.data.vocabulary import END, PAD, UNKNOWN
from secondguess.rewriting.pointer import Memory, PointerNetwork


@torch.no_grad()
def beam_search(networks: Sequence[PointerNetwork], sources: Tensor, width: int) -> list[np.ndarray]:
    """The likeliest rewrite found for each of `sources` [B, S], ending in END."""
    count = len(sources)
    device = sources.device
    limits = (2 * (sources != PAD).sum(1) + 8).repeat_interleave(width)  # each row's own, whatever its batch
    memories = []
    states = []
    for network in networks:
        memory, (hidden, cell) = network.encode(sources)
        memories.append(Memory(*(part.repeat_interleave(width, 0) for part in memory)))
        states.append((hidden.repeat_interleave(width, 1), cell.repeat_interleave(width, 1)))

    words = torch.full((count * width, 1), END, device=device)  # [B * K, steps so far + 1]
    totals = torch.full((count, width), -torch.inf, device=device)  # [B, K], log probabilities
    totals[:, 0] = 0
    finished = torch.zeros(count * width, dtype=torch.bool, device=device)
    # Totals only fall, so a row is settled once its best hypothesis has ended.
    while not finished[::width].all():
        summed = torch.zeros((), device=device)
        for index, (network, memory) in enumerate(zip(networks, memories, strict=True)):
            steps, states[index] = network.decode(words[:, -1:], memory, states[index])
            summed = summed + steps.distribution(memory.ids)[:, 0]
        scores = (summed / len(networks)).log()  # [B * K, V + S]
        ending = scores[:, END].clamp(min=-100)
        scores[:, UNKNOWN] = -torch.inf
        scores[finished | (words.shape[1] >= limits)] = -torch.inf
        scores[:, END] = ending.masked_fill(finished, -torch.inf)
        scores[:, PAD] = torch.where(finished, 0.0, -torch.inf)

        totals, chosen = (totals.view(-1, 1) + scores).view(count, -1).topk(width)
        parents = (chosen // scores.shape[1] + width * torch.arange(count, device=device)[:, None]).flatten()
        word = (chosen % scores.shape[1]).flatten()
        words = torch.cat([words[parents], word[:, None]], dim=1)
        finished = finished[parents] | (word == END)
        states = [(hidden[:, parents], cell[:, parents]) for hidden, cell in states]
    return [row[row != PAD] for row in words[::width, 1:].cpu().numpy()]
