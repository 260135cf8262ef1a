"""Recurrent networks found by evolution, after the outline of AEEO. docs/methods.md says how ours differ."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trajad_core.detectors.next_point import NextPointDetector, PointMoves
from trajad_core.progress import Progress

# Operations: tiny networks that fill a matrix between them.
#
# Each is told a cell's address and answers with a bid and a value. The highest bidder writes its value;
# a cell that nobody bids for above zero stays empty.

NEURONS = 3  # hidden, in one operation
MUTATED_GENES = 3  # on average
STEP_RANGE = (0.003, 1.5)  # of a mutation, drawn on a log scale: large steps explore and small ones polish
CROSSED_SHARE = 0.2


def random_operations(count: int, facts: int, rng: np.random.Generator) -> np.ndarray:
    """Genes (operation, neuron, sender): the hidden neurons, then the bid, then the value."""
    genes = rng.normal(0, 1, (count, NEURONS + 2, facts + NEURONS)).astype(np.float32)
    genes[:, -2, :facts] -= 0.5  # start with few connections,
    genes[:, -1] *= 0.2  # and weak ones
    return genes


def answers(genes: np.ndarray, addresses: np.ndarray) -> np.ndarray:
    """(operation, bid or value, cell)."""
    facts = len(addresses)
    direct = genes[:, :, :facts] @ addresses
    return direct[:, NEURONS:] + genes[:, NEURONS:, facts:] @ np.tanh(direct[:, :NEURONS])


def fill(candidates: np.ndarray, team: np.ndarray) -> np.ndarray:
    """The cells that each candidate's answers give when it joins the rest of the team."""
    silence = np.zeros((1, *team.shape[1:]), team.dtype)
    rivals = np.concatenate([silence, team])
    bid, value = np.take_along_axis(rivals, rivals[:, :1].argmax(axis=0)[None], axis=0)[0]
    return np.where(candidates[:, 0] > bid, candidates[:, 1], value)


def offspring(parents: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Mutated copies; some first swap neurons with a second parent."""
    mother, father = parents[rng.integers(len(parents), size=(2, count))]
    swapped = (rng.random((count, 1, 1)) < CROSSED_SHARE) & (rng.random((count, NEURONS + 2, 1)) < 0.5)
    smallest, largest = np.log(STEP_RANGE)
    step = np.exp(rng.uniform(smallest, largest, (count, 1, 1)))
    mutated = rng.random(mother.shape) < MUTATED_GENES / mother[0].size
    change = step * mutated * rng.standard_normal(mother.shape)
    return np.where(swapped, father, mother) + change.astype(np.float32)


# From a matrix to the recurrent network it defines, for a whole population at once.
#
# A matrix has a row per receiver (each hidden neuron, then each one's three LSTM gates, then the outputs)
# and a column per sender (the inputs, the hidden neurons, a constant). A zero is no connection. One more
# column gives each hidden neuron its type.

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


# Co-operative co-evolution of the operations, and the detectors that use the network they define.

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
            random_operations(8 * self.population, len(addresses), rng) for _ in range(self.operations)
        ]
        team = np.zeros((self.operations, 2, addresses.shape[1]), np.float32)  # each population's best
        for generation in range(self.generations):
            if generation % 20 == 0:
                progress(generation / self.generations, "Evolving the network")
            turn = generation % self.operations
            answered = answers(populations[turn], addresses)
            cells = fill(answered, np.delete(team, turn, axis=0))
            networks = layout.networks(cells.reshape(-1, *layout.shape))
            error = errors(networks, steps, *steps.windows(STRETCHES, STRETCH_STEPS, rng))
            ranking = np.argsort(error, kind="stable")
            team[turn] = answered[ranking[0]]
            parents = populations[turn][ranking[:PARENTS]]
            children = offspring(parents, self.population - PARENTS, rng)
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
