import json

import pytest
import shapely
from scenes import found, is_one, log_of, ship

from trajad_core.events.zones import read_zones

MILE = 1 / 33.5516  # of longitude at 56°N
BOX = shapely.box(4 + 10 * MILE, 55.95, 4 + 14 * MILE, 56.05)
CABLE = shapely.LineString([(4 + 11 * MILE, 55.8), (4 + 11 * MILE, 56.2)])


def zones(shape, **properties):
    geometry = shapely.geometry.mapping(shape)
    return read_zones(json.dumps({"type": "Feature", "properties": properties, "geometry": geometry}))


def test_entry_and_near_miss():
    ships = ship(1, [(120, 12, 90)]), ship(2, [(120, 12, 90)], north=3.2)
    is_one(found(*ships, zones=zones(BOX)), "zone", 1, 50, 70, within=0.6)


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
