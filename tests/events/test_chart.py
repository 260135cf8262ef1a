"""What each role of a zone gives, from the file to the list of cases."""

import json

import numpy as np
import polars as pl
import pytest
import shapely
from scenes import lane
from simulated import OPEN_SEA, ship
from typer.testing import CliRunner

import trajad_core
from trajad_core.cli import app
from trajad_core.errors import TrajadError
from trajad_core.progress import silent
from trajad_core.services.datasets import FileSource, ImportAttempt, add_sample, import_files
from trajad_core.services.zones import zones_of
from trajad_core.waters.zone_files import read_zones, zones_from_geojson
from trajad_core.waters.zones import zones_to_geojson

MILE = 1 / 33.5516  # of longitude at 56°N


def line(*miles):
    return shapely.LineString(
        [(OPEN_SEA[1] + east * MILE, OPEN_SEA[0] + north / 60) for east, north in miles]
    )


def box(west, south, east, north):
    return shapely.envelope(line((west, south), (east, north)))


def chart(*features):
    """Each is a shape and its properties."""
    features = [
        {"type": "Feature", "properties": given, "geometry": shapely.geometry.mapping(shape)}
        for shape, given in features
    ]
    return read_zones(json.dumps({"type": "FeatureCollection", "features": features}))


def seamark(kind, **tags):
    return {"seamark:type": kind} | {f"seamark:{kind}:{key}": value for key, value in tags.items()}


def cases(*tracks, zones, **options):
    return trajad_core.find_cases(pl.concat(tracks, how="diagonal_relaxed"), zones=zones, **options)


def ships_of(found):
    return [int(mmsi) - 219_000_000 for mmsi in found["mmsi"]]


def typed(track, ship_type):
    return track.with_columns(ship_type=pl.lit(ship_type))


EASTBOUND, WESTBOUND = line((2, 0), (22, 0)), line((22, 3), (2, 3))
SCHEME = (
    *((each, seamark("separation_lane")) for each in (EASTBOUND, WESTBOUND)),
    (box(2, 1, 22, 2), seamark("separation_zone")),
    *((line((2, north), (22, north)), seamark("separation_boundary")) for north in (-2, 4)),
)
CABLE = line((11, -9), (11, 9))


def test_a_lane_reaches_to_its_boundaries_or_halfway_to_the_next():
    def sides_nm(zone):
        return [round((zone.area.bounds[at] - OPEN_SEA[0]) * 60, 1) for at in (1, 3)]

    assert sides_nm(chart(*SCHEME)[0]) == [-1.8, 0.9]
    assert sides_nm(chart((EASTBOUND, {"role": "lane"}), (line((22, 2), (2, 2)), {"role": "lane"}))[0]) == [
        -0.9,
        0.9,
    ]
    assert sides_nm(chart((EASTBOUND, {"role": "lane"}))[0]) == [-0.5, 0.5]


@pytest.mark.parametrize("zones", [SCHEME, [(box(2, -1.8, 22, 0.9), {"role": "lane", "course_deg": 90})]])
def test_only_sailing_against_a_lane_or_stopping_in_it_is_a_case(zones):
    against = ship(1, [(120, 12, 270)], east=24, north=-1.5)
    stops = ship(2, [(50, 12, 90), (5, 5, 90), (40, 0, 90), (60, 12, 90)], start=300, north=-1)
    crosses, outside = (
        ship(3, [(60, 12, 350)], east=12, north=-6),
        ship(4, [(120, 12, 270)], east=24, north=-3),
    )
    tug = typed(ship(5, [(120, 12, 270)], east=24, start=600), "Tug")
    found = cases(
        against, stops, crosses, outside, tug, ship(6, [(120, 12, 90)], start=900), zones=chart(*zones)
    )
    assert ships_of(found) == [1, 2]
    assert (
        "against the lane" in found["sentence"][0]
        and "made 270° where Lane #1 runs 090°" in found["sentence"][0]
    )
    assert float(found["sentence"][0].split("over ")[1].split()[0]) == pytest.approx(20, abs=0.5)
    assert found["sentence"][1].startswith("Stopped in a traffic lane, Lane #1, for 40 min")


def test_rounded_positions_do_not_put_a_ship_in_the_other_of_two_narrow_lanes():
    narrow = [(line((2, 0), (22, 0)), {"role": "lane"}), (line((22, 0.28), (2, 0.28)), {"role": "lane"})]
    keeps_its_lane = ship(1, [(120, 12, 270)], east=24, north=0.26).with_columns(
        pl.col("lat", "lon").round(2)
    )
    assert "wrong_way" not in set(trajad_core.find_events(keeps_its_lane, zones=chart(*narrow))["kind"])


@pytest.mark.parametrize(
    ("given", "listed"),
    [
        ({}, [1, 2, 3, 4, 5]),
        ({"closed_at_times": True}, []),
        ({"closed_to": "Tanker"}, [1]),
        ({"closed_to": "fishing"}, [3]),
        ({"closed_from": "2024-06-15 08:30", "closed_until": "2024-06-15T10:30+01:00"}, [2]),
        (seamark("restricted_area", restriction="no_entry"), [1, 2, 3, 4]),
        (seamark("restricted_area", restriction="no_diving;no_fishing"), [3]),
        (seamark("restricted_area", restriction="no_entry") | {"seamark:status": "occasional"}, []),
        (seamark("restricted_area", category="nature_reserve"), []),
        (seamark("restricted_area", category="military"), []),
        (seamark("restricted_area") | {"name": "Closed to fishing"}, [3]),
        ({"OBJL": 112, "RESTRN": ["3", "5"]}, [3]),
    ],
)
def test_a_restricted_area_gives_cases_for_those_it_is_closed_to_and_logs_the_rest(given, listed):
    tracks = (
        typed(ship(1, [(120, 12, 90)]), "Tanker"),
        typed(ship(2, [(120, 12, 90)], start=240), "Cargo"),
        typed(ship(3, [(40, 9, 90), (180, 3, 90)], start=600), "Fishing"),
        typed(ship(4, [(160, 9, 90)], start=900), "Fishing"),
        typed(ship(5, [(120, 12, 90)], start=1200), "Law enforcement"),
    )
    found = cases(*tracks, zones=chart((box(10, -1, 14, 1), given)), set_aside=True)
    entries = found[found["kinds"].astype(str).str.contains("zone")]
    assert sorted(ships_of(entries)) == [1, 2, 3, 4, 5]
    assert sorted(ships_of(entries[entries["rank"].notna()])) == listed


def test_a_charted_area_that_every_ship_enters_floods_nothing_but_the_analysts_own_lists_all():
    area = box(10, -3, 12, 3)
    assert cases(*lane(20), zones=chart((area, seamark("restricted_area", restriction="no_entry")))).empty
    assert len(cases(*lane(20), zones=chart((area, {})))) == 20


def test_hours_on_a_cable_outrank_a_transit_and_the_case_names_every_zone():
    zones = chart((box(10, -1, 12, 1), {"name": "Range"}), (CABLE, {"name": "Link"}))
    transit = typed(ship(1, [(120, 12, 90)], north=0.5), "Tanker").with_columns(length=300)
    lies = ship(2, [(55, 12, 90), (180, 0, 90), (60, 12, 90)], start=200)
    found = cases(transit, lies, zones=zones)
    assert ships_of(found) == [2, 1]
    assert list(found["zone"]) == ["Link; Range", "Range"]
    assert "Link" in found["sentence"][0] and "Range" in found["sentence"][0]


def test_a_trawler_on_a_charted_cable_is_one_case_and_a_yacht_is_none():
    tows = [(80, 7, 90), *[(70, 3.5, 90), (70, 3.5, 270)] * 2]
    trawler, yacht = typed(ship(1, tows), "Fishing"), typed(ship(2, tows, north=2), "Leisure")
    found = cases(trawler, yacht, *lane(), zones=chart((CABLE, {"power": "cable"})))
    assert ships_of(found) == [1] and "3.5 kn in Cable #1, and passed there 4 times" in found["sentence"][0]


@pytest.mark.parametrize("role", ["anchorage", "port"])
def test_an_anchorage_or_a_port_excuses_a_wait(role):
    legs = [(55, 12, 90), (300, 0.6, 90), (60, 12, 90)]
    waits = ship(1, legs, north=0.1), *lane(20)
    neighbours = ship(1, legs, north=0.5), ship(2, legs, north=0.6, start=5)
    assert cases(*neighbours, zones=chart((box(9, -1, 16, 1), {"role": role}))).empty
    assert ships_of(cases(*waits, zones=None)) == [1]
    assert list(cases(*waits, zones=chart((box(9, -1, 16, 1), {"role": role})))["sentence"]) == []
    drifts_out = cases(*waits, zones=chart((box(9, -1, 12, 1), {"role": role})))
    assert ships_of(drifts_out) == [1]


def test_a_chart_is_stored_as_it_was_read_and_its_buoys_are_counted():
    dated = {"closed_to": "tanker; anchoring", "closed_until": "2025-03-14"}
    buoy = (shapely.Point(4, 56), seamark("buoy_lateral"))
    zones = chart(*SCHEME, (CABLE, seamark("pipeline_submarine")), (box(0, 0, 1, 1), dated), buoy)
    stored = json.dumps(zones_to_geojson(zones))
    assert read_zones(stored) == tuple(zones_from_geojson(stored)) == zones
    assert zones[-2].name == "Pipeline #1" and "until 15 Mar 2025 00:00" in zones[-1].meaning
    assert zones.notes == ("Left out 1 feature of the chart without a role, such as buoy_lateral.",)
    assert read_zones([zones, chart(SCHEME[0])])[1:] == zones[1:]


@pytest.mark.parametrize("given", [{"course_deg": "NE"}, {"closed_to": "pirates"}, {"closed_from": "noon"}])
def test_an_unclear_property_is_named(given):
    with pytest.raises(TrajadError, match=f'The {next(iter(given))} of zone "Range" must be'):
        chart((box(0, 0, 1, 1), {"name": "Range"} | given))


def test_a_zone_far_from_the_data_is_warned_of_and_a_wide_chart_is_not():
    def notes(*features):
        return trajad_core.find_events(ship(1, [(60, 12, 90)]), zones=chart(*features)).attrs["notes"]

    swapped, far = shapely.box(56, 4, 56.1, 4.1), box(200, 0, 201, 1)
    (note,) = notes((swapped, {"name": "Range"}), (CABLE, {}))
    assert note.startswith('The zone "Range" lies about 4,000 nm') and "swapped" in note
    assert notes((far, seamark("anchorage")), *SCHEME) == notes((box(-300, -300, 300, 300), {})) == []
    assert "190 nm" in notes((far, seamark("anchorage")))[0]


def visits(track, area, **options):
    found = trajad_core.who(track, area=area, visits=True, **options)
    return found.assign(at=(found["time"] - track["time"][0]).dt.total_seconds() / 60)


def test_each_crossing_of_a_line_is_a_row_and_a_swing_at_anchor_is_one():
    to_and_fro = ship(1, [(70, 12, 90), (70, 12, 270)], every_s=240, noise_m=0)
    found = visits(to_and_fro, CABLE)
    assert list(found["at"]) == pytest.approx([55, 85], abs=0.1)
    assert list(found["course_deg"]) == pytest.approx([90, 270], abs=0.5) and set(found["sog"]) == {12}
    assert len(trajad_core.who(to_and_fro, area=CABLE)) == 1
    assert list(visits(to_and_fro, CABLE, within_nm=1)["minutes"]) == pytest.approx([10, 10], abs=0.1)
    assert len(visits(to_and_fro, CABLE, start="2024-06-15 05:10")) == 1
    assert len(visits(ship(1, [(300, 0, 0)], east=11, noise_m=20), CABLE)) == 1
    assert visits(ship(1, [(50, 12, 90)]), CABLE).empty


def test_a_port_logs_calls_with_arrival_and_departure_but_no_ship_that_sails_through():
    (port,) = chart((box(10, -1, 12, 1), {"role": "port"}))
    calls = ship(1, [(55, 12, 90), (600, 0, 90), (30, 12, 270)], noise_m=0)
    unheard_in_port = calls.filter((pl.col("sog") > 0) | (pl.int_range(pl.len()) == 0))
    for track in (calls, unheard_in_port):
        (call,) = visits(pl.concat([track, ship(2, [(120, 12, 90)])]), port).itertuples()
        assert (call.at, call.minutes, call.stopped_min) == pytest.approx((50, 610, 600), abs=1)
        assert call.seen_entering and call.seen_leaving
    assert not visits(calls.head(200), port)["seen_leaving"].item()


def test_zones_of_one_name_but_two_roles_are_told_apart():
    roles = ("port", "anchorage", "port")
    zones = chart(*((box(n, 0, n + 1, 1), {"name": "Hel", "role": role}) for n, role in enumerate(roles)))
    assert [zone.name for zone in zones] == ["Hel", "Hel (anchorage)", "Hel"]


@pytest.mark.parametrize("seed", range(3))
def test_the_command_logs_as_many_crossings_as_the_tracks_change_sides(seed, tmp_path):
    rng = np.random.default_rng(seed)
    tracks = [
        ship(n, [(20, 15, course) for course in rng.uniform(0, 360, 8)], east=11.01, every_s=300)
        for n in range(12)
    ]
    pl.concat(tracks).write_csv(tmp_path / "day.csv")
    (tmp_path / "line.geojson").write_text(shapely.to_geojson(line((11, -99), (11, 99))))
    files = [tmp_path / "day.csv", "--area", tmp_path / "line.geojson", "--output", tmp_path / "out.csv"]
    split = ["--part-rows", "100"] * (seed == 0)
    assert CliRunner().invoke(app, ["who", *map(str, files), "--visits", *split]).exit_code == 0
    found = pl.read_csv(tmp_path / "out.csv")
    for track in tracks:
        east_nm = (track["lon"].to_numpy() - OPEN_SEA[1]) / MILE - 11
        assert (found["mmsi"] == track["mmsi"][0]).sum() == np.count_nonzero(np.diff(east_nm > 0))


def test_a_case_names_the_cable_that_its_ship_crossed_at_speed_and_none_beyond():
    loop = [(5, 12, 90 + 30 * n) for n in range(1, 12)]  # from 72 nm east, 3.7 nm to the south
    voyage = ship(1, [(360, 12, 90), *loop, (360, 12, 90)])
    cables = {"Crossed": line((60, -2), (80, -2)), "Before": line((50, -1), (50, 1))}
    found = cases(voyage, zones=chart(*((shape, {"name": name}) for name, shape in cables.items())))
    assert found["zone"].to_list() == ["Crossed"] and "It touched Crossed." in found["sentence"].item()


def test_the_sample_keeps_its_chart_when_a_file_is_added(tmp_path):
    data_id = add_sample("gdansk")
    lanes = [zone.name for zone in zones_of(data_id)]
    ship(1, [(60, 12, 90)], origin=(54.6, 19.0)).write_parquet(path := tmp_path / "more.parquet")
    attempt = import_files(ImportAttempt(FileSource.of_path(path), add_to=data_id), silent)
    assert attempt.added.startswith("Added 120 reports")
    assert lanes and [zone.name for zone in zones_of(data_id)] == lanes


def test_no_search_prepares_a_shape_that_its_threads_share():
    zones = chart((line((10, -1), (10, 1)), {"name": "Cable"}), *SCHEME)
    assert len(cases(ship(1, [(30, 12, 90), (30, 8, 90), (60, 0.1, 90)]), zones=zones))
    assert not shapely.is_prepared([zone.area for zone in zones]).any()
