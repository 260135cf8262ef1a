"""The classic RNN and the LSTM, trained by gradient descent."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from trajad_core.detectors.descent import descend
from trajad_core.detectors.next_point import NextPointDetector, PointMoves
from trajad_core.progress import Progress

POINTS_PER_BATCH = 200_000  # padding included


class _Network(torch.nn.Module):
    def __init__(self, cell: type[torch.nn.RNN | torch.nn.LSTM], steps: PointMoves, hidden: int) -> None:
        super().__init__()
        inputs = steps.inputs.shape[1]
        self.memory = cell(inputs, hidden, batch_first=True)
        self.readout = torch.nn.Linear(hidden + inputs, steps.moves.shape[1])

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        # The readout sees the inputs too, so "carry on as before" costs no hidden units.
        return self.readout(torch.cat([self.memory(inputs)[0], inputs], dim=2))


@dataclass
class Rnn(NextPointDetector):
    cell: ClassVar[type[torch.nn.RNN | torch.nn.LSTM]] = torch.nn.RNN

    hidden: int = 16
    updates: int = 200
    learning_rate: float = 0.02

    def fit_steps(self, steps: PointMoves, progress: Progress) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(self.seed)
        network = _Network(self.cell, steps, self.hidden)
        # Not torch's own start: its generator is shared with whatever another tab is training.
        network.load_state_dict(
            {key: torch.tensor(rng.normal(0, 0.1, old.shape)) for key, old in network.state_dict().items()}
        )

        def loss() -> torch.Tensor:
            at, counts = steps.windows(64, 16, rng)
            miss = network(torch.from_numpy(steps.inputs[at])) - torch.from_numpy(steps.moves[at])
            # Distance, not its square: a few wild moves must not steer the fit.
            return ((miss.square().sum(dim=2) + 1e-4).sqrt() * torch.from_numpy(counts)).mean()

        descend(list(network.parameters()), loss, self.updates, self.learning_rate, progress)
        return {key: weights.numpy() for key, weights in network.state_dict().items()}

    def predict(self, steps: PointMoves) -> np.ndarray:
        network = _Network(self.cell, steps, self.hidden)
        network.load_state_dict({key: torch.tensor(self.learnt[key]) for key in network.state_dict()})
        predicted = np.empty_like(steps.moves)
        lengths = np.diff(steps.offsets)
        waiting = np.argsort(-lengths)  # alike lengths share a batch, so little of it is padding
        while len(waiting):
            places = np.arange(lengths[waiting[0]])
            rows, waiting = np.split(waiting, [max(1, POINTS_PER_BATCH // len(places))])
            real = places < lengths[rows, None]
            at = steps.offsets[rows, None] + places * real
            with torch.no_grad():
                predicted[at[real]] = network(torch.from_numpy(steps.inputs[at])).numpy()[real]
        return predicted


@dataclass
class Lstm(Rnn):
    cell: ClassVar[type[torch.nn.RNN | torch.nn.LSTM]] = torch.nn.LSTM
