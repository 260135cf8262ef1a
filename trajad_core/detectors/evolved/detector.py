"""Co-operative co-evolution of the operations, and the detectors that use the network they define."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trajad_core.detectors.evolved import operations
from trajad_core.detectors.evolved.network import LSTM, SIGMOID, TANH, Networks, NetworkShape
from trajad_core.detectors.next_point import NextPointDetector, PointMoves
from trajad_core.progress import Progress

HIDDEN_2D, HIDDEN_4D = (2, 10), (4, 12)  # the paper's fewest and most hidden neurons
PARENTS = 4
STRETCHES, STRETCH_STEPS = 32, 8  # what one generation is judged on, drawn afresh each time


def errors(networks: Networks, steps: PointMoves, at: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each network's summed distance from the true next point over the stretches `at`."""
    state = networks.start(len(at))
    predicted = np.array([networks.step(inputs, *state) for inputs in steps.inputs[at].transpose(1, 2, 0)])
    miss = predicted - steps.moves[at].transpose(1, 2, 0)[:, None]
    return (np.sqrt(np.square(miss).sum(axis=2)) * counts.T[:, None]).sum(axis=(0, 2))


@dataclass
class EvolvedRnn(NextPointDetector):
    types: ClassVar[tuple[int, ...]] = (TANH, SIGMOID)

    operations: int = 4  # each evolves in a population of its own
    population: int = 32
    generations: int = 600  # in all: the populations take turns

    def fit_steps(self, steps: PointMoves, progress: Progress) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(self.seed)
        axes = steps.moves.shape[1]
        layout = NetworkShape(axes, *(HIDDEN_2D if axes == 2 else HIDDEN_4D), self.types)
        addresses = layout.addresses()
        populations = [
            operations.random_operations(8 * self.population, len(addresses), rng)
            for _ in range(self.operations)
        ]
        team = np.zeros((self.operations, 2, addresses.shape[1]), np.float32)  # each population's best
        for generation in range(self.generations):
            if generation % 20 == 0:
                progress(generation / self.generations, "Evolving the network")
            turn = generation % self.operations
            answers = operations.answers(populations[turn], addresses)
            cells = operations.fill(answers, np.delete(team, turn, axis=0))
            networks = layout.networks(cells.reshape(-1, *layout.shape))
            error = errors(networks, steps, *steps.windows(STRETCHES, STRETCH_STEPS, rng))
            ranking = np.argsort(error, kind="stable")
            team[turn] = answers[ranking[0]]
            parents = populations[turn][ranking[:PARENTS]]
            children = operations.offspring(parents, self.population - PARENTS, rng)
            populations[turn] = np.concatenate([parents, children])
        return {"weights": networks.weights[ranking[0]].copy(), "types": networks.types[ranking[0]]}

    def predict(self, steps: PointMoves) -> np.ndarray:
        # In double precision, so that a score does not vary with the size of the batch.
        network = Networks(self.learnt["weights"][None].astype(np.float64), self.learnt["types"][None])
        lengths = np.diff(steps.offsets)
        starts = steps.offsets[np.argsort(-lengths)]  # longest first, so those still running lead the batch
        signals, memory = network.start(len(starts))
        predicted = np.empty_like(steps.moves)
        for place, running in enumerate(len(starts) - np.cumsum(np.bincount(lengths))[:-1]):
            at = starts[:running] + place
            state = signals[:, :, :running], memory[:, :, :running]
            predicted[at] = network.step(steps.inputs[at].T, *state)[0].T
        return predicted


@dataclass
class EvolvedLstm(EvolvedRnn):
    types: ClassVar[tuple[int, ...]] = (LSTM, TANH, SIGMOID)
