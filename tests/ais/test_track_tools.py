"""The tools that detectors, rules and drawings share."""

import numpy as np
import pytest

from trajad_core import geo
from trajad_core.ais.motion import Resampler, find_stops, speed_and_course
from trajad_core.ais.steps import Steps


@pytest.mark.parametrize("half_window_s", [None, 90])
def test_speed_and_course_across_180_and_not_across_ships(half_window_s):
    lat = np.array([0, 0, 0, 10, 9.99, 9.98, 5])
    lon = np.array([179.995, -179.995, -179.985, 3, 3, 3, 5])
    steps = Steps.of(np.array([0, 3, 6, 7]), np.array([0.0, 180, 360, 0, 360, 720, 0]), lat, lon)
    speed_kn, course_deg = speed_and_course(steps, half_window_s)
    np.testing.assert_allclose(speed_kn, [12, 12, 12, 6, 6, 6, np.nan])
    np.testing.assert_allclose(course_deg, [90, 90, 90, 180, 180, 180, np.nan])


def test_resampling_agrees_with_numpy_on_each_track():
    rng = np.random.default_rng(0)
    offsets = np.array([0, 7, 8, 30])
    clock = np.concatenate([np.sort(rng.uniform(0, 100, count)) for count in np.diff(offsets)])
    values, track, wanted = rng.normal(size=30), rng.integers(0, 3, 200), rng.uniform(-20, 120, 200)
    spans = [slice(*offsets[each : each + 2]) for each in track]
    expected = [np.interp(when, clock[span], values[span]) for when, span in zip(wanted, spans, strict=True)]
    np.testing.assert_allclose(Resampler.at(offsets, clock, track, wanted).values(values), expected)


def test_a_stop_lasts_long_enough_and_spans_no_two_tracks():
    stopped = np.array([0, 1, 1, 0, 1, 1, 1, 1, 0, 0, 0, 1], bool)
    time_s, begins = np.arange(12) * 60.0, np.isin(np.arange(12), [0, 6])
    assert np.transpose(find_stops(stopped, time_s, begins)).tolist() == [[1, 2], [4, 5], [6, 7], [11, 11]]
    stops = find_stops(stopped, time_s, begins, least_s=60)
    assert np.transpose(stops).tolist() == [[1, 2], [4, 5], [6, 7]]
    assert np.flatnonzero(stops.cover(12)).tolist() == [1, 2, 4, 5, 6, 7]


def test_grid_cells_are_square_and_side_by_side_anywhere():
    rng, grid = np.random.default_rng(0), geo.Grid(0.5)
    lat, lon = rng.uniform(-80, 80, 5000), rng.uniform(-179.9, 179.9, 5000)
    cells = grid.cells(lat, lon)
    assert np.abs(geo.offset_nm(lat, lon, *grid.centres(cells))).max() < 0.27
    for east, north in ((1, 0), (0, -1)):
        apart = geo.offset_nm(*grid.centres(cells), *grid.centres(grid.beside(cells, east, north)))
        np.testing.assert_allclose(np.median(apart, axis=1), [east / 2, north / 2], atol=0.01)


def test_a_move_is_as_long_on_the_sphere_as_on_the_chart():
    there = geo.moved(60, 179.95, 3, 4)
    assert there[1] < 0
    assert np.linalg.norm(geo.points_nm(*there) - geo.points_nm(60, 179.95)) == pytest.approx(5, abs=1e-4)
