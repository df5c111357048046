"""What a calibrator gets to see. A feature turns outputs into named columns, with a value for each text."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from secondguess.classifiers.outputs import Columns, Outputs
from secondguess.store.component import Component


class Feature(Component):
    min_members: ClassVar[int] = 1
    needs_gradients: ClassVar[bool] = False
    needs_classes: ClassVar[bool] = False

    @abstractmethod
    def columns(self, texts: Sequence[str], outputs: Outputs) -> Columns: ...

    def rising(self, outputs: Outputs, columns: Columns) -> set[str]:
        """Those of its columns whose rise must never lower the confidence."""
        return set()


class Posterior(Feature):
    """What the classifier's own output says. A rewriter adds its steps' top probability and copy gate."""

    kind = "confidence.features.posterior"

    def columns(self, texts: Sequence[str], outputs: Outputs) -> Columns:
        return {"posterior": np.nan_to_num(outputs.posterior, nan=-1)} | _starting(outputs, "max_prob_", "p_gen_")


class Disagreement(Feature):
    """How far the members disagree. A rewriter has pooled that over its steps."""

    kind = "confidence.features.ensemble"
    min_members = 2

    def columns(self, texts: Sequence[str], outputs: Outputs) -> Columns:
        if outputs.members is None:
            return _starting(outputs, "mean_kl_", "var_kl_")
        return dict(zip(("mean_kl", "var_kl"), divergences(outputs.members), strict=True))


class Gradients(Feature):
    """Algorithm 2: how hard a member would have to relearn, were its own answer the label."""

    kind = "confidence.features.gradient"
    needs_gradients = True

    def columns(self, texts: Sequence[str], outputs: Outputs) -> Columns:
        return _starting(outputs, "grad_", "emb_grad_")


class Agreement(Feature):
    """What each part of a fusion thinks of the answer."""

    kind = "confidence.features.agreement"
    needs_classes = True

    def columns(self, texts: Sequence[str], outputs: Outputs) -> Columns:
        columns = {}
        for index, (part, own) in enumerate(outputs.parts.items()):
            if own.log_probabilities is not None and not own.class_scores:
                columns[f"{part}_margin"] = outputs.margin(own.log_probabilities)
            for name, scores in own.class_scores.items():
                columns[f"{part}_{name}"] = outputs.of_answer(scores)
                columns[f"{part}_{name}_margin"] = outputs.margin(scores)
            if index or own.members is None:  # An ensemble's energy serves novelty alone.
                columns |= {f"{part}_{name}": values for name, values in own.typicality.items()}
        if outputs.consensus is not None:
            columns["consensus_margin"] = outputs.margin(outputs.consensus)
        return columns

    def rising(self, outputs: Outputs, columns: Columns) -> set[str]:
        """A few errors can teach that agreement is a bad sign, and then the clearest mistakes would look safest."""
        return columns.keys() - {f"{part}_{name}" for part, own in outputs.parts.items() for name in own.typicality}


def divergences(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Algorithm 1: the mean and population variance over members of KL(mean ‖ member), in nats.

    `members` holds log probabilities, [M, N, C]; both results are [N].
    """
    mean = np.exp(members).mean(0)
    kl = (mean * (np.log(mean.clip(min=1e-300)) - members)).sum(2).clip(min=0)  # [M, N]
    return kl.mean(0), kl.var(0)


def _starting(outputs: Outputs, *prefixes: str) -> Columns:
    return {name: values for name, values in outputs.signals.items() if name.startswith(prefixes)}
