"""The query rewriter: an encoder and a decoder with attention and a copy gate (See et al., 2017)."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from secondguess.classifiers import moments
from secondguess.classifiers.network import Network, repeatable
from secondguess.classifiers.recurrent.cells import Lstm
from secondguess.classifiers.recurrent.network import Recurrent, dropout, embedding, forget_words
from secondguess.classifiers.recurrent.words import WordArchitecture
from secondguess.data import batches
from secondguess.data.batches import Batch
from secondguess.data.tokens import END, PAD, UNKNOWN, Vocabulary

State = tuple[Tensor, Tensor]  # each [1, B, H]


class PointerGenerator(WordArchitecture):
    beam_size: Annotated[int, Field(ge=1, le=100)] = 1

    def build(self, **sizes: int) -> "PointerNetwork":
        return PointerNetwork(self, **sizes)


def number_words(vocabulary: Vocabulary, source: list[str], words: list[str]) -> np.ndarray:
    """Ids for `words`, then END. A word that only the source has is V plus its first index there."""
    indices = {word: len(vocabulary) + index for index, word in reversed(list(enumerate(source)))}
    return np.array([vocabulary.index.get(word, indices.get(word, UNKNOWN)) for word in words] + [END], dtype=np.int32)


class Memory(NamedTuple):
    ids: Tensor  # [B, S]
    states: Tensor  # [B, S, H]


class Decoding(NamedTuple):
    generated: Tensor  # [B, T, V], a distribution over the vocabulary
    attention: Tensor  # [B, T, S]
    gate: Tensor  # [B, T, 2]: p_gen and 1 - p_gen

    def distribution(self, source: Tensor) -> Tensor:
        """P(w) = p_gen P_vocab(w) + (1 − p_gen) Σ a_i over the source's positions i that hold w, [B, T, V + S]."""
        generated = nn.functional.pad(self.generated * self.gate[..., :1], (0, source.shape[1]))
        copied = self.attention * self.gate[..., 1:]  # [B, T, S]
        return generated.scatter_add(2, source[:, None].expand_as(copied), copied)

    def probability(self, source: Tensor, target: Tensor) -> Tensor:
        """The distribution's value at `target` [B, T], without building it."""
        known = target < self.generated.shape[2]
        generated = self.generated.gather(2, (target * known)[..., None])[..., 0] * known
        copied = (self.attention * (source[:, None] == target[..., None])).sum(2)
        return generated * self.gate[..., 0] + copied * self.gate[..., 1]


class PointerNetwork(Network):
    def __init__(self, design: PointerGenerator, words: int) -> None:
        super().__init__()
        self.design = design
        size = design.embedding_size
        hidden = design.hidden_size
        self.embedding = embedding(words, size, design.embedding_scale)
        self.encoder = Recurrent(Lstm(), size, hidden, bidirectional=True)
        self.remember = nn.Linear(2 * hidden, hidden)
        self.bridge = nn.Linear(2 * hidden, 2 * hidden)
        self.decoder = nn.LSTM(size + hidden, hidden, batch_first=True)
        self.query = nn.Linear(hidden, hidden)
        self.combine = nn.Linear(2 * hidden, hidden)
        self.generate = nn.Linear(hidden, words)
        self.gate = nn.Linear(2 * hidden, 2)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.decoder.train()  # It has no dropout, and in eval mode cuDNN would have no backward pass.
        return self

    def embed(self, ids: Tensor) -> Tensor:
        known = ids.masked_fill(ids >= self.embedding.num_embeddings, UNKNOWN)
        x = self.embedding(forget_words(known, self.design.word_dropout, self.training))
        return dropout(x, self.design.dropout, self.training)

    def encode(self, ids: Tensor) -> tuple[Memory, State]:
        states, final = self.encoder(self.embed(ids.T), (ids != PAD).sum(1))
        hidden, cell = self.bridge(final)[None].chunk(2, dim=2)
        return Memory(ids, self.remember(states).transpose(0, 1)), (hidden.tanh(), cell.contiguous())

    def decode(self, previous: Tensor, memory: Memory, state: State) -> tuple[Decoding, State]:
        """One step after each word of `previous` [B, T].

        Beside that word, the decoder gets the encoder's states at its positions in the source.
        They tell where copying has got to, even among unknown words.
        """
        indices = (previous[..., None] == memory.ids[:, None]).to(memory.states.dtype)  # [B, T, S]
        read = (indices / indices.sum(2, keepdim=True).clamp(min=1)) @ memory.states  # [B, T, H]
        outputs, state = self.decoder(torch.cat([self.embed(previous), read], dim=2), state)
        affinity = self.query(outputs) @ memory.states.mT  # [B, T, S]
        attention = affinity.masked_fill((memory.ids == PAD)[:, None], -torch.inf).softmax(2)
        context = attention @ memory.states  # [B, T, H]
        both = dropout(torch.cat([outputs, context], dim=2), self.design.dropout, self.training)
        generated = self.generate(self.combine(both)).softmax(2)
        return Decoding(generated, attention, self.gate(both).softmax(2)), state

    def forward(self, ids: Tensor, target: Tensor) -> Decoding:
        """The steps that lead to `target` [B, T]. END also serves as the word before the first."""
        previous = nn.functional.pad(target[:, :-1], (1, 0), value=END)
        steps, _ = self.decode(previous, *self.encode(ids))
        return steps

    def loss_and_correct(self, batch: Batch) -> tuple[Tensor, Tensor]:
        ids = batch["ids"]  # [B, S]
        target = batch["target"]  # [B, T]
        steps = self(ids, target)
        real = target != PAD
        loss = -((steps.probability(ids, target) + 1e-12).log() * real).sum(1)
        if self.training:  # Nothing reads which training examples were right, and that needs the whole distribution.
            return loss, torch.zeros_like(loss)
        return loss, ((steps.distribution(ids).argmax(2) == target) | ~real).all(1)


@torch.no_grad()
def beam_search(networks: Sequence[PointerNetwork], sources: Tensor, width: int) -> list[np.ndarray]:
    """The likeliest rewrite of each of `sources` [B, S] under the members' mean distribution, ending in END."""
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


def rewriter_statistics(network: PointerNetwork, source: np.ndarray, target: np.ndarray) -> Tensor:
    """Algorithm 2: `moments.NAMES` for one decoded sequence's loss, [1, 10], by autograd."""
    with torch.inference_mode(False), torch.enable_grad(), repeatable(network.device):
        ids, chosen = (batches.pad([row], network.device) for row in (source, target))
        weights = {name: value.detach().requires_grad_() for name, value in network.named_parameters()}
        distribution = torch.func.functional_call(network, weights, (ids, chosen)).distribution(ids)[0]  # [T, V + S]
        probability = distribution.gather(1, chosen.T)[:, 0]
        others = distribution.scatter(1, chosen.T, 0.0).sum(1)
        # -log p has the slope -dp / p. Near 1, dp is taken from the other words, which rounding leaves intact.
        surrogate = torch.where(probability > 0.5, others, -probability) / probability.detach().clamp(min=1e-30)
        return moments.by_autograd(network, weights, surrogate.sum(), torch.ones(1, dtype=torch.float64))
