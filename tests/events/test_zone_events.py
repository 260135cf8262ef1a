import json

import polars as pl
import pytest
import shapely
from scenes import POSITIONS_ONLY, found, is_one, lane, log_of
from simulated import during, ship

from trajad_core.waters.zone_files import read_zones

MILE = 1 / 33.5516  # of longitude at 56°N
BOX = shapely.box(4 + 10 * MILE, 55.95, 4 + 14 * MILE, 56.05)
CABLE = shapely.LineString([(4 + 11 * MILE, 55.8), (4 + 11 * MILE, 56.2)])


def zones(shape, **properties):
    geometry = shapely.geometry.mapping(shape)
    return read_zones(json.dumps({"type": "Feature", "properties": properties, "geometry": geometry}))


def test_entry_and_near_miss():
    ships = ship(1, [(120, 12, 90)]), ship(2, [(120, 12, 90)], north=3.2)
    is_one(found(*ships, zones=zones(BOX)), "zone", 1, 50, 70, within=0.6)


def test_zones_of_another_sea_do_not_count_as_watched():
    sailing, elsewhere = ship(1, [(60, 12, 90)]), ship(2, [(60, 12, 90)], origin=(30, -40))
    area = zones(shapely.box(4.1, 55.9, 4.2, 56.1))
    assert log_of(elsewhere, zones=area).off["zone"].endswith("restricted areas in these waters.")
    both = log_of(sailing, elsewhere, zones=area)
    assert "zone" not in both.off | both.limited and both.counts()["zone"] == 1


def test_hole_in_a_polygon_is_outside():
    ring = shapely.box(3, 55, 6, 57) - shapely.box(3.9, 55.9, 5, 56.1)
    assert found(ship(1, [(120, 12, 90)]), zones=zones(ring)) == []


def test_cable_crossed_between_two_reports():
    events = log_of(
        ship(1, [(120, 12, 90)], every_s=600),
        zones=zones(CABLE, name="NordBalt", width_m=100, report_entry=True),
    ).table
    assert events["sentence"].to_list() == ["Crossed NordBalt at 12.0 kn, between two reports."]
    assert events["lon"][0] == pytest.approx(4 + 11 * MILE, abs=0.001)


@pytest.mark.parametrize(("off_m", "events"), [(450, 1), (550, 0)])
def test_width_is_the_whole_corridor(off_m, events):
    alongside = ship(1, [(30, 10, 0)], east=11 + off_m / 1852)
    assert len(found(alongside, zones=zones(CABLE, width_m=1000, report_entry=True))) == events


def test_zone_that_ships_may_pass_reports_only_slowing_and_stopping():
    passes = ship(1, [(120, 12, 90)])
    slows = ship(2, [(55, 12, 90), (20, 5, 90), (40, 12, 90)], north=1)
    stops = ship(3, [(55, 12, 90), (30, 0, 90), (40, 12, 90)], north=2)
    events = (
        log_of(passes, slows, stops, zones=zones(BOX, report_entry=False))
        .table.filter(kind="zone")
        .sort("mmsi")
    )
    assert events["mmsi"].to_list() == ["219000002", "219000003"]
    assert "Slowed there to 5.0 kn for 20 min" in events["sentence"][0]
    assert "Stopped there for 30 min" in events["sentence"][1]


def test_wavering_on_the_boundary_is_one_visit():
    assert len(found(ship(1, [(100, 0, 0)], east=10, noise_m=10), zones=zones(BOX))) == 1


def test_zone_across_180():
    across = zones(shapely.Polygon([(179.9, -50.1), (-179.9, -50.1), (-179.9, -49.9), (179.9, -49.9)]))
    ships = ship(1, [(120, 12, 90)], origin=(-50, 179.7)), ship(2, [(120, 12, 90)], origin=(-50, 10))
    is_one(found(*ships, zones=across), "zone", 1, 38.6, 77.1, within=1)


@pytest.mark.parametrize(("came_kn", "words"), [(12, "Slowed there to 2.0 kn"), (2, "Kept to 2.0 kn there")])
def test_only_a_ship_that_was_faster_has_slowed(came_kn, words):
    track = ship(1, [(10.5 / came_kn * 60, came_kn, 90), (60, 2, 90)])
    assert words in log_of(track, zones=zones(BOX)).table.filter(kind="zone")["sentence"].item()


def test_time_inside_leaves_out_the_time_between_two_crossings():
    strip = shapely.box(4 + 1.9 * MILE, 55.9, 4 + 2.2 * MILE, 56.1)
    track = ship(1, [(17, 12, 90), (17, 12, 270)], every_s=10, noise_m=0)
    sentence = log_of(track, zones=zones(strip)).table.filter(kind="zone")["sentence"].item()
    assert sentence == "Entered Zone 1 at 12.0 kn and was inside 2 times, for 3 min in all."


def cable_events(*tracks, **options):
    return log_of(*tracks, zones=zones(CABLE, name="NordBalt"), **options).rated.filter(kind="zone")


@pytest.mark.parametrize("columns", [None, POSITIONS_ONLY])
@pytest.mark.parametrize(("knots", "every_s"), [(6, 30), (6, 360), (2.5, 360), (2.5, 900)])
def test_an_anchor_dragged_over_a_cable(knots, every_s, columns):
    drags = ship(1, [(45, 12, 90), (240 / knots, knots, 90), (60, 12, 90)], north=0.2, every_s=every_s)
    event = cable_events(drags, *lane(), columns=columns).row(by_predicate=pl.lit(True), named=True)
    assert (event["mmsi"], event["zone"], event["measure"]) == (
        "219000001",
        "NordBalt",
        "held back in a zone",
    )
    assert f"{knots:.1f} kn" in event["sentence"] and "ships there usually make 12.0 kn" in event["sentence"]


def test_a_drag_is_found_as_soon_as_the_ship_reaches_the_cable():
    drags = ship(1, [(52, 12, 90), (7, 6, 90)], start=400)
    assert cable_events(drags, *lane())["measure"].to_list() == ["held back in a zone"]


def test_no_drag_where_every_ship_slows_or_by_one_that_is_always_slow():
    slowing = [ship(n, [(45, 12, 90), (40, 6, 90), (45, 12, 90)], start=30 * n) for n in range(6)]
    assert cable_events(*slowing).is_empty()
    assert cable_events(ship(1, [(240, 6, 90)], north=0.2), *lane()).is_empty()


def test_a_trawler_over_a_cable_is_reported_but_not_as_a_drag():
    trawls = ship(1, [(80, 7, 90), *[(70, 2.5, 90), (70, 2.5, 270)] * 2], north=0.2)
    events = cable_events(trawls, *lane())
    assert len(events) == 1 and not events["sentence"].str.contains("anchor").any()


def test_a_silence_across_a_cable_is_no_drag():
    detour = ship(1, [(45, 12, 90), (14, 12, 30), (14, 12, 150), (60, 12, 90)]).filter(~during(45, 73))
    assert cable_events(detour, *lane(), columns=POSITIONS_ONLY).is_empty()
