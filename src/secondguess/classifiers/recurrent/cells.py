"""Recurrent cells, as functions of their weights."""

from abc import abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from secondguess.store.component import Component

State = tuple[Tensor, ...]  # each [B, H]; the first is the output


class Cell(Component):
    """A cell whose gates see W_ih x + b_ih and W_hh h + b_hh. A subclass needs only `step`."""

    gates: ClassVar[int]
    states: ClassVar[int] = 1
    adds_sides: ClassVar[bool] = False  # whether the gates see only the sum of the two sides

    @abstractmethod
    def step(self, input_side: Tensor, hidden_side: Tensor, state: State) -> State:
        """Advance by one word. Both sides are [B, gates * H]."""

    def sweep(self, x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor) -> Tensor:
        """[T, B, E] to the outputs [T, B, H], from a zero state. Override it with a fused kernel."""
        state: State = (x.new_zeros(x.shape[1], w_hh.shape[1]),) * self.states
        outputs = []
        for input_side in torch.nn.functional.linear(x, w_ih, b_ih):
            state = self.step(input_side, torch.addmm(b_hh, state[0], w_hh.T), state)
            outputs.append(state[0])
        return torch.stack(outputs)

    def initialise(self, b_hh: Tensor) -> None:
        """Adjust the freshly drawn bias [gates, H] in place."""


class Lstm(Cell):
    kind = "classifiers.recurrent.cells.lstm"
    gates = 4
    states = 2
    adds_sides = True

    memory_bias: float = 1.0

    def step(self, input_side: Tensor, hidden_side: Tensor, state: State) -> State:
        enter, forget, candidate, show = (input_side + hidden_side).chunk(4, dim=1)
        memory = forget.sigmoid() * state[1] + enter.sigmoid() * candidate.tanh()
        return show.sigmoid() * memory.tanh(), memory

    def sweep(self, x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor) -> Tensor:
        zero = x.new_zeros(1, x.shape[1], w_hh.shape[1])
        # cuDNN keeps what a backward pass needs only if told that it is training.
        training = torch.is_grad_enabled()
        return torch.lstm(x, (zero, zero), (w_ih, w_hh, b_ih, b_hh), True, 1, 0.0, training, False, False)[0]

    def initialise(self, b_hh: Tensor) -> None:
        b_hh[1] += self.memory_bias


class Gru(Cell):
    kind = "classifiers.recurrent.cells.gru"
    gates = 3

    memory_bias: float = 1.0

    def step(self, input_side: Tensor, hidden_side: Tensor, state: State) -> State:
        (reset_x, keep_x, candidate_x), (reset_h, keep_h, candidate_h) = input_side.chunk(3, 1), hidden_side.chunk(3, 1)
        candidate = (candidate_x + (reset_x + reset_h).sigmoid() * candidate_h).tanh()
        return (torch.lerp(candidate, state[0], (keep_x + keep_h).sigmoid()),)

    def sweep(self, x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor) -> Tensor:
        zero = x.new_zeros(1, x.shape[1], w_hh.shape[1])
        return torch.gru(x, zero, (w_ih, w_hh, b_ih, b_hh), True, 1, 0.0, torch.is_grad_enabled(), False, False)[0]

    def initialise(self, b_hh: Tensor) -> None:
        b_hh[1] += self.memory_bias
