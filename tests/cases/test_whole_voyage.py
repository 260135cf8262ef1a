"""What only the whole voyage shows: a turn back, a dragged anchor, a crawl, a short stop. All simulated."""

import re

import polars as pl
import pytest
import shapely
from cases.waters import DESERT, MID_OCEAN, cases_in, listed, minutes, mmsi, through_traffic, traffic_of
from events.scenes import POSITIONS_ONLY
from simulated import during, moved, ship

from trajad_core import find_cases
from trajad_core.engine import find_events
from trajad_core.waters.zones import Zone

OCEAN = {"origin": MID_OCEAN, "every_s": 300}
AS_GIVEN = pytest.mark.parametrize(
    "given",
    [
        lambda track: track,
        lambda track: track.select(POSITIONS_ONLY),
        lambda track: track.with_columns(pl.col("lat", "lon").round(2)),
        lambda track: track.gather_every(4),
    ],
    ids=["in full", "positions only", "rounded", "sparse"],
)


def events(kind, *tracks, **options):
    return find_events(traffic_of(*tracks), **options).table.filter(kind=kind)


def figures(pattern, sentence):
    return list(map(float, re.search(pattern.format(r"([\d.]+)"), sentence).groups()))


@AS_GIVEN
@pytest.mark.parametrize("wait_hours", [0, 20])
def test_out_and_back_is_one_case_also_across_a_wait(wait_hours, given):
    voyage = given(ship(1, [(300, 12, 90), (60 * wait_hours, 0.1, 0), (300, 12, 270)], **OCEAN))
    (case,) = listed(cases_in(voyage)).to_dicts()
    (turn,) = (each for each in case["findings"] if each["kind"] == "turned_back")
    out_nm, back_nm = figures("went {0} nm out and {0} nm back", turn["sentence"])
    assert [out_nm, back_nm] == pytest.approx([60, 60], abs=7)
    assert ("after a wait" in turn["sentence"]) == bool(wait_hours)
    assert minutes(turn["start"]) == pytest.approx(300, abs=45)


def test_no_turn_back_at_a_berth_round_a_headland_or_from_a_false_position():
    legs = [(300, 12, 90), (600, 0, 0), (300, 12, 270)]
    moored = pl.when(during(300, 900)).then(pl.lit("Moored")).otherwise(pl.lit("Under way"))
    assert events("turned_back", ship(1, legs, **OCEAN).with_columns(status=moored)).is_empty()
    assert events("turned_back", ship(1, legs, origin=DESERT, every_s=300)).is_empty()
    assert events("turned_back", ship(1, [(300, 12, 90), (300, 12, 200)], **OCEAN)).is_empty()
    assert events("turned_back", moved(ship(1, [(600, 12, 0)], **OCEAN), during(300, 999), -40)).is_empty()


def test_a_hairpin_that_every_ship_takes_is_no_turn():
    def voyage(number):
        return ship(number, [(300, 12, 90), (15, 12, 180), (300, 12, 265)], start=90 * number, **OCEAN)

    assert len(listed(cases_in(voyage(1)))) == 1
    assert listed(cases_in(*map(voyage, range(1, 16)))).is_empty()


DRAGS = [(240, 11, 90), (300, 7, 90), (60, 0.3, 90), (240, 11, 90)]


@AS_GIVEN
def test_hours_below_its_own_speed_a_stop_and_then_faster(given):
    (case,) = listed(cases_in(given(ship(1, DRAGS, **OCEAN)))).to_dicts()
    assert case["kinds"][0] == "dragging" and "A dragged anchor" in case["sentence"]
    assert figures("Made good {0} kn .* went on at {0} kn", case["sentence"]) == pytest.approx(
        [7, 11], abs=0.4
    )
    assert [minutes(case["start"]), minutes(case["end"])] == pytest.approx([240, 600], abs=25)


def test_a_drag_names_the_cables_that_it_crossed_while_slow():
    def cable(name, east_nm):
        lon = MID_OCEAN[1] + east_nm / 52  # miles to a degree there
        return Zone(name, shapely.box(lon, 29.9, lon + 0.005, 30.1), "cable")

    zones = [cable("Before", 20), cable("Link 1", 55), cable("Link 2", 70), cable("After", 100)]
    (drag,) = events("dragging", ship(1, DRAGS, **OCEAN), zones=zones).to_dicts()
    assert "Meanwhile it crossed Link 1, Link 2." in drag["sentence"] and drag["zone"] == "Link 1"


@pytest.mark.parametrize(
    "legs", [[(300, 11, 90), (60, 0.3, 90), (240, 11, 90)], [(300, 7, 90), (240, 11, 90)], DRAGS[:3]]
)
def test_a_stop_or_a_new_speed_alone_is_no_drag(legs):
    assert events("dragging", ship(1, legs, **OCEAN)).is_empty()


def test_a_crawl_in_a_lane():
    crawling = ship(1, [(90, 13, 90), (20, 2.2, 90), (60, 13, 90)], start=300, every_s=120)
    (case,) = listed(cases_in(crawling, *through_traffic(20, every_s=120))).to_dicts()
    assert case["mmsi"] == mmsi(1) and case["sentence"].startswith("Kept under 4 kn in the way of traffic")
    assert "for 20 min, at 2.2 kn on average." in case["sentence"]
    assert (minutes(case["start"]), minutes(case["end"])) == (390, 410)


def test_a_crawl_is_no_news_where_every_ship_slows_for_its_pilot():
    crawling = ship(1, [(90, 13, 90), (20, 2.2, 90), (60, 13, 90)], start=300, every_s=120)
    for_a_pilot = [(85, 13, 90), (15, 6.5, 90), (60, 13, 90)]
    others = [
        ship(100 + n, for_a_pilot, north=n % 7 / 10 - 0.3, start=20 * n, every_s=120) for n in range(20)
    ]
    cases = cases_in(crawling, *others)
    assert listed(cases).is_empty() and "stopped" in cases.filter(mmsi=mmsi(1))["kinds"][0]


@pytest.mark.parametrize("every_s", [10, 70])
@pytest.mark.parametrize(("length_m", "is_listed"), [(330, True), (60, False)])
def test_a_stop_is_measured_in_the_ships_own_lengths(length_m, is_listed, every_s):
    slowing = [(1 / 3, knots, 90) for knots in range(12, 0, -1)]  # four minutes, and 290 m from 7 kn
    track = ship(1, [(40, 13, 90), *slowing, (15, 0, 90)], origin=DESERT, every_s=every_s)
    cases = listed(cases_in(track.with_columns(length=length_m)))
    assert len(cases) == is_listed
    if is_listed:
        ran_m, lengths = figures(r"and {0} m \({0} times its length\)", cases["sentence"][0])
        assert 280 <= ran_m <= 650 and lengths == pytest.approx(ran_m / length_m, abs=0.07)


def test_a_harbour_ferry_that_stops_dead_half_way_is_a_case():
    crossing = [(20, 12, 90), (10, 0, 90), (20, 12, 270), (10, 0, 270)]
    ferry = ship(1, [*crossing * 4, (10, 12, 90), (30, 0, 90)], every_s=10)
    found = find_cases(ferry.with_columns(ship_type=pl.lit("Passenger"), length=60))
    assert [sentence[:27] for sentence in found["sentence"]] == ["Went from 12.0 kn to 0.0 kn"]
    assert minutes(found["start"][0]) == pytest.approx(250, abs=1)


def losing_all_way(after_kn, every_s, minute, **given):
    """From 13 kn to rest in three minutes, as a ship does on soft ground."""
    slowing = [(0.25, knots, 90) for knots in range(12, 0, -1)]
    track = ship(1, [(minute, 13, 90), *slowing, (40, after_kn, 90)], every_s=every_s)
    return track.with_columns(length=280, ship_type=pl.lit("Cargo"), **given)


@pytest.mark.parametrize("has_speeds", [True, False])
@pytest.mark.parametrize("minute", [40, 41.3, 42.6])
@pytest.mark.parametrize("every_s", [60, 180, 300])
def test_a_grounding_is_listed_however_the_reports_fall(every_s, minute, has_speeds):
    track = losing_all_way(0, every_s, minute)
    (case,) = listed(cases_in(track if has_speeds else track.drop("sog", "cog", "heading"))).to_dicts()
    assert "A grounding looks like this." in case["sentence"]
    assert case["findings"][0]["is_grave"] or every_s > 60  # sparse reports leave room for a gentler stop
    assert minutes(case["start"]) == pytest.approx(minute + 3, abs=1 + every_s / 60)


@pytest.mark.parametrize(("after_kn", "status"), [(0.4, "Under way"), (0, "At anchor")])
def test_a_ship_that_then_drifts_or_lies_at_anchor_has_not_grounded(after_kn, status):
    found = events("sudden_stop", losing_all_way(after_kn, 300, 42.6, status=pl.lit(status)))
    assert found.is_empty()


def test_boats_that_come_to_help_do_not_make_a_grounding_a_landing():
    aground = losing_all_way(0, 60, 40)  # 8.99 nm east
    boats = [ship(n, [(10, 12, 0), (20, 0, 0)], east=8.99, north=-2.03, start=60 * n) for n in range(2, 6)]
    (case,) = listed(
        cases_in(aground, *(boat.with_columns(ship_type=pl.lit("Pilot")) for boat in boats))
    ).to_dicts()
    assert case["mmsi"] == mmsi(1) and case["findings"][0]["is_grave"]


@pytest.mark.parametrize(("ship_type", "groundings"), [("Cargo", 1), (None, 0)])
def test_by_the_shore_a_ship_of_no_type_may_be_a_ferry(ship_type, groundings):
    track = ship(1, [(41, 13, 90), (2, 6, 90), (40, 0, 90)], origin=DESERT, every_s=180)
    found = events("sudden_stop", track.with_columns(length=200, ship_type=pl.lit(ship_type, pl.String)))
    assert found["sentence"].str.contains("grounding").sum() == groundings


@pytest.mark.parametrize(
    ("knots", "unheard", "said"),
    [
        (2.6, (0, 0), "then only 2.6 kn for 1 h,"),
        (0.3, (541, 598), "then only 0.3 kn for 1 h (unheard for 1 h of it)"),
    ],
)
def test_a_drag_may_end_in_a_gale_or_out_of_hearing(knots, unheard, said):
    track = ship(1, [*DRAGS[:2], (60, knots, 90), DRAGS[3]], **OCEAN).filter(~during(*unheard))
    (sentence,) = events("dragging", track)["sentence"]
    assert said in sentence
