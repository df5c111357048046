"""Do the words that an explanation points at matter, and would other masks point at the same ones?"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.sampling import QUANTITIES
from secondguess.console import track
from secondguess.evaluation.bootstrap import Interval, mean_interval
from secondguess.evaluation.metrics import Undefined, spearman

DELETED_WORDS = 5
PASS_COUNTS = (5, 10, 20, 50, 100)
RELEVANCE, TOTAL = QUANTITIES.index("relevance"), QUANTITIES.index("total")


def _without(sampler: Sampler, ids: np.ndarray, deletions: Sequence[np.ndarray], target: int) -> np.ndarray:
    """The probability of `target` and the total uncertainty after each deletion, [D, 2]. Survivors keep their masks."""
    kept = [np.delete(np.arange(len(ids)), indices) for indices in deletions]
    means = sampler.whole([ids[indices] for indices in kept], kept)
    return np.column_stack([means.probability[:, target], means.total.sum(1)])


def deletion_test(sampler: Sampler, texts: list[np.ndarray]) -> list[dict[str, Any]]:
    """Delete each text's top words by each ranking, and measure the change.

    A faithful ranking by relevance lowers the predicted class's probability; one by uncertainty lowers that.
    """
    random = np.random.default_rng(0)
    changes: dict[str, list[np.ndarray]] = {}
    for ids in track(texts, "Deletion test"):
        _, means = next(sampler.trajectories([ids]))
        target = int(means.probability[-1].argmax())
        contributions = means.quantities(target).diff(dim=0).numpy()
        intact = np.array([means.probability[-1, target], means.total[-1].sum()])
        left_out = intact - _without(sampler, ids, list(np.arange(len(ids))[:, None]), target)
        rankings = {
            "relevance": contributions[:, RELEVANCE],
            "leave-one-out probability": left_out[:, 0],
            "added uncertainty": contributions[:, TOTAL],
            "leave-one-out uncertainty": left_out[:, 1],
            "random": random.random(len(ids)),
        }
        deletions = [np.argsort(-values)[:DELETED_WORDS] for values in rankings.values()]
        for name, after in zip(rankings, _without(sampler, ids, deletions, target), strict=True):
            changes.setdefault(name, []).append(after - intact)
    return [
        {"ranking": name} | _mean_changes(np.array(rows), np.array(changes["random"])) for name, rows in changes.items()
    ]


def _mean_changes(changes: np.ndarray, at_random: np.ndarray) -> dict[str, Interval | None]:
    """Both are [texts, 2]: the change in probability, and that in uncertainty."""
    beyond = changes - at_random
    return {
        "probability": mean_interval(changes[:, 0]),
        "uncertainty": mean_interval(changes[:, 1]),
        "probability_beyond_random": mean_interval(beyond[:, 0]),
        "uncertainty_beyond_random": mean_interval(beyond[:, 1]),
    }


def stability(sampler_for: Callable[[int, int], Sampler], texts: list[np.ndarray], target: int) -> list[dict[str, Any]]:
    """For each number of passes, the rank correlation of a text's words under two independent sets of masks."""
    results = []
    for passes in track(PASS_COUNTS, "Stability"):
        first, second = (
            {row: means.quantities(target).diff(dim=0).numpy() for row, means in sampler.trajectories(texts)}
            for sampler in (sampler_for(passes, 0), sampler_for(passes, 1))
        )
        result: dict[str, Any] = {"passes": passes}
        for quantity in ("relevance", "total", "epistemic"):
            column = QUANTITIES.index(quantity)
            correlations = []
            for row in range(len(texts)):
                with suppress(Undefined):
                    correlations.append(spearman(first[row][:, column], second[row][:, column]))
            result[quantity] = mean_interval(np.array(correlations))
        results.append(result)
    return results
