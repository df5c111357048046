#!/usr/bin/env python
"""Time the gradient features of CLINC150's test texts against an autograd loop and against Opacus.

The networks are untrained, since the work does not depend on the weights' values. Every contender's result
is compared with ours. It needs the extra `bench`.
"""

import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from benchmarking import arguments, best_seconds, ratio, report, timed
from torch import Tensor, nn

from secondguess.classifiers import moments
from secondguess.classifiers.network import repeatable
from secondguess.classifiers.recurrent.gradients import by_word, classifier_statistics
from secondguess.classifiers.recurrent.network import ClassifierNetwork
from secondguess.data.batches import in_order, pad
from secondguess.data.tokens import Vocabulary
from secondguess.errors import import_extra
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment

OPACUS_BATCHES = (8, 16, 32, 64, 128, 256)


class Stock(nn.Module):
    """The same classifier from a library's own recurrent layer, for texts of equal length."""

    def __init__(self, network: ClassifierNetwork, layer: type[nn.Module]) -> None:
        super().__init__()
        design = network.design
        self.rnn = layer(
            design.embedding_size, design.hidden_size, bidirectional=design.bidirectional, batch_first=True
        )
        self.rnn.load_state_dict(
            {
                f"{kind}_{side}_l0{'_reverse' * direction.backwards}": getattr(direction, f"{kind[0]}_{side}")
                for direction in network.recurrent.directions
                for kind in ("weight", "bias")
                for side in ("ih", "hh")
            }
        )
        self.output = nn.Linear(network.output.in_features, network.output.out_features)
        self.output.load_state_dict(network.output.state_dict())
        self.to(network.device)

    def forward(self, x: Tensor) -> Tensor:
        final = self.rnn(x)[1]
        scores = self.output(torch.cat(list(final[0] if isinstance(final, tuple) else final), dim=1))
        return nn.functional.cross_entropy(scores, scores.argmax(1), reduction="sum")


def autograd_loop(network: ClassifierNetwork, stock: Stock, ids: Sequence[np.ndarray]) -> Tensor:
    """Algorithm 2 as written: one backward pass for each text."""
    table, rows = network.embedding.weight.detach().requires_grad_(), []
    for text in ids:
        loss = stock(nn.functional.embedding(pad([text], network.device), table))
        embedding, *others = torch.autograd.grad(loss, [table, *stock.parameters()])
        parts = torch.cat([gradient.flatten() for gradient in others]), embedding
        rows.append(
            torch.stack([s for g in parts for s in (g.max(), g.min(), g.mean(), g.var(correction=0), g.abs().sum())])
        )
    return torch.stack(rows).cpu()


def with_opacus(network: ClassifierNetwork, sampled: nn.Module, ids: Sequence[np.ndarray], size: int) -> Tensor:
    """Opacus at its best: no padding or packing, the embedding's statistics from input gradients, and our reducer."""
    lengths = np.array([len(text) for text in ids])
    groups = [np.flatnonzero(lengths == length).tolist() for length in np.unique(lengths)]
    batches = [group[start : start + size] for group in groups for start in range(0, len(group), size)]
    results = []
    for rows in batches:
        batch = pad([ids[row] for row in rows], network.device)
        x = network.embedding(batch).requires_grad_()
        sampled.zero_grad(set_to_none=True)
        sampled(x).backward()
        blocks = [moments.of_entries(parameter.grad_sample.flatten(1)) for parameter in sampled.parameters()]
        touched = by_word(x.grad.transpose(0, 1), batch.T)
        results.append(moments.of_network(network, blocks, touched, torch.ones(len(rows), dtype=torch.float64)))
    return in_order(batches, results)


def measure(name: str, texts: int, rounds: int, device: str) -> dict[str, object]:
    opacus = import_extra("opacus", "bench")
    layers = import_extra("opacus.layers", "bench")
    experiment = build_experiment(composed("experiment=confidence", f"model={name}"))
    dataset = experiment.dataset.load("classification")
    vocabulary = Vocabulary.fit(experiment.tokens, dataset.train.texts)
    torch.manual_seed(0)
    network = experiment.model.build(words=len(vocabulary), classes=150).eval().requires_grad_(False).to(device)
    ids = vocabulary.encode(dataset.test.to_frame()["text"].sample(texts, random_state=0))

    plain, private = (nn.GRU, layers.DPGRU) if name == "gru" else (nn.LSTM, layers.DPLSTM)
    sampled = opacus.GradSampleModule(Stock(network, private), loss_reduction="sum")
    sizes = {str(size): partial(with_opacus, network, sampled, ids, size) for size in OPACUS_BATCHES}
    trial = best_seconds(sizes, 1)
    size = int(min(trial, key=trial.__getitem__))
    contenders = {
        "secondguess": partial(classifier_statistics, network, ids),
        "autograd_loop": partial(autograd_loop, network, Stock(network, plain), ids),
        "opacus": partial(with_opacus, network, sampled, ids, size),
    }
    with repeatable(network.device):
        ours, *theirs = (
            call.func(*(ids[:32] if part is ids else part for part in call.args)) for call in contenders.values()
        )
    for other in theirs:
        torch.testing.assert_close(other.double(), ours, rtol=1e-3, atol=1e-8)
    seconds = timed(contenders, rounds)
    return {
        "speedup": {rival: ratio(seconds[rival], seconds["secondguess"]) for rival in ("autograd_loop", "opacus")},
        "milliseconds_per_text": {contender: 1000 * np.median(each) / texts for contender, each in seconds.items()},
        "opacus_batch": size,
        "largest_possible_batch": int(np.bincount([len(text) for text in ids]).max()),  # It holds one length.
    }


if __name__ == "__main__":
    options = arguments(__doc__, texts=1500, rounds=3, device="cpu")
    warnings.filterwarnings("ignore", "Full backward hook")
    lstm, gru, bilstm = (
        measure(name, options.texts, options.rounds, options.device) for name in ("lstm", "gru", "bilstm")
    )
    report(lstm | {"gru": gru, "bilstm": bilstm, "texts": options.texts}, options.json)
