"""What happens to many ships at once, on a lane whose traffic can be read off its description."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import shapely
from polars.testing import assert_frame_equal
from simulated import DAWN, OPEN_SEA, during, moved, ship

from benchmarks.archive import casualties
from benchmarks.interference import FORMS, Interference, fed, with_a_stop
from trajad_core import find_cases
from trajad_core.ais.loading import load
from trajad_core.cases.finding import join_cases
from trajad_core.cases.listing import ranked
from trajad_core.cases.review.queue import IS_STANDING
from trajad_core.dashboard.maps.overlays import shares
from trajad_core.engine import Waters, parts_of, search
from trajad_core.events.settings import EventSettings
from trajad_core.geo import Grid, distance_nm
from trajad_core.geo import moved as position_off
from trajad_core.services import growing
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.reporting import Cover, html_report
from trajad_core.services.reviewing import review_of, standing_cases
from trajad_core.store.period import Period

MIDDLE = tuple(map(float, position_off(*OPEN_SEA, 24, 0)))
JAM = Interference(*MIDDLE, DAWN + timedelta(minutes=300), lasts=timedelta(minutes=60))


def at(minute):
    return DAWN + timedelta(minutes=minute)


def lane(count=36, first=0, legs=lambda n: [(240, 12, 90)], every_min=15, every_s=90, **where):
    """48 nm east at 12 kn, a ship every quarter of an hour. A tenth of a mile wide."""
    ships = (
        ship(n, legs(n), north=0.03 * (n % 4), start=every_min * n + n / 7, every_s=every_s, **where)
        for n in range(first, first + count)
    )
    return pl.concat(ships).with_columns(
        pl.col("mmsi").cast(pl.String), pl.col("time").dt.truncate("1s").dt.cast_time_unit("ms")
    )


def searched(reports, part_rows=None):
    return search(parts_of(load(reports), part_rows), Waters(EventSettings()), None)


def listed(reports, **how):
    return ranked(join_cases(searched(reports, **how).findings)).filter(pl.col("set_aside").is_null())


@pytest.mark.parametrize("form", FORMS)
def test_interference_is_one_case_and_a_real_stop_inside_it_is_another(form):
    # At minute 310 ship 12 is 26 nm along, two miles from the middle.
    sent, affected = replace(JAM, form=form).spoils(with_a_stop(lane(), "219000012", at(310)), "219000012")
    area, stop = listed(sent).to_dicts()
    assert (area["mmsi"], area["kinds"], stop["mmsi"]) == (None, ["interference"], "219000012")
    assert len(affected) == 10 and set(area["ships"]) >= set(affected["mmsi"]) and len(area["ships"]) <= 11
    assert abs(area["start"] - at(300)) <= timedelta(minutes=4) >= abs(area["end"] - at(360))
    west, south, east, north = (outline := shapely.from_wkt(area["outline"])).bounds
    assert outline.contains(shapely.Point(MIDDLE[::-1])) and north - south < 5 / 60
    assert 20 < distance_nm(56, west, 56, east) < 30  # it reaches 12 nm each way


@pytest.mark.parametrize("seed", range(6))
def test_any_interference_is_found_the_same_in_parts_and_anywhere_on_earth(seed):
    rng = np.random.default_rng(seed)
    origin = (rng.uniform(-50, -30), 179.6) if seed % 2 else OPEN_SEA
    lat, lon = position_off(*origin, 24, 0)
    sizes = {"thrown_nm": rng.uniform(4, 200), "scatter_nm": rng.uniform(0.3, 2), "seed": seed}
    jam = replace(JAM, lat=lat, lon=lon, form=FORMS[seed], **sizes)
    reports = lane(every_s=int(rng.integers(30, 180)), origin=origin)
    sent, affected = jam.spoils(reports.drop("sog", "cog") if rng.random() < 0.5 else reports)
    cases = listed(sent)
    assert cases["mmsi"].to_list() == [None]
    assert len(set(affected["mmsi"]) & set(cases["ships"][0])) >= 0.9 * len(affected)
    assert distance_nm(lat, lon, cases["lat"][0], cases["lon"][0]) < 4
    assert_frame_equal(listed(sent, part_rows=len(sent) // 2), cases)


def test_ships_thrown_to_one_spot_in_turn_are_one_case_that_says_where():
    reports = lane(8, every_min=100)
    is_hit = replace(JAM, start=DAWN, lasts=timedelta(days=1), reach_nm=2).reaches(reports)
    spot = {axis: pl.when(is_hit).then(x).otherwise(axis) for axis, x in (("lat", 56.5), ("lon", 4.75))}
    (case,) = listed(reports.with_columns(**spot)).to_dicts()
    assert len(case["ships"]) == 8 and "appeared near 56°30.0′N 004°45.0′E" in case["sentence"]
    assert distance_nm(*MIDDLE, case["lat"], case["lon"]) < 1


def test_one_wild_fix_of_each_ship_at_once_is_interference_but_not_of_three():
    def wild(count):
        reports = lane(every_s=30)
        is_hit = during(300, 300.5) & pl.col("mmsi").is_in([f"2190000{10 + n}" for n in range(count)])
        return listed(moved(reports, is_hit, 15))["kinds"].to_list()

    assert (wild(3), wild(7)) == ([], [["interference"]])


def test_three_ships_that_stop_dead_together_and_say_so_are_not_frozen():
    reports = casualties(0).with_columns(pl.col("mmsi").cast(pl.String))
    kinds = searched(reports).events.table["kind"].to_list()
    assert kinds.count("sudden_stop") == 3 and "interference" not in kinds


def test_ships_that_give_no_speed_and_freeze_until_they_are_lost_are_frozen():
    reports = casualties(0).select(pl.col("mmsi").cast(pl.String), "time", "lat", "lon")
    assert searched(reports).events.table["kind"].to_list().count("interference") == 3


def test_a_ship_without_a_position_is_heard_and_static_rows_are_no_jamming():
    reports = lane()
    is_lost = during(300, 360) & (pl.col("mmsi") == "219000012")
    events = searched(reports.with_columns(pl.when(~is_lost).then(pl.col("lat", "lon")))).events.table
    assert events["kind"].to_list() == ["bad_position"]
    assert events["sentence"][0].startswith("Sent reports without a position for 58 min.")
    assert json.loads(events["figures"][0])["lost"] == 40
    static = reports.gather_every(3).select("mmsi", pl.col("time") + timedelta(seconds=7))
    assert searched(pl.concat([reports, static], how="diagonal")).events.table.is_empty()


def test_false_positions_teach_neither_places_nor_the_model():
    sent, _ = replace(JAM, form="spot", lasts=timedelta(hours=3)).spoils(lane())
    found = searched(sent)
    assert found.stays.is_empty() and found.waters.learnt("spots").is_empty()
    assert not {"interference", "false position"} & set(found.waters.learnt("precedents")["measure"])
    voyages = load(replace(JAM, form="circle").spoils(lane())[0]).trajectories
    is_off_the_lane = np.abs(voyages.lat[voyages.offsets[:-1]] - 56) > 0.05
    assert is_off_the_lane.sum() >= 11 and voyages.teach_nothing().tolist() == is_off_the_lane.tolist()


def circling(laps, current_kn=0.0):
    """At 12 kn round a circle of 4 nm, turning 3° every 10 s, and then on along the lane."""
    legs = [(60, 12, 90), *((1 / 6, 12, 90 + 3 * n) for n in range(int(120 * laps))), (60, 12, 90)]
    track = ship(99, legs, start=200, every_s=60).with_columns(pl.col("mmsi").cast(pl.String))
    hours = (pl.col("time") - at(260)).dt.total_seconds().clip(0) / 3600
    return pl.concat(
        [lane(), track.with_columns(pl.col("lat") + hours * current_kn / 60)], how="vertical_relaxed"
    )


def test_one_ship_on_an_exact_circle_is_its_own_case_and_one_that_a_current_carries_is_not_faking():
    (case,) = listed(circling(4)).to_dicts()
    assert case["mmsi"] == "219000099" and "bad_position" in case["kinds"]
    faking = next(each["sentence"] for each in case["findings"] if each["kind"] == "bad_position")
    assert "1.3 nm across" in faking and "may be faking" in faking  # 4 nm ÷ π
    assert "bad_position" not in searched(circling(4, current_kn=0.5)).findings["kind"]


def test_a_tanker_at_50_knots_is_an_impossible_track_and_a_fast_craft_is_not():
    def kinds(ship_type):
        fast = ship(99, [(30, 12, 90), (30, 50, 90), (30, 12, 90)]).with_columns(ship_type=ship_type)
        return set(searched(fast).findings["kind"])

    assert "bad_position" in kinds(80) - kinds(40)


def turning_back(n):
    return [(120, 12, 90), (120, 12, 270)] if n % 96 in range(40, 60) else [(240, 12, 90)]


def test_twenty_ships_that_turn_back_are_one_case_unless_as_many_do_every_day():
    (case,) = listed(lane(70, legs=turning_back, every_s=300)).to_dicts()
    assert case["ships"] == [f"2190000{n}" for n in range(40, 60)] and case["kinds"][0] == "turned_back"
    assert case["sentence"].startswith("20 ships turned back within ")
    assert listed(lane(96 * 3, legs=turning_back, every_s=300)).is_empty()


def test_ships_that_turn_back_are_a_case_in_a_recording_that_begins_with_them():
    (case,) = listed(lane(10, first=40, legs=turning_back, every_s=300)).to_dicts()
    assert case["sentence"].startswith("10 ships turned back within ")


@pytest.mark.parametrize(("every_s", "scatter_nm"), [(30, 0.5), (60, 0.1), (360, 0.5)])
def test_scatter_is_interference_at_any_rate_and_no_wrong_clock(every_s, scatter_nm):
    sent, affected = replace(JAM, form="scattered", scatter_nm=scatter_nm).spoils(lane(every_s=every_s))
    (case,) = listed(sent).to_dicts()
    assert "scattered" in case["sentence"] and len(case["ships"]) >= 0.7 * len(affected)


@pytest.mark.parametrize(
    ("status", "until_min"), [("Under way", 2000), ("At anchor", 2000), ("Under way", 1100)]
)
def test_a_queue_that_forms_in_a_lane_is_one_case(status, until_min):
    def legs(n):
        wait = [(120 - 2 * (n - 48), 12, 90), (10, 5, 90), (400 - 15 * (n - 48), 0.2, 0), (10, 5, 90)]
        return [*wait, (120, 12, 90)] if 48 <= n < 62 else [(240, 12, 90)]

    reports = lane(62, legs=legs, every_s=180).filter(during(-1, until_min))
    says = pl.when(pl.col("sog") < 1).then(pl.lit(status)).otherwise(pl.lit("Under way"))
    (case,) = listed(reports.with_columns(status=says)).to_dicts()
    assert (case["mmsi"], len(case["ships"])) == (None, 14)


def test_a_receivers_outage_is_one_note_and_no_case():
    reports = lane(60)
    found = searched(reports.filter(~(during(400, 480) & pl.col("lon").is_between(4.3, 5.2))))
    assert join_cases(found.findings)["set_aside"].is_not_null().all()
    (note,) = found.events.notes
    assert note.startswith("A receiver seems to have been out, 15 Jun 2024 10:")


def test_of_several_outages_the_note_names_the_longest_and_their_whole_time():
    (note,) = searched(lane(60).filter(~during(200, 240), ~during(400, 520))).events.notes
    assert note.startswith("A receiver seems to have been out, 15 Jun 2024 10:")
    assert "That was the longest of 2 outages, which took 2 h 4" in note


def test_copies_of_a_voyage_neither_excuse_it_nor_repeat_its_case():
    reports = with_a_stop(lane(), "219000012", at(310))
    copies = (reports.filter(mmsi="219000012").with_columns(mmsi=pl.lit(f"30000000{n}")) for n in range(6))
    with_copies = pl.concat([reports, *copies])
    assert_frame_equal(listed(with_copies, part_rows=3000), listed(reports))
    assert searched(with_copies).events.notes[0].startswith("6 ids only repeated")
    assert load(with_copies).trajectories.teach_nothing().sum() == 6


def test_an_active_beacon_comes_first_with_the_nearest_ships_and_one_in_test_mode_is_dropped():
    def beacon(status):
        drifting = ship(0, [(20, 0.5, 0)], east=24, north=3, start=300, every_s=60)
        return drifting.with_columns(mmsi=pl.lit("972000001"), status=status)

    jammed = replace(JAM, start=at(400)).spoils(lane())[0].with_columns(status=0)
    first, second = listed(pl.concat([jammed, beacon(14)], how="vertical_relaxed")).to_dicts()
    # Ship 12 set out at minute 181.7, and last reported 0.6 nm short of the beacon, 3 nm south of it.
    assert first["mmsi"] == "972000001" and "as it began: 219000012, 3.1 nm bearing 19" in first["sentence"]
    assert second["kinds"] == ["interference"]
    assert load(pl.concat([jammed, beacon(15)], how="vertical_relaxed")).summary.dropped["not a ship"] == 20


@pytest.mark.parametrize(("minutes", "every_s", "calls"), [(20, 60, 1), (0.25, 2, 0)])
def test_without_a_status_a_beacon_that_outlasts_a_test_is_a_call(minutes, every_s, calls):
    beacon = ship(0, [(minutes, 0.5, 0)], north=3, every_s=every_s).with_columns(mmsi=pl.lit("970000001"))
    sentences = listed(pl.concat([lane(4), beacon], how="vertical_relaxed"))["sentence"]
    assert [each[:35] for each in sentences] == ["Distress: an AIS-SART seems active:"] * calls


def test_a_beacon_without_a_position_is_told_of():
    beacon = ship(0, [(5, 0, 0)]).with_columns(mmsi=pl.lit("970000001"), status=14, lat=91.0, lon=181.0)
    notes = load(pl.concat([lane(2), beacon], how="diagonal_relaxed")).summary.notes
    assert notes == ["Distress beacon 970000001 was active without a position."]


@pytest.mark.parametrize("form", ["lost", "circle"])
def test_a_feed_alerts_interference_once_within_15_minutes_and_its_case_grows(form):
    sent, affected = replace(JAM, form=form).spoils(lane(30))
    ((clock, alert),) = fed(sent, [at(minute) for minute in (295, 303, 309, 330, 365, 480)])
    assert (alert["change"], alert["mmsi"]) == ("new", None) and clock <= at(315)
    (case,) = (
        ledger_of(workspace().datasets()[0].id).records().filter(pl.col("set_aside").is_null()).to_dicts()
    )
    assert case["case_id"] == alert["case_id"] and len(alert["ships"].split(",")) < len(case["ships"])
    assert set(case["ships"]) >= set(affected["mmsi"])


def test_a_data_set_that_grows_through_interference_lists_what_one_file_does():
    sent = replace(JAM, form="mixed").spoils(lane())[0]
    dataset_id = workspace().add_dataset(load(sent.filter(pl.col("time") < at(200))), "lane")
    for since, until in ((200, 320), (320, 999)):
        growing.add(dataset_id, load(sent.filter(pl.col("time").is_between(at(since), at(until), "left"))))
    columns = ["mmsi", "start", "end", "ships", "sentence"]
    assert_frame_equal(standing_cases(dataset_id)[columns], listed(sent)[columns])
    assert [alert["change"] for _, alert in ledger_of(dataset_id).alerts_after(0)] == ["new"]
    assert workspace().store(dataset_id).manifest.summary.dropped == load(sent).summary.dropped

    review = review_of(open_data(dataset_id))
    cases = review.cases.filter(IS_STANDING)
    (subjects,) = review.subjects(cases.to_dicts())
    assert {(each.kind, each.mmsi) for each in subjects} == {("interference", x) for x in cases["ships"][0]}
    report = html_report(review, cases, Cover("lane"), {})
    assert '<path class="outline" d="M' in report and "None" not in report
    assert (
        json.loads(find_cases(name="lane").geometry.to_json())["features"][0]["geometry"]["type"] == "Polygon"
    )


def test_the_maps_share_counts_each_ship_where_it_really_was_and_only_in_the_chosen_time():
    reports = pl.concat(ship(n, [(180, 0, 0)], east=0.2 * n, every_s=120) for n in range(1, 5))
    traffic = load(moved(reports, during(70, 110) & (pl.col("mmsi") < 219_000_004), 30))
    (square,) = shares(traffic, None, Grid(20)).to_dicts()
    assert (square["bad"], square["heard"], square["since_s"]) == (3, 4, at(72).timestamp())
    assert shares(traffic, Period(at(120), at(180)), Grid(20))["bad"].to_list() == [0]


def test_a_crowd_in_a_feed_is_alerted_once_and_keeps_its_ships():
    reports = lane(110, legs=turning_back, every_s=300)
    alerts = [alert for _, alert in fed(reports, [at(minute) for minute in (700, 1000, 1200, 1500, 1640)])]
    assert [alert["change"] for alert in alerts if alert["mmsi"] is None] == ["new"]
    listed = ledger_of(workspace().datasets()[0].id).records().filter(pl.col("set_aside").is_null())
    assert listed["ships"].list.len().to_list() == [20]
