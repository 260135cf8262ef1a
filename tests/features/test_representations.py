"""The fast representations against a plain transcription of the paper's equations 4 to 7."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajad_core import ragged
from trajad_core.features.points import Points
from trajad_core.features.representations import grid, represent


def simp(track, diagnostic, sigma):
    def is_nearest(x, y):
        return all(math.dist(x, y) <= math.dist(x, other) for other in diagnostic)

    return [float(any(is_nearest(x, y) for x in track)) for y in diagnostic]


def dist(track, diagnostic, sigma):
    return [min(math.dist(x, y) for x in track) for y in diagnostic]


def gauss(track, diagnostic, sigma):
    return [math.exp(-(d**2) / (2 * sigma**2)) for d in dist(track, diagnostic, sigma)]


def prob(track, diagnostic, sigma):
    return [
        sum(math.exp(-(math.dist(x, y) ** 2) / (2 * sigma**2)) for x in track) / len(track)
        for y in diagnostic
    ]


def points_of(tracks):
    values = np.concatenate(tracks, dtype=float)
    return Points(ragged.offsets_of([len(track) for track in tracks]), np.zeros(len(values)), values)


@pytest.mark.parametrize("equation", [simp, dist, gauss, prob])
@given(
    seed=st.integers(0, 10**6),
    layout=st.sampled_from(["grid", 2, 5]),
    sigma=st.sampled_from([0.01, 0.1, 0.5]),
    lengths=st.lists(st.integers(1, 12), min_size=1, max_size=4),
)
def test_matches_the_equation(equation, seed, layout, sigma, lengths):
    rng = np.random.default_rng(seed)
    diagnostic = grid(25) if layout == "grid" else rng.random((19, layout))
    tracks = [rng.uniform(-0.3, 1.3, (length, diagnostic.shape[1])) for length in lengths]
    fast = represent(points_of(tracks), diagnostic, equation.__name__, sigma)
    np.testing.assert_allclose(fast, [equation(t, diagnostic, sigma) for t in tracks], rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)], ids=["grid path", "general path"])
@pytest.mark.parametrize("point", [(0.5, 0.5), (0.25, 0.1), (0.0, 0.75), (1.0, 1.0)])
def test_simp_marks_every_point_of_a_tie(order, point):
    diagnostic = grid(16)[order]
    assert represent(points_of([[point]]), diagnostic, "simp", 0)[0].tolist() == simp([point], diagnostic, 0)


def test_a_trajectory_longer_than_a_block_is_averaged_whole():
    track = np.repeat([[0.25, 0.25], [0.75, 0.75]], [45_000, 15_000], axis=0)
    np.testing.assert_allclose(
        represent(points_of([track]), grid(4), "prob", 0.01), [[0.75, 0, 0, 0.25]], atol=1e-5
    )


@pytest.mark.parametrize("representation", ["simp", "dist", "prob"])
def test_two_tabs_at_once_get_the_answer_of_each_trajectory_alone(representation):
    rng = np.random.default_rng(0)
    tracks, diagnostic = list(rng.random((150, 30, 2))), rng.random((50, 2))
    alone = np.vstack([represent(points_of([track]), diagnostic, representation, 0.1) for track in tracks])
    with ThreadPoolExecutor(4) as tabs:
        for together in tabs.map(
            lambda _: represent(points_of(tracks), diagnostic, representation, 0.1), range(4)
        ):
            np.testing.assert_array_equal(together, alone)
