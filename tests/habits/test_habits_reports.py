"""What the reports themselves confirm, refute or leave unseen."""

import re
from dataclasses import replace

import numpy as np
import pytest
from lanes import at_sea, fitted, lane, voyage

from trajad_core import geo
from trajad_core.ais.loading import load
from trajad_core.ais.trajectories import FIX_ARRAYS
from trajad_core.detectors.habits.motion import read_motion
from trajad_core.features.views import Features
from trajad_core.samples import SAMPLES
from trajad_core.words import distance_text, duration_text

UP_THE_LANE = [(1, 0), (1, 24)]


@pytest.fixture(scope="module")
def habits():
    return fitted(at_sea(lane(80)))


def without(track, hidden):
    arrays = {name: getattr(track, name)[~hidden] for name in FIX_ARRAYS}
    return replace(track, offsets=np.array([0, (~hidden).sum()]), **arrays)


def test_late_time_stamps_are_no_change_of_speed_unless_the_reported_speed_agrees(habits):
    track = at_sea([voyage(7, UP_THE_LANE)])
    late = replace(track, time_s=track.time_s + 90 * np.sin(np.arange(len(track.lat)) * np.pi / 6))
    plain, refuted, confirmed = (
        habits.score(Features(t))[0] for t in (track, late, late.with_derived_motion())
    )
    assert refuted < max(plain + 0.2, 1.25) and confirmed > 2


def test_a_reported_speed_that_is_stuck_hides_no_stop(habits):
    track = at_sea([voyage(7, [(1, 0), (1, 12), (1, 12.05), (1, 24)], [12, 0.1, 12])])
    found = habits.explain(Features(replace(track, sog_kn=np.full_like(track.sog_kn, 12))))
    assert found.reason[0].startswith("Stopped (under 1 kn by its positions)")


def test_corrupt_positions_are_called_that(habits):
    track = at_sea([voyage(7, UP_THE_LANE)])
    fix = np.arange(len(track.lat))
    found = habits.explain(
        Features(replace(track, lon=track.lon + 0.02 * ((abs(fix - 60) < 20) & (fix % 4 == 0))))
    )
    assert found.sign == ["corrupt"] and "Corrupt positions" in found.reason[0]


@pytest.mark.parametrize(
    ("waypoints", "kn"),
    [
        ([(1, 0), (1, 12), (1, 12.05), (1, 24)], [12, 0.1, 12]),
        ([(1, 0), (1, 11), (4, 12), (1, 13), (1, 24)], 12),
    ],
)
def test_a_silence_is_no_evidence(habits, waypoints, kn):
    track = at_sea([voyage(7, waypoints, kn)])
    minutes = (track.time_s - track.time_s[0]) / 60
    assert habits.score(Features(track))[0] > 2
    assert habits.score(Features(without(track, (minutes > 53) & (minutes < 93))))[0] < 1.25


def test_a_steady_passage_alone_on_the_ocean_has_no_odd_speed_and_a_short_stretch():
    sea = {"lat": -20.0, "stretch": 100.0, "every_s": 600.0}
    found = fitted(at_sea(lane(20), **sea)).explain(Features(at_sea([voyage(7, [(30, 0), (30, 24)])], **sea)))
    assert found.sign[0] in ("route", "direction")
    assert found.odd_end_s[0] - found.odd_start_s[0] <= 24 * 3600


@pytest.mark.parametrize(("crossings", "routine"), [(2, 0), (12, 1)])
def test_many_crossings_in_one_voyage_are_routine_and_out_and_back_is_not(crossings, routine):
    landings = [(3, 12), (3, 12.01), (5, 12.01), (5, 12)] * 7
    day = at_sea([voyage(7, landings[: 2 * crossings + 1], [0.1, 12] * crossings)])
    assert np.median(read_motion(day, 60, 60).routine) == pytest.approx(routine, abs=0.05)


def test_every_figure_of_a_reason_can_be_read_from_the_reports():
    harbour = load(SAMPLES["new_york"].path).trajectories
    found, checked = fitted(harbour).explain(Features(harbour)), set()
    for row, reason in enumerate(found.reason):
        span = harbour.span(row)
        inside = (harbour.time_s[span] >= found.odd_start_s[row]) & (
            harbour.time_s[span] <= found.odd_end_s[row]
        )
        time_s, lat, lon, kn = (
            getattr(harbour, name)[span][inside] for name in ("time_s", "lat", "lon", "sog_kn")
        )
        assert (time_s[0], time_s[-1]) == (found.odd_start_s[row], found.odd_end_s[row])
        for clause in reason.lower().split("; "):
            if said := re.search(r"stopped \(under 1 kn\) for ([^,]+)", clause):
                stops = np.split(time_s[kn < 1], np.flatnonzero(np.diff(np.flatnonzero(kn < 1)) > 1) + 1)
                parts = (
                    part for stop in stops for part in np.split(stop, np.flatnonzero(np.diff(stop) > 480) + 1)
                )
                assert said[1] in {duration_text(np.ptp(each)) for each in (*stops, *parts)}
                checked.add("stop")
            elif "stopped" not in clause:
                assert duration_text(np.ptp(time_s)) in clause
            if said := re.search(r"averages ([\d.]+) kn for", clause):
                assert float(said[1]) == pytest.approx(np.trapezoid(kn, time_s) / np.ptp(time_s), abs=0.7)
                checked.add("mean")
            if said := re.search(r"varies from ([\d.]+) to ([\d.]+) kn within", clause):
                assert [float(said[1]), float(said[2])] == pytest.approx([kn.min(), kn.max()], abs=0.5)
                checked.add("range")
            if "make good" in clause:
                assert clause.endswith(distance_text(geo.distance_nm(lat[0], lon[0], lat[-1], lon[-1])))
                checked.add("made good")
    assert checked == {"stop", "mean", "range", "made good"}


def test_what_is_usual_comes_only_from_ships_that_passed_that_very_place(habits):
    in_lane, beside = (habits.usual(at_sea([voyage(7, [(x, 10), (x, 14)])]), 0) for x in (1, 2))
    assert not np.isnan(in_lane.speed_low_kn).any() and np.isnan(beside.speed_low_kn).all()
    two_fixes = habits.usual(at_sea([voyage(7, [(2, 10), (2, 10.001)], 0.1)]), 0)
    assert np.isnan(two_fixes.course_deg).all()
