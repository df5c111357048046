"""How far the members disagree."""

import numpy as np

from secondguess.classifiers.outputs import Classified, Rewritten
from secondguess.confidence.features import Columns, Feature, pooled


def divergences(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Algorithm 1: the mean and population variance over members of KL(mean ‖ member), in nats.

    `members` holds log probabilities, [M, N, C]; both results are [N].
    """
    mean = np.exp(members).mean(0)
    kl = (mean * (np.log(mean.clip(min=1e-300)) - members)).sum(2).clip(min=0)  # [M, N]
    return kl.mean(0), kl.var(0)


class Disagreement(Feature):
    kind = "features.ensemble"
    min_members = 2

    def of_classes(self, outputs: Classified) -> Columns:
        return dict(zip(("mean_kl", "var_kl"), divergences(outputs.members), strict=True))

    def of_rewrites(self, outputs: Rewritten) -> Columns:
        steps = [
            divergences(np.log(rewrite.distributions.clip(min=1e-37), dtype=float)) for rewrite in outputs.rewrites
        ]
        return pooled("mean_kl", [mean for mean, _ in steps]) | pooled("var_kl", [variance for _, variance in steps])
