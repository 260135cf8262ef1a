import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seas import LANES, lane_traffic, tracks
from simulated import voyage

from trajad_core import ragged
from trajad_core.errors import TrajadError
from trajad_core.features.choices import DPDS, Encoding
from trajad_core.features.points import Scaling, Square
from trajad_core.features.representations import grid, neighbour_distance, place
from trajad_core.features.views import Space
from trajad_core.shapes import lines_of

TRAFFIC = lane_traffic(30)


@given(lat=st.floats(-75, 75), lon=st.sampled_from([-180.0, -74.0, 0.0, 179.95]))
def test_a_mile_east_and_a_mile_north_scale_alike_on_any_sea(lat, lon):
    area = Square.around(tracks(lane_traffic(6, origin=(lat, lon))))
    corner = tracks(voyage([(0, 0), (6, 0), (6, 6)], 1, origin=(lat, lon)))
    east, north = area.scale(corner.lat, corner.lon)
    assert area.side_nm == pytest.approx(22, rel=0.03)  # lanes 20 NM across, and the margin
    assert np.ptp(east) == pytest.approx(np.ptp(north), rel=0.01)
    assert np.ptp(north) == pytest.approx(6 / area.side_nm)


def test_one_stray_fix_does_not_set_the_scale():
    stray = TRAFFIC.with_columns(lat=pl.when(pl.int_range(pl.len()) == 70).then(10.0).otherwise("lat"))
    assert Square.around(tracks(stray)).side_nm == pytest.approx(
        Square.around(tracks(TRAFFIC)).side_nm, rel=0.01
    )


def test_outside_share_is_the_share_of_time_beyond_the_square():
    leaving = tracks(voyage([(0, 0), (0, 40)], 1), voyage([(0, 0), (5, 5)], 2))
    assert Square(54.5, 19.0, 20).outside_share(leaving) == pytest.approx([0.75, 0], abs=0.01)


def test_courses_either_side_of_north_are_neighbours():
    scaling = Scaling.fit(tracks(TRAFFIC))

    def point(course):
        reports = voyage([(0, 0), (0, 1)], 1).with_columns(cog=pl.lit(course))
        return scaling.points(tracks(reports), dims=4).values[0]

    assert np.linalg.norm(point(359.0) - point(1.0)) == pytest.approx(
        np.linalg.norm(point(89.0) - point(91.0)), rel=1e-3
    )
    assert np.linalg.norm(point(0.0) - point(180.0)) == pytest.approx(0.5)


def test_only_moving_fixes_become_points():
    reports = voyage([(0, 0), (0, 12)], 1).with_columns(
        sog=pl.when(pl.col("lat") > 54.6).then(0.3).otherwise(12.0)
    )
    scaling = Scaling(Square(54.5, 19.0, 60), step_s=60, top_speed_kn=12, ordinary_speed_kn=(10, 12))
    assert scaling.points(tracks(reports), dims=2).values[:, 1].max() == pytest.approx(0.6, abs=0.004)


def test_resampling_turns_through_north_and_crosses_the_date_line():
    two = voyage([(0, 0), (0, 0.4)], 1, every_s=120).with_columns(
        lon=pl.Series([179.9, -179.7]), cog=pl.Series([350.0, 30])
    )
    middle = tracks(two).resampled(60)
    assert (middle.lon[1], middle.cog_deg[1]) == pytest.approx((-179.9, 10))


def test_a_line_across_the_date_line_is_cut_there():
    crossing, plain = lines_of(tracks(voyage([(-6.1, 0), (6, 0)], 1, origin=(0, 180)), voyage(LANES[0], 2)))
    assert (len(crossing.geoms), crossing.length) == (2, pytest.approx(12.1 / 60, rel=1e-3))
    assert plain.geom_type == "LineString"


@pytest.mark.parametrize(("k", "points"), [(25, 25), (30, 25), (31, 36), (400, 400)])
def test_regular_takes_the_nearest_square(k, points):
    assert len(grid(k)) == points
    assert neighbour_distance(grid(k)) == pytest.approx(points**-0.5)


def test_regular_n_is_more_spread_out_than_a_plain_draw():
    def spread(dpd):
        return [neighbour_distance(place(Encoding(dpd, k=25), np.empty((0, 2)), seed)) for seed in range(10)]

    assert min(spread("regular-n")) > np.mean(spread("rand")) * 1.15


@pytest.mark.parametrize("dpd", ["gmm", "kmeans", "som"])
def test_clustering_dpds_sit_on_the_traffic(dpd):
    space = Space.fit(tracks(TRAFFIC), Encoding(dpd, k=25), seed=0)
    traffic = space.scaling.points(tracks(TRAFFIC), 2).values
    gaps = np.linalg.norm(space.diagnostic[:, None] - traffic, axis=2)
    assert np.median(gaps.min(axis=1)) < 0.02  # each point is near traffic
    assert gaps.min(axis=0).mean() < 0.05  # and all traffic is near a point


@pytest.mark.parametrize("dpd", [name for name in DPDS if name != "regular"])
def test_4d_points_have_a_course_and_repeat_from_the_seed(dpd):
    first, again, other = (
        Space.fit(tracks(TRAFFIC), Encoding(dpd, k=16, dims=4), s).diagnostic for s in (1, 1, 2)
    )
    np.testing.assert_allclose(np.hypot(*(first[:, 3:] - 0.5).T), 0.25)
    np.testing.assert_allclose(first, again)
    assert not np.allclose(first, other)


def test_more_clusters_than_points_is_explained():
    with pytest.raises(TrajadError, match="Lower K"):
        place(Encoding("kmeans", k=100), np.full((40, 2), 0.5), 0)


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=8), min_size=1, max_size=5))
def test_peak_stretch_matches_a_walk_out_from_the_peak(runs):
    offsets = ragged.offsets_of([len(run) for run in runs])
    found = ragged.peak_stretch(np.concatenate(runs), offsets, 0.5)
    for run, start, first, last in zip(runs, offsets[:-1], *found, strict=True):
        left = right = run.index(max(run))
        while left > 0 and run[left - 1] >= max(run) / 2:
            left -= 1
        while right + 1 < len(run) and run[right + 1] >= max(run) / 2:
            right += 1
        assert (first - start, last - start) == (left, right)
