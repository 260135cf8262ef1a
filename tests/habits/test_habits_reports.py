"""What the reports themselves confirm, refute or leave unseen."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from lanes import at_sea, fitted, lane, voyage
from scipy.spatial import KDTree

from trajad_core import geo
from trajad_core.ais.loading import load
from trajad_core.ais.trajectories import FIX_ARRAYS
from trajad_core.calibration.manoeuvres import plant_every_kind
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


def pairs(time_s):
    """Its first and last times, and those on either side of its long waits, each with each."""
    waits = np.flatnonzero(np.diff(time_s) > 480)
    return product(time_s[np.r_[0, waits + 1]], time_s[np.r_[waits, -1]])


def told_of(clause, time_s, lat, lon, kn, ships_within):
    """Checks one clause against the reports of its stretch, and says which figures it held."""
    east, north = geo.offset_nm(lat[:-1], lon[:-1], lat[1:], lon[1:])
    if said := re.search(r"stopped \(under 1 kn\) for (.+?)( out of|,|$)", clause):
        stops = np.split(time_s[kn < 1], np.flatnonzero(np.diff(np.flatnonzero(kn < 1)) > 1) + 1)
        # A silence parts a stop in two.
        assert said[1] in {duration_text(end - start) for stop in stops for start, end in pairs(stop)}
        yield "stop"
    assert duration_text(np.ptp(time_s)) in clause
    if said := re.search(r"averages ([\d.]+) kn for", clause):
        assert float(said[1]) == pytest.approx(np.trapezoid(kn, time_s) / np.ptp(time_s), abs=0.7)
        yield "mean"
    if said := re.search(r"varies from ([\d.]+) to ([\d.]+) kn within", clause):
        assert [float(said[1]), float(said[2])] == pytest.approx([kn.min(), kn.max()], abs=0.5)
        yield "range"
    if said := re.search(r"(reaches|slows to) ([\d.]+) kn within", clause):
        assert float(said[2]) == pytest.approx(kn.max() if said[1] == "reaches" else kn.min(), abs=0.5)
        yield said[1]
    if said := re.search(r"sailing ([\d.]+) nm .* make good (.+)", clause):
        assert float(said[1]) == pytest.approx(np.hypot(east, north).sum(), rel=0.05, abs=0.06)
        assert said[2] == distance_text(geo.distance_nm(lat[0], lon[0], lat[-1], lon[-1]))
        yield "made good"
    if said := re.search(r"(\d+)° in", clause):
        course_deg = np.degrees(np.unwrap(np.arctan2(east, north)))
        assert int(said[1]) <= np.abs(np.diff(course_deg)).sum() + 2  # turns at rest are not counted
        yield "turned"
    if said := re.search(r"making (\d+)°", clause):
        # At a report or on a leg between two.
        made_deg = geo.course_deg(np.r_[east, east[1:] + east[:-1]], np.r_[north, north[1:] + north[:-1]])
        assert np.abs(geo.wrap_deg(made_deg - int(said[1]))).min() < 15
        yield "course"
    if said := re.search(r"off the usual routes .* at one point by ([\d.]+) nm", clause):
        assert min(ships_within(float(said[1]) / 2, lat, lon)) <= 3  # itself, and two at most: no route
        yield "off the routes"


def test_every_figure_of_a_reason_can_be_read_from_the_reports():
    harbour = load(SAMPLES["new_york"].path).trajectories
    harbour = replace(harbour, table=harbour.table.with_columns(ship_type=pl.lit(None, pl.String)))
    habits, checked = fitted(harbour), set()
    known = KDTree(geo.points_nm(harbour.lat, harbour.lon))
    mmsi = harbour.table["mmsi"].to_numpy()[harbour.owner]

    def ships_within(nm, lat, lon):
        return [len(set(mmsi[near])) for near in known.query_ball_point(geo.points_nm(lat, lon), nm)]

    altered = plant_every_kind(harbour, 5)
    for tracks in (harbour, altered):
        found = habits.explain(Features(tracks))
        for row, reason in enumerate(found.reason):
            span, start_s, end_s = tracks.span(row), found.odd_start_s[row], found.odd_end_s[row]
            inside = (tracks.time_s[span] >= start_s) & (tracks.time_s[span] <= end_s)
            reports = [getattr(tracks, name)[span][inside] for name in ("time_s", "lat", "lon", "sog_kn")]
            assert (reports[0][0], reports[0][-1]) == (start_s, end_s)
            for clause in reason.lower().split("; "):
                checked |= set(told_of(clause, *reports, ships_within))
    figures = "stop, mean, range, reaches, slows to, made good, turned, course, off the routes"
    assert checked == set(figures.split(", "))


def test_what_is_usual_comes_only_from_ships_that_passed_that_very_place(habits):
    in_lane, beside = (habits.usual(at_sea([voyage(7, [(x, 10), (x, 14)])]), 0) for x in (1, 2))
    assert not np.isnan(in_lane.speed_low_kn).any() and np.isnan(beside.speed_low_kn).all()
    two_fixes = habits.usual(at_sea([voyage(7, [(2, 10), (2, 10.001)], 0.1)]), 0)
    assert np.isnan(two_fixes.course_deg).all()


def test_positions_that_outrun_the_reported_speed_are_called_corrupt(habits):
    track = at_sea([voyage(7, [(1, 0), (1, 9), (1, 15), (1, 24)], [12, 25, 12])])
    found = habits.explain(Features(replace(track, sog_kn=np.full_like(track.sog_kn, 12))))
    assert found.sign == ["corrupt"] and found.reason[0].endswith("while it reports 12 kn")
