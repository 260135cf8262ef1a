import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from seas import tracks
from simulated import HOME, voyage

from trajad_core.cases.review.similar import Routes, similar_voyages


@pytest.mark.parametrize("origin", [HOME, (-17.0, 179.99)])
def test_similar_voyages_run_the_same_way_and_near_however_often_they_report(origin):
    routes = [
        [(-5, 0), (5, 0)],
        [(-5, 0.5), (5, 0.5)],
        [(5, 0.1), (-5, 0.1)],  # the other way
        [(-5, 0), (4.8, 0)],
        [(-5, 0.1), (5, 0.1)],  # not normal
        [(-5, 2), (5, 2)],  # miles off
    ]
    everyone = tracks(*(voyage(way, i, every_s=10 + 100 * i, origin=origin) for i, way in enumerate(routes)))
    found = similar_voyages(everyone, Routes.of(everyone), 0, among=np.arange(6) != 4)
    assert [each.row for each in found] == [3, 1]
    assert [each.distance_nm for each in found] == pytest.approx([0.2, 0.5], abs=0.01)


def test_a_day_of_ferry_crossings_is_measured_by_where_it_really_turns():
    crossing, longer = ([(0, 0), (2, 0), (2, north), (2, 0)] for north in (2, 2.25))
    everyone = tracks(voyage(crossing * 3, 1), voyage(longer + crossing * 2, 2))
    (found,) = similar_voyages(everyone, Routes.of(everyone), 0, among=np.ones(2, bool))
    assert found.distance_nm == pytest.approx(0.25, abs=0.06)


def test_no_normal_voyage_gives_no_match():
    everyone = tracks(voyage([(0, 0), (5, 0)], 1), voyage([(0, 1), (5, 1)], 2))
    assert similar_voyages(everyone, Routes.of(everyone), 0, among=np.array([True, False])) == []


@given(st.integers(0, 10_000))
def test_the_shortcuts_find_what_comparing_every_route_finds(seed):
    rng = np.random.default_rng(seed)
    wander = rng.normal(0, 0.15, (2, 300, 64)).cumsum(axis=2)
    east, north = wander + np.linspace(0, 20, 64)
    routes = Routes(north / 60, east / 60)
    lines = shapely.linestrings(east * np.cos(np.radians(north[0].mean() / 60)), north)
    distances = shapely.hausdorff_distance(lines[0], lines[1:])
    found = routes.nearest(0, np.ones(300, bool), count=3, within_nm=10)
    assert [each.distance_nm for each in found] == pytest.approx(np.sort(distances)[:3], rel=1e-3)
