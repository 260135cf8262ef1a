"""Each figure in a case's sentence, worked out again from the reports."""

import re

import numpy as np
import polars as pl
import pytest
from cases.waters import cases_in, minutes, mmsi, ocean_voyage, through_traffic
from events.scenes import POSITIONS_ONLY
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod
from simulated import during, ship

from trajad_core.cases.listing import AnalystsWord

EARTH = Geod(a=1852 * 60 * 180 / np.pi, f=0)
DURATION = r"((?:\d+ h ?)?(?:\d+ min)?)"
SILENCES = st.tuples(st.integers(15, 100), st.sampled_from([0, 0, 70, 100]))
quickly = settings(max_examples=12, deadline=None, derandomize=True)


def minutes_in(pattern, sentence):
    found = re.search(pattern.format(DURATION), sentence)
    parts = re.findall(r"(\d+) (h|min)", found[1]) if found else []
    return sum(int(number) * (60 if unit == "h" else 1) for number, unit in parts)


def check_time_and_place(case, track):
    """Returns the reports of the case's span."""
    sentence, span = case["sentence"], track.filter(pl.col("time").is_between(case["start"], case["end"]))
    clock, *angles = re.search(r" at (\d\d:\d\d), (\d+)°([\d.]+)′N (\d+)°([\d.]+)′[EW]", sentence).groups()
    lat_deg, lat_min, lon_deg, lon_min = map(float, angles)
    assert clock == f"{span['time'][0]:%H:%M}"
    assert lat_deg * 60 + lat_min == pytest.approx(span["lat"][0] * 60, abs=0.051)
    assert lon_deg * 60 + lon_min == pytest.approx(abs(span["lon"][0]) * 60, abs=0.051)
    waits = span["time"].diff().dt.total_seconds() / 60
    assert minutes_in(r", for (?:at least )?{}[.,]", sentence) == pytest.approx(waits.sum(), abs=0.51)
    assert minutes_in("Silences make up {} of", sentence) == pytest.approx(
        waits.filter(waits > 45).sum(), abs=0.51
    )
    return span


@quickly
@given(
    st.lists(
        st.tuples(st.integers(70, 120), st.sampled_from([0.3, 1.5, 12]), st.integers(170, 359)),
        min_size=2,
        max_size=2,
    ),
    SILENCES,
    st.sampled_from([None, POSITIONS_ONLY]),
)
def test_an_interrupted_passage(legs, silence, columns):
    voyage = ocean_voyage(*legs).filter(~during(360 + silence[0], 360 + sum(silence)))
    cases = cases_in(voyage, columns=columns, word=AnalystsWord(watched=[mmsi(1)])).filter(
        pl.col("kinds").list.first() == "interrupted"
    )
    assert len(cases)
    for case in cases.iter_rows(named=True):
        span, sentence = check_time_and_place(case, voyage), case["sentence"]
        course_deg, _, metres = EARTH.inv(span["lon"][0], span["lat"][0], span["lon"][-1], span["lat"][-1])
        knots, on_deg = re.search(r"made good ([\d.]+) kn(?: on (\d+)°)?", sentence).groups()
        assert float(knots) == pytest.approx(
            metres / 1852 * 3600 / (case["end"] - case["start"]).total_seconds(), abs=0.06
        )
        assert on_deg is None or abs((int(on_deg) - course_deg + 180) % 360 - 180) < 1
        assert re.search(r"against 1(2\.0|1\.\d) kn on 0(90|89|91)° (before|after)", sentence)
        if sentence.startswith("Stopped or drifted"):
            assert span["sog"].head(-1).max() < 4


@quickly
@given(st.integers(14, 30), st.floats(-0.1, 0.1), st.integers(220, 600), SILENCES)
def test_a_stop_in_a_lane(count, north_nm, lasts, silence):
    others = through_traffic(count, hours=1, width_nm=1.4, every_s=120, noise_m=0)
    stopping = ship(1, [(30, 12, 90), (lasts, 0, 90), (20, 12, 90)], north=north_nm, every_s=120, noise_m=0)
    stopping = stopping.filter(~during(30 + silence[0], 30 + sum(silence)))
    cases = cases_in(stopping, *others).filter(pl.col("kinds").list.first() == "stopped")
    assert cases["mmsi"].to_list() == [mmsi(1)]
    span = check_time_and_place(cases.row(0, named=True), stopping)
    near = sum(abs(other["lat"][0] - span["lat"][0]) * 60 <= 0.5 for other in others)
    assert f"At least {near} ships passed within 0.5 nm, and none stopped" in cases["sentence"][0]
    assert span["sog"].head(-1).max() == 0


def test_a_stop_lasts_until_the_ship_is_under_way_again():
    stopping = ship(1, [(60, 12, 90), (60, 1.0, 180), (120, 1.7, 180), (30, 12, 90)], every_s=120, noise_m=0)
    cases = cases_in(stopping, *through_traffic(20, every_s=120))
    assert re.match(r"Stopped or drifted in the way .* for 3 h, at 1\.5 kn", cases["sentence"][0])


def test_a_crawl_on_rounded_positions_lasts_as_long_as_the_reported_speed_shows():
    tracks = [
        ship(1, [(60, 13, 90), (100, 2.4, 90), (60, 13, 90)], every_s=60),
        *through_traffic(20, every_s=60),
    ]
    case = cases_in(*(each.with_columns(pl.col("lat", "lon").round(2)) for each in tracks)).row(0, named=True)
    assert case["sentence"].startswith("Kept under 4 kn")
    assert minutes_in(", for {},", case["sentence"]) == pytest.approx(100, abs=4)


def test_a_long_dog_leg_begins_at_the_turn_and_is_set_against_the_course_before_it():
    (case,) = cases_in(ocean_voyage((200, 12, 20), hours_after=8)).to_dicts()
    assert [minutes(case["start"]), minutes(case["end"])] == pytest.approx([360, 560], abs=10)
    assert re.search(r"made good 1\d\.\d kn on 02\d°, against 12\.0 kn on 090° before", case["sentence"])


def test_a_ship_that_gets_going_now_and_then_is_not_called_adrift():
    case = cases_in(ocean_voyage((120, 0.5, 0), (30, 8, 180), (120, 0.5, 0))).row(0, named=True)
    assert case["sentence"].startswith("Broke off its passage")
    assert minutes_in("under 2 kn for {}", case["sentence"]) == pytest.approx(240, abs=10)
