"""Who was here, and a ship's history."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import shapely
from crossings import START, daily, sailing
from polars.testing import assert_frame_equal

from trajad_core.ais.loading import load
from trajad_core.errors import TrajadError
from trajad_core.samples import SAMPLES
from trajad_core.services.history import search_ships, ship_history, ship_track
from trajad_core.services.opened import workspace
from trajad_core.services.who import who
from trajad_core.store import who as who_module
from trajad_core.store.period import Period
from trajad_core.words import position_text

# Ships sail east at 0.1° an hour, which at 30°N is 5.2 kn, and pass this point after 24 h 5 min.
POINT, PASSED = (30.000123, -60.000321 + 1445 / 600), START + timedelta(minutes=1445)


def between(rows, first_h, last_h):
    return rows.filter(
        pl.col("time").is_between(START + timedelta(hours=first_h), START + timedelta(hours=last_h))
    )


@pytest.fixture(params=["traffic", "stored"])
def data(request):
    near = sailing(261000001, hours=60, lat=30 + 0.2 / 60).with_columns(name=pl.lit("ALBA"))
    far, unheard = sailing(261000002, hours=60, lat=30.1), sailing(261000003, hours=60)
    jumper = sailing(261000004, hours=48).with_columns(lon=pl.col("lon") + 2 * (pl.int_range(288) > 144))
    jumper = jumper.with_columns(lon=pl.col("lon") - 1)
    traffic = load([near, far, between(unheard, 0, 20), between(unheard, 30, 60), jumper])
    return traffic if request.param == "traffic" else workspace().add_dataset(traffic, "Atlantic")


def test_ships_are_found_between_their_reports_and_in_their_silences(data):
    found = who(data, POINT, 0.3, start=PASSED - timedelta(minutes=2), end=PASSED + timedelta(minutes=2))
    assert found.select(
        "mmsi", "closest_nm", "time", "sog", "silent", "silent_min", "name", "flag"
    ).rows() == [
        ("261000003", 0, PASSED, pytest.approx(5.2), True, 600, None, "Poland"),
        ("261000001", pytest.approx(0.2), PASSED, pytest.approx(5.2), False, None, "ALBA", "Poland"),
    ]


def test_only_the_path_between_the_two_times_counts(data):
    found = who(data, POINT, 1, end=PASSED - timedelta(minutes=3))
    assert found["closest_nm"].to_list() == pytest.approx([0.26, np.hypot(0.26, 0.2)], abs=0.002)
    assert who(data, POINT, 1, start="2025-03-02T01:00").is_empty()
    assert who(data, POINT, 1, start="2031-01-01").columns == found.columns


def test_an_area_gives_the_moment_of_entry_and_can_have_a_margin(data):
    strip = shapely.box(POINT[1], 29.9, POINT[1] + 0.001, 30.05)
    assert who(data, area=strip).select("mmsi", "closest_nm", "time").rows() == [
        ("261000001", 0, PASSED),
        ("261000003", 0, PASSED),
    ]
    assert who(data, area=strip, within_nm=4)["closest_nm"].to_list() == pytest.approx([0, 0, 3], abs=0.01)


def test_across_180_degrees():
    rows = sailing(261000001, hours=3).with_columns(lon=(pl.col("lon") + 239.845 + 180) % 360 - 180)
    for data in (load(rows), workspace().add_dataset(load(rows), "Pacific")):
        assert who(data, (30.01, -180), 1)["closest_nm"].to_list() == pytest.approx([0.593], abs=0.001)
        assert len(who(data, area="179.999,29,-179.999,31")) == 1
        assert who(data, (30, 0), 100).is_empty()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "either a point"),
        ({"point": "54.5"}, "not a position"),
        ({"point": (54.5,)}, "LAT,LON"),
        ({"point": "154.5,18", "within_nm": 1}, "latitude first"),
        ({"point": "54.5,18"}, "distance"),
        (
            {"point": "54.5,18", "within_nm": 1, "start": "2025-03-02", "end": "2025-03-01"},
            "before it starts",
        ),
    ],
)
def test_a_wrong_question_is_refused(asked, message):
    with pytest.raises(TrajadError, match=message):
        who(load(sailing(261000001, hours=1)), **asked)


def test_a_point_may_be_written_as_sentences_print_it():
    traffic = load(sailing(261000001, hours=1))
    place = position_text(*traffic.reports.select("lat", "lon").row(3))
    assert who(traffic, place, 0.1)["mmsi"].to_list() == ["261000001"]


def test_the_index_loses_no_ship_of_real_traffic(monkeypatch):
    monkeypatch.setattr(who_module, "REPORTS_AT_ONCE", 5000)
    monkeypatch.setattr(who_module, "HOURS_AT_ONCE", 2500)
    traffic, rng = load(SAMPLES["new_york"].path), np.random.default_rng(0)
    data_id = workspace().add_dataset(traffic, "New York")
    for hours in (0.1, 1, 6, 30, 200):
        time, lat, lon = traffic.reports.select("time", "lat", "lon").row(
            int(rng.integers(len(traffic.reports)))
        )
        start, end = time - timedelta(hours=hours), time + timedelta(hours=hours)
        found, stored = (who(data, (lat, lon), 0.5, start=start, end=end) for data in (traffic, data_id))
        assert_frame_equal(found.drop("in_doubt"), stored)
        miles = (
            60 * ((pl.col("lat") - lat) ** 2 + ((pl.col("lon") - lon) * np.cos(np.radians(lat))) ** 2).sqrt()
        )
        heard = traffic.reports.filter(pl.col("time").is_between(start, end), miles < 0.499)
        closest = dict(found.select("mmsi", "closest_nm").iter_rows())
        assert all(closest[mmsi] <= nm + 1e-3 for mmsi, nm in heard.group_by("mmsi").agg(miles.min()).rows())


def test_two_ships_on_one_mmsi_are_followed_apart():
    rows = pl.concat([sailing(261000001, hours=30), sailing(261000001, hours=30, after_h=0.05, lat=31)])
    traffic = load(rows)
    data_id = workspace().add_dataset(traffic, "Shared")
    for lat, ships in ((30, 1), (30.5, 0), (31, 1)):
        found, stored = (who(data, (lat, POINT[1]), 1) for data in (traffic, data_id))
        assert len(found) == ships
        assert_frame_equal(found.drop("in_doubt"), stored)


def test_a_ship_has_one_history_across_data_sets():
    out = sailing(261000001, hours=30).with_columns(name=pl.lit("ALBA"))
    lying = sailing(261000001, hours=10, after_h=30).with_columns(lon=out["lon"][-1], name=pl.lit("ALBA"))
    later = sailing(261000001, hours=2, after_h=240).with_columns(name=pl.lit("NOVA (II)"))
    march = workspace().create_dataset("March")
    for day in daily(pl.concat([out, lying])):
        workspace().append(march, load(day))
    other = workspace().add_dataset(load([later, sailing(244000002, hours=2, lat=35)]), "Later")

    for text in ("alb", " Nova  (", "2610000"):
        assert search_ships(text).select("mmsi", "name", "former_names").rows() == [
            ("261000001", "NOVA (II)", ["ALBA"])
        ]
    assert search_ships("")["mmsi"].to_list() == ["261000001", "244000002"]
    assert (search_ships("nobody").is_empty(), ship_history("1")) == (True, None)
    assert ship_history("244000002").particulars["name"] is None

    history = ship_history("261000001")
    assert history.names["name"].to_list() == ["ALBA", "NOVA (II)"]
    assert (history.particulars["name"], history.particulars["flag"]) == ("NOVA (II)", "Poland")
    assert history.heard.select("dataset_id", "reports").rows() == [(march, 240), (other, 12)]
    assert history.voyages["nm"].to_list() == pytest.approx([179 / 6 * 5.196, 11 / 6 * 5.196], rel=1e-3)
    ((start, end, lon),) = history.stays["start", "end", "lon"].rows()
    assert (end, lon) == (lying["time"][-1], out["lon"][-1])
    assert abs(start - lying["time"][0]) <= timedelta(minutes=10)
    track = ship_track(march, "261000001", Period(START, START + timedelta(hours=1)))
    assert track.reports["lon"].to_list() == out["lon"][:6].to_list()


def test_a_ship_whose_position_was_thrown_there_is_in_doubt():
    track = sailing(261000002, hours=60, lat=32)
    is_false = (pl.col("time") - PASSED).abs() < timedelta(hours=1)
    thrown = track.with_columns(pl.col("lat") - 2 * is_false)
    found = who(load([sailing(261000001, hours=60), thrown]), POINT, 1)
    assert dict(found["mmsi", "in_doubt"].rows()) == {"261000001": False, "261000002": True}
