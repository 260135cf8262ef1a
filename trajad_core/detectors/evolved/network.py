"""From a matrix to the recurrent network it defines, for a whole population at once.

A matrix has a row per receiver (each hidden neuron, then each one's three LSTM gates, then the outputs)
and a column per sender (the inputs, the hidden neurons, a constant). A zero is no connection. One more
column gives each hidden neuron its type.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

ABSENT, SIGMOID, TANH, LSTM = range(4)
PARTS = 4  # of a hidden neuron: its own input, and the input, forget and output gates that only LSTM uses
TYPE_BAND = 0.25  # types take turns along the number line, so that each is a small mutation away


@dataclass(frozen=True)
class NetworkShape:
    axes: int  # of a point. The inputs are the point and the last move; the outputs are the next move
    fewest: int  # hidden neurons
    most: int
    types: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return PARTS * self.most + self.axes, 2 * self.axes + self.most + 2

    def addresses(self) -> np.ndarray:
        """What an operation is told about each cell, a column per cell: where it lies, and in which block."""
        receivers = [self.most] * PARTS + [self.axes]
        senders = [self.axes, self.axes, self.most, 1, 1]
        row_block, row = _blocks(receivers)[:, :, None]
        column_block, column = _blocks(senders)[:, None, :]
        facts = [
            2 * (row + 0.5) / np.take(receivers, row_block) - 1,
            2 * (column + 0.5) / np.take(senders, column_block) - 1,
            row == column,
            *(row_block == block for block in range(len(receivers))),
            *(column_block == block for block in range(len(senders))),
        ]
        return np.array([np.broadcast_to(fact, self.shape).ravel() for fact in facts], np.float32)

    def networks(self, matrices: np.ndarray) -> Networks:
        says = matrices[:, : self.most, -1]
        types = np.take(self.types, (np.abs(says) // TYPE_BAND).astype(np.intp), mode="wrap")
        types[(says <= 0) & (np.arange(self.most) >= self.fewest)] = ABSENT
        return Networks(matrices[:, :, :-1], types)


def _blocks(sizes: list[int]) -> np.ndarray:
    """For blocks laid end to end: each place's block, and its position in that block."""
    return np.array([(block, place) for block, size in enumerate(sizes) for place in range(size)]).T


class Networks:
    """Several networks, run on the same stretches. Arrays are (network, neuron, stretch)."""

    def __init__(self, weights: np.ndarray, types: np.ndarray) -> None:
        self.weights, self.types = weights, types
        self._hidden = types.shape[1]
        kind = types[:, :, None]
        self._is_lstm = kind == LSTM
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves every neuron and gate.
        squeeze = np.where(kind == SIGMOID, 0.5, 1).astype(np.float32)
        self._gain = squeeze * (kind != ABSENT)
        self._lift = 1 - squeeze
        self._inner = weights[:, : (PARTS if self._is_lstm.any() else 1) * self._hidden].copy()
        self._inner[:, : self._hidden] *= squeeze
        self._inner[:, self._hidden :] *= 0.5
        self._outer = weights[:, PARTS * self._hidden :]

    def start(self, stretches: int) -> tuple[np.ndarray, np.ndarray]:
        """The signal of every sender, and the LSTM neurons' memory, before the first point."""
        count, _, senders = self.weights.shape
        signals = np.zeros((count, senders, stretches), self.weights.dtype)
        signals[:, -1] = 1
        return signals, np.zeros((count, self._hidden, stretches), self.weights.dtype)

    def step(self, inputs: np.ndarray, signals: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """Feed one point of each stretch, update the state in place, and return the predicted moves."""
        signals[:, : len(inputs)] = inputs
        fired = self._inner @ signals
        np.tanh(fired, out=fired)
        own = fired[:, : self._hidden]
        hidden = own * self._gain + self._lift
        if fired.shape[1] > self._hidden:
            gates = (fired[:, self._hidden :] * 0.5 + 0.5).reshape(len(own), PARTS - 1, self._hidden, -1)
            memory *= gates[:, 1]
            memory += gates[:, 0] * own
            np.copyto(hidden, gates[:, 2] * np.tanh(memory), where=self._is_lstm)
        signals[:, len(inputs) : -1] = hidden
        return self._outer @ signals
