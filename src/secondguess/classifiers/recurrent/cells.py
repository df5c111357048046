"""Recurrent cells, as functions of their weights. torch is imported on use, since prediction can do without it."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from secondguess.store.component import Component

if TYPE_CHECKING:
    from torch import Tensor

State = tuple["Tensor", ...]  # each [B, H]; the first is the output


class Cell(Component):
    """A subclass needs only `step`. It also gives the gradients at the gates, which a fused kernel hides."""

    gates: ClassVar[int]
    states: ClassVar[int] = 1
    adds_sides: ClassVar[bool] = False  # whether the gates see only the sum of the two sides

    @abstractmethod
    def step(self, input_side: Tensor, hidden_side: Tensor, state: State) -> State:
        """Advance by one word, from `input_side` W_ih x + b_ih and `hidden_side` W_hh h + b_hh, both [B, gates * H]."""

    def sweep(self, x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor) -> Tensor:
        """[T, B, E] to the outputs [T, B, H], from a zero state. Override it with a fused kernel."""
        import torch

        state: State = (x.new_zeros(x.shape[1], w_hh.shape[1]),) * self.states
        outputs = []
        for input_side in torch.nn.functional.linear(x, w_ih, b_ih):
            state = self.step(input_side, torch.addmm(b_hh, state[0], w_hh.T), state)
            outputs.append(state[0])
        return torch.stack(outputs)

    def initialise(self, b_hh: Tensor) -> None:
        """Adjust the freshly drawn bias [gates, H] in place."""


class _Fused(Cell):
    """A cell that torch has a kernel for. Its second gate decides how much of the state is kept."""

    kernel: ClassVar[str]

    memory_bias: float = 1.0

    def sweep(self, x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor) -> Tensor:
        import torch

        weights = [w_ih, w_hh, b_ih, b_hh]
        if x.is_cuda:  # cuDNN wants the weights in one buffer.
            buffer = torch.cat([weight.flatten() for weight in weights])
            parts = buffer.split([weight.numel() for weight in weights])
            weights = [part.view_as(weight) for part, weight in zip(parts, weights, strict=True)]
        zero = x.new_zeros(1, x.shape[1], w_hh.shape[1])  # [1, B, H]
        state = (zero, zero) if self.states == 2 else zero
        layout = {"has_biases": True, "num_layers": 1, "dropout": 0.0, "bidirectional": False, "batch_first": False}
        # cuDNN keeps what a backward pass needs only if told that it is training.
        return getattr(torch, self.kernel)(x, state, weights, train=torch.is_grad_enabled(), **layout)[0]

    def initialise(self, b_hh: Tensor) -> None:
        b_hh[1] += self.memory_bias


class Lstm(_Fused):
    kind = "classifiers.recurrent.cells.lstm"
    kernel = "lstm"
    gates = 4
    states = 2
    adds_sides = True

    def step(self, input_side: Tensor, hidden_side: Tensor, state: State) -> State:
        input_gate, forget_gate, candidate, output_gate = (input_side + hidden_side).chunk(4, dim=1)
        memory = forget_gate.sigmoid() * state[1] + input_gate.sigmoid() * candidate.tanh()
        return output_gate.sigmoid() * memory.tanh(), memory


class Gru(_Fused):
    kind = "classifiers.recurrent.cells.gru"
    kernel = "gru"
    gates = 3

    def step(self, input_side: Tensor, hidden_side: Tensor, state: State) -> State:
        reset_x, update_x, candidate_x = input_side.chunk(3, 1)
        reset_h, update_h, candidate_h = hidden_side.chunk(3, 1)
        reset_gate = (reset_x + reset_h).sigmoid()
        update_gate = (update_x + update_h).sigmoid()
        candidate = (candidate_x + reset_gate * candidate_h).tanh()
        return (candidate.lerp(state[0], update_gate),)
