"""The last layer of an RNN or a transformer: the `head` group. torch is imported on use."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from secondguess.store.component import Component, Positive

if TYPE_CHECKING:
    from torch import nn


class Head(Component):
    @abstractmethod
    def build(self, features: int, classes: int) -> "nn.Module":
        """A fresh layer from the texts' vectors [B, features] to their class scores [B, classes]."""


class Linear(Head):
    kind = "classifiers.heads.linear"

    def build(self, features: int, classes: int) -> "nn.Module":
        from torch import nn

        return nn.Linear(features, classes)


class Cosine(Head):
    kind = "classifiers.heads.cosine"

    scale: Positive = 20.0

    def build(self, features: int, classes: int) -> "nn.Module":
        from secondguess.classifiers.network import CosineLayer

        return CosineLayer(features, classes, self.scale)
