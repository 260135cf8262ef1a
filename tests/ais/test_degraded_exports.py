"""Exports that have lost something: decimals, seconds, or the moment at which a position was fresh."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import sail
from voyages import plain, sizes

from trajad_core.ais.loading import load
from trajad_core.errors import TrajadError


def rounded(reports, cell_deg):
    return reports.with_columns(((pl.col("lat", "lon") / cell_deg).round() * cell_deg).round(6))


def turned_deg(track):
    legs = np.diff(np.unwrap(track.lon, period=360)) * np.cos(np.radians(54.5)) + 1j * np.diff(track.lat)
    return np.abs(np.angle(legs[1:] * legs[:-1].conj(), deg=True))


@pytest.mark.parametrize("lon", [18.7, 179.8])
@pytest.mark.parametrize(("cell_deg", "most_deg"), [(0.001, 1), (1 / 600, 1), (0.01, 4)])
def test_a_straight_voyage_with_rounded_positions_stays_straight(cell_deg, most_deg, lon):
    reports = rounded(sail([12] * 120, course=70, lon=lon), cell_deg)
    traffic = load(reports)
    assert plain(traffic, "lat", "lon") == reports.select("lat", "lon").to_dicts()
    assert turned_deg(traffic.trajectories)[10:-10].max() < most_deg


@given(st.integers(0, 10**6), st.sampled_from([0.001, 1 / 600, 0.01]))
def test_no_fix_leaves_its_cell_and_other_ships_are_untouched(seed, cell_deg):
    rng = np.random.default_rng(seed)
    coarse = rounded(sail(np.repeat([12, 0, 20, 5], rng.integers(5, 30, 4)), 1, course=seed % 360), cell_deg)
    exact = sail([12, 3] * 20, 2, course=33)
    both, alone = load(pl.concat([coarse, exact])).trajectories, load(coarse).trajectories
    assert both.lat.tolist() == [*alone.lat, *exact["lat"]]
    for axis in ("lat", "lon"):
        assert np.abs(getattr(alone, axis) - coarse[axis].to_numpy()).max() <= cell_deg / 2 + 1e-9


@pytest.mark.parametrize("course", [0, 90, 135, 180, 270])
def test_without_seconds_the_first_report_of_each_minute_is_kept(course):
    true = sail([20] * 180, step_s=10, course=course)
    saved = true.with_columns(pl.col("time").dt.truncate("1m")).sample(fraction=1, shuffle=True, seed=0)
    traffic = load(saved)
    assert traffic.summary.dropped == {"repeat of ship and time": 150}
    assert plain(traffic) == plain(load(true.gather_every(6)))


@pytest.mark.parametrize("without", [(), ("sog", "cog")])
def test_a_polled_feed_gives_only_its_fresh_positions(without):
    true = sail([14] * 120, step_s=30, course=60).drop(without)
    polled = true.with_columns(pl.col("lat", "lon").first().over(pl.int_range(pl.len()) // 6))
    traffic = load(polled)
    assert traffic.summary.dropped == {"late copy of an earlier report": 100}
    assert plain(traffic) == plain(load(true.gather_every(6)))


@pytest.mark.parametrize("speeds", [[12] * 9 + [0] * 2 + [12] * 9, [12, 0] * 10])
def test_real_stops_are_no_stale_positions(speeds):
    reports = sail(speeds).with_columns(pl.col("sog").shift(fill_value=12))  # 0 kn once it lies still
    assert sizes(load(reports)) == [20]


def test_ships_without_an_imo_number_are_told_apart_by_name():
    ships = [
        sail([12] * 9, lon=18 + n).with_columns(imo=imo, name=pl.lit(name))
        for n, (imo, name) in enumerate([(9074729, "A"), (0, "B"), (0, "C")])
    ]
    assert load(pl.concat(ships).drop("mmsi")).ships()["mmsi"].to_list() == ["A", "B", "C"]


def test_mmsis_as_short_floats_are_refused():
    with pytest.raises(TrajadError, match="32-bit floats"):
        load(sail([12] * 9).cast({"mmsi": pl.Float32}))
