"""The generator of manoeuvres, and the detector measured with it."""

import numpy as np
import pytest
from lanes import at_sea, fitted, lane, voyage

from trajad_core import geo
from trajad_core.calibration.manoeuvres import KINDS, plant
from trajad_core.errors import TrajadError
from trajad_core.features.views import Features

BENT = [(0, 0), (0, 10), (10, 12)]


def leg_nm(track):
    return geo.distance_nm(track.lat[:-1], track.lon[:-1], track.lat[1:], track.lon[1:])


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_is_its_source_until_the_manoeuvre_and_a_sound_track_throughout(kind):
    source = at_sea([voyage(1, [(0, 0), (0, 0.2)]), voyage(2, BENT)], lat=70, lon=179.9)
    planted = plant(source, kind, seed=3)
    copy, real = planted.trajectories, source.take([1])
    assert copy.table.select("mmsi", "start").equals(real.table.select("mmsi", "start"))
    assert copy.table["trajectory_id"][0] not in source.table["trajectory_id"]
    assert copy.time_s[0] <= planted.odd_start_s[0] < planted.odd_end_s[0] <= copy.time_s[-1]
    assert np.diff(copy.time_s) == pytest.approx(60, abs=1)
    assert np.abs(copy.lon).max() <= 180

    lat, lon = (np.interp(copy.time_s, real.time_s, axis) for axis in (real.lat, real.lon % 360))
    apart_nm = geo.distance_nm(copy.lat, copy.lon, lat, lon)
    braking_s = 480
    assert (apart_nm[copy.time_s < planted.odd_start_s[0] - braking_s] < 0.03).all()
    assert apart_nm.max() > 0.2
    assert np.trapezoid(copy.sog_kn, copy.time_s) / 3600 == pytest.approx(leg_nm(copy).sum(), rel=0.05)
    if kind != "position_jump":
        assert leg_nm(copy).max() * 60 < (25 if kind in ("speeding", "sprint") else 14.5)


def test_the_seed_decides_the_copies():
    source = at_sea(lane(4))
    first, again, other = (plant(source, "zigzag", seed).trajectories.lat for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_kinds_without_room_give_no_copies():
    assert len(plant(at_sea(lane(4)), "shortcut").trajectories) == 0
    assert len(plant(at_sea(lane(4), timed=False), "stop").trajectories) == 0


def test_an_unknown_kind_names_the_choices():
    with pytest.raises(TrajadError, match="zigzag"):
        plant(at_sea(lane(4)), "somersault")


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "shortcut"])
def test_each_kind_is_caught_and_its_stretch_found(kind):
    traffic = at_sea(lane())
    habits = fitted(traffic)
    planted = plant(traffic.take(np.arange(20)), kind)
    found = habits.explain(Features(planted.trajectories))
    caught = found.score > np.quantile(habits.score(Features(traffic)), 0.95)
    starts, ends = (
        np.sort([found.odd_start_s, planted.odd_start_s], 0),
        np.sort([found.odd_end_s, planted.odd_end_s], 0),
    )
    overlap = (ends[0] - starts[1]) / (ends[1] - starts[0])
    assert caught.mean() >= 0.9
    # Of a ship that never comes back to its route, the turn is the oddest part, and is marked alone.
    assert np.median(overlap[caught]) >= (0.05 if kind in ("turn_back", "veer_off") else 0.4)
