import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seas import lane_traffic, tracks

from trajad_core.detectors import catalogue, evolved
from trajad_core.detectors.evolved import ABSENT, LSTM, SIGMOID, TANH, NetworkShape
from trajad_core.detectors.next_point import PointMoves
from trajad_core.features.choices import Encoding
from trajad_core.features.views import Features, Space

LAYOUT = NetworkShape(axes=2, fewest=2, most=10, types=(LSTM, TANH, SIGMOID))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def neuron_by_neuron(weights, types, inputs):
    """The textbook equations for one network on one track."""
    count = len(types)
    hidden, memory, moves = np.zeros(count), np.zeros(count), []
    for point in inputs:
        own, admit, keep, release = (weights @ [*point, *hidden, 1])[: 4 * count].reshape(4, count)
        for i, kind in enumerate(types):
            memory[i] = sigmoid(keep[i]) * memory[i] + sigmoid(admit[i]) * np.tanh(own[i])
            lstm = sigmoid(release[i]) * np.tanh(memory[i])
            hidden[i] = {ABSENT: 0, SIGMOID: sigmoid(own[i]), TANH: np.tanh(own[i]), LSTM: lstm}[kind]
        moves.append(weights[4 * count :] @ [*point, *hidden, 1])
    return np.array(moves)


@given(st.integers(0, 1000))
def test_a_population_in_one_batch_follows_the_textbook_equations(seed):
    rng = np.random.default_rng(seed)
    networks = LAYOUT.networks(rng.normal(0, 0.6, (3, *LAYOUT.shape)))
    inputs = rng.normal(size=(5, 4, 2))  # point, input, track
    state = networks.start(2)
    moves = np.array([networks.step(point, *state) for point in inputs])
    for n, track in np.ndindex(3, 2):
        expected = neuron_by_neuron(networks.weights[n], networks.types[n], inputs[:, :, track])
        np.testing.assert_allclose(moves[:, n, :, track], expected, atol=1e-9)


def test_tracks_of_unlike_lengths_are_each_predicted_from_their_own_past():
    rng = np.random.default_rng(0)
    networks = LAYOUT.networks(rng.normal(0, 0.6, (1, *LAYOUT.shape)))
    detector = catalogue.build(
        "lstm-evolved", learnt={"weights": networks.weights[0], "types": networks.types[0]}
    )
    offsets, inputs = np.array([0, 3, 4, 11, 14]), rng.normal(size=(14, 4))
    predicted = detector.predict(PointMoves(offsets, inputs, np.zeros((14, 2)), np.ones(14, bool)))
    each = [
        neuron_by_neuron(networks.weights[0], networks.types[0], one)
        for one in np.split(inputs, offsets[1:-1])
    ]
    np.testing.assert_allclose(predicted, np.concatenate(each), atol=1e-9)


def test_the_matrix_chooses_how_many_neurons_and_of_which_type():
    matrices = np.zeros((2, *LAYOUT.shape))
    matrices[1, :10, -1] = [0.1, 0.3, 0.6, -1, 0, 0.8, 0, 0, 0, 0.3]
    empty, mixed = LAYOUT.networks(matrices).types.tolist()
    assert empty == [LSTM, LSTM] + [ABSENT] * 8
    assert mixed == [LSTM, TANH, SIGMOID, ABSENT, ABSENT, LSTM, ABSENT, ABSENT, ABSENT, TANH]


def test_the_highest_bidder_writes_a_cell_and_no_bid_leaves_it_empty():
    candidate = np.array([[[3.0, 1, -1, -1], [10, 10, 10, 10]]])
    team = np.array([[[1.0, 2, -2, 1], [20, 20, 20, 20]], [[2.0, 0, -3, 4], [30, 30, 30, 30]]])
    assert evolved.fill(candidate, team).tolist() == [[10, 20, 0, 30]]


@pytest.mark.parametrize(
    ("name", "dims", "hidden"), [("rnn-evolved", 2, (2, 10)), ("lstm-evolved", 4, (4, 12))]
)
def test_an_evolved_network_predicts_unseen_tracks_better_than_staying_put(name, dims, hidden):
    seen, unseen = tracks(lane_traffic(30)), tracks(lane_traffic(10, seed=1))
    space = Space.fit(seen, Encoding("rand", dims=dims), seed=0, vectors=False)
    detector = catalogue.build(name)
    detector.fit(Features(seen, space))

    steps = detector.steps(Features(unseen, space).points)
    missed, stayed = (np.linalg.norm(steps.moves - guess, axis=1) for guess in (detector.predict(steps), 0))
    assert missed[steps.known].mean() < 0.3 * stayed[steps.known].mean()
    types = detector.learnt["types"]
    assert hidden[0] <= (types != ABSENT).sum() <= len(types) == hidden[1]
    assert name == "lstm-evolved" or LSTM not in types
