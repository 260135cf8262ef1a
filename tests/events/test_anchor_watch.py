"""Simulated tankers that swing round their anchors, drag them, or weigh them."""

import json
import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import shapely
from simulated import DAWN, OPEN_SEA, ship

from trajad_core import geo
from trajad_core.ais.loading import load
from trajad_core.cases.changes import MORE_REPORTS, NEW, RECORDS, Update, changes
from trajad_core.cases.finding import join_cases
from trajad_core.cases.listing import AnalystsWord
from trajad_core.engine import Waters, parts_of, search
from trajad_core.events.settings import EventSettings
from trajad_core.waters.zones import Zone

KIND, GOES_MIN = "anchor_watch", 300
TIDE, STEADY = ([0, 720], [180, 540]), ([0], [270])  # minutes, and the heading then


def tanker(
    number, swing=TIDE, knots=0.0, course=90, lasts_min=120, until_min=600, chain=([0], [230]), **more
):
    """It lies with its bow to its anchor, which moves from GOES_MIN on. The anchors are a mile apart."""
    rng = np.random.default_rng(number)
    minute = np.arange(rng.uniform(0, 3), until_min, 3)
    heading = np.interp(minute, *swing)
    is_going = (minute > GOES_MIN) & (minute < GOES_MIN + lasts_min)
    gone_m = knots * 1852 * np.clip(minute - GOES_MIN, 0, lasts_min) / 60
    place = gone_m * np.exp(1j * np.radians(course)) - np.interp(minute, *chain) * np.exp(
        1j * np.radians(heading)
    )
    place += 1852j * (number % 100) + rng.normal(0, 10, len(minute)) + 1j * rng.normal(0, 10, len(minute))
    lat, lon = geo.moved(*more.pop("origin", OPEN_SEA), place.imag / 1852, place.real / 1852)
    reports = pl.DataFrame({"time": [DAWN + timedelta(minutes=m) for m in minute], "lat": lat, "lon": lon})
    reports = reports.with_columns(
        mmsi=219_000_000 + number,
        sog=np.where(is_going, knots, 0.1),
        heading=heading % 360,
        status=1,
        length=180,
    )
    return reports.with_columns(
        **{name: pl.when(pl.Series(is_going)).then(x).otherwise(name) for name, x in more.items()}
    )


def findings_in(*tracks, zones=(), without=(), part_rows=None):
    traffic = load(pl.concat(tracks, how="diagonal_relaxed").drop(without))
    return search(parts_of(traffic, part_rows), Waters(EventSettings(), zones), None).findings


def listed(*tracks, **options):
    return join_cases(findings_in(*tracks, **options)).filter(pl.col("set_aside").is_null())


@pytest.mark.parametrize(
    "without", [(), ("heading",), ("status",), ("heading", "status", "sog", "length")], ids=str
)
@pytest.mark.parametrize("knots", [0.5, 2.0])
def test_one_that_drags_among_those_that_swing_is_the_one_case(knots, without):
    others = [tanker(number).with_columns(pl.col("lon") - number * 0.02) for number in (1, 2, 3)]
    (case,) = listed(tanker(0, knots=knots, lasts_min=150), *others, without=without).to_dicts()
    assert (case["mmsi"], case["kinds"][0]) == ("219000000", KIND)
    assert json.loads(case["findings"][0]["figures"])["speed_kn"] == pytest.approx(knots, abs=0.25)


@pytest.mark.parametrize("knots", [0.5, 2.0])
@pytest.mark.parametrize(("swing", "without"), [(STEADY, ()), (TIDE, ()), (TIDE, ("heading",))])
def test_a_feed_alerts_it_within_15_minutes(knots, swing, without):
    astern = np.interp(GOES_MIN, *swing) + 180  # so it leaves its circle at once
    found = findings_in(tanker(0, swing, knots, astern, until_min=GOES_MIN + 15), without=without)
    update = Update(found, MORE_REPORTS, clock=DAWN + timedelta(minutes=GOES_MIN + 15))
    (alert,) = [each for each in changes(RECORDS.to_frame(), update, AnalystsWord()) if each.is_news]
    assert (alert.change, alert.record["kinds"][0]) == (NEW, KIND)


@pytest.mark.parametrize("without", [(), ("heading",)], ids=str)
@pytest.mark.parametrize(
    "weather",
    [
        {"swing": ([300, 320], [270, 450]), "chain": ([0], [450])},
        {"swing": ([270, 300], [270, 450]), "chain": ([300, 315], [150, 480])},
        {"swing": ([0, 200, 210, 400, 410], [0, 0, 180, 180, 0])},
        {"swing": STEADY, "chain": ([300, 315], [150, 400])},
    ],
    ids=["a new tide", "a chain drawn round", "squalls", "a wind that stretches the chains"],
)
def test_what_swings_all_ships_raises_nothing(weather, without):
    for until_min in (318, 600):
        assert listed(
            *(tanker(n, until_min=until_min, **weather) for n in range(3)), without=without
        ).is_empty()


@pytest.mark.parametrize(
    "how", [{"status": 0, "knots": 1}, {"heading": 90, "knots": 2}, {"knots": 6}], ids=str
)
def test_one_that_weighs_and_moves_off_is_not_dragging(how):
    assert findings_in(tanker(0, STEADY, **how)).filter(kind=KIND).is_empty()


def test_ships_that_drag_in_one_gale_do_not_excuse_each_other():
    cases = listed(*(tanker(n, STEADY, 1.0, lasts_min=40) for n in range(4)))
    assert cases["kinds"].list.first().to_list() == [KIND] * 4


def test_it_says_what_lies_on_its_line_however_the_traffic_is_split():
    def cable(name, east_nm):
        west, east = (OPEN_SEA[1] + nm / 60 / np.cos(np.radians(56)) for nm in (east_nm, east_nm + 0.1))
        return Zone(name, shapely.box(west, 55.9, east, 56.1), "cable")

    # It lies 0.12 nm east of its anchor, and is a mile further when last heard. So is each of the others.
    tracks = [tanker(0, STEADY, 1.0, until_min=361), *(tanker(n, STEADY, until_min=361) for n in (3, 4))]
    zones = [cable("Near", 0.62), cable("Far", 2.62)]
    found = findings_in(*tracks, zones=zones).filter(kind=KIND)
    figures = json.loads(found["figures"].item())
    assert [figures[f"{x}_nm"] for x in ("crossed", "cable", "ship")] == pytest.approx(
        [0.5, 1.5, 2.0], abs=0.07
    )
    assert "It reached Near (cable or pipeline) after" in (sentence := found["sentence"].item())
    assert re.search(
        r"Far \(.*\) in 1.5 nm, or 1 h [23]\d min; 219000003 in 2.0 nm, or (1 h 5|2 h)", sentence
    )
    assert findings_in(*tracks, zones=zones, part_rows=100).filter(kind=KIND).equals(found)


def test_it_gives_the_time_to_a_lee_shore():
    off_jutland = tanker(0, STEADY, 2.0, until_min=330, origin=(56.0, 8.0))  # whose beach is at 008°07′E
    figures = json.loads(findings_in(off_jutland).filter(kind=KIND)["figures"].item())
    assert figures["shore_nm"] == pytest.approx(2.9, abs=0.4)


def test_a_ship_that_shifts_its_berth_in_a_curve_has_not_dragged():
    """Its status stays "at anchor", and the straight lines between its reports are under 4 kn."""
    curve = [(1, 4.2, course) for course in range(-60, 120, 12)]
    track = ship(1, [(300, 0, 0), *curve, (25, 1, 100), (120, 0, 0)], every_s=420).drop("heading")
    assert KIND not in findings_in(track.with_columns(status=1))["kind"]
