"""What an RNN or a transformer is trained to minimise: the `loss` group. torch is imported on use."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat

from secondguess.errors import SecondguessError
from secondguess.store.component import Component, Rate

if TYPE_CHECKING:
    from torch import Tensor


class Loss(Component):
    @abstractmethod
    def per_example(self, scores: Tensor, labels: Tensor) -> Tensor:
        """From the class scores [B, C] and the true classes [B] to each example's loss [B]."""

    def loss_and_correct(self, scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        losses = self.per_example(scores, labels)
        if losses.shape != labels.shape:
            raise SecondguessError(
                f"{type(self).__name__}.per_example gave the shape {list(losses.shape)} for {len(labels)} examples. "
                'Return one loss for each, as with reduction="none".'
            )
        return losses, scores.argmax(1) == labels


class CrossEntropy(Loss):
    kind = "classifiers.losses.cross_entropy"

    def per_example(self, scores: Tensor, labels: Tensor) -> Tensor:
        return _cross_entropy(scores, labels)


class Focal(Loss):
    """Cross entropy times (1 - p)^γ, where p is the true class's probability (Lin et al., 2017)."""

    kind = "classifiers.losses.focal"

    gamma: NonNegativeFloat = 2.0

    def per_example(self, scores: Tensor, labels: Tensor) -> Tensor:
        loss = _cross_entropy(scores, labels)
        doubt = -(-loss).expm1()  # 1 - p
        return loss * doubt.clamp(min=1e-12) ** self.gamma  # The floor keeps the slope finite for γ < 1.


class Smoothed(Loss):
    """Cross entropy with label smoothing (Szegedy et al., 2016)."""

    kind = "classifiers.losses.smoothed"

    smoothing: Rate = 0.1

    def per_example(self, scores: Tensor, labels: Tensor) -> Tensor:
        return _cross_entropy(scores, labels, self.smoothing)


def _cross_entropy(scores: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    from torch.nn.functional import cross_entropy

    return cross_entropy(scores, labels, reduction="none", label_smoothing=smoothing)
