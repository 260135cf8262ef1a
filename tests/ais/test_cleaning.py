from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from simulated import START, moved, sail
from voyages import plain, sizes

from trajad_core.ais.areas import parse_area
from trajad_core.ais.cleaning import reports as cleaning
from trajad_core.ais.cleaning import tracks
from trajad_core.ais.loading import load
from trajad_core.ais.options import Area, ImportOptions, Segmentation
from trajad_core.ais.senders import flag_state
from trajad_core.errors import TrajadError


@pytest.mark.parametrize("row", [0, 1, 15, 28, 29])
@pytest.mark.parametrize("north_nm", [3, 300])
def test_only_the_wild_fix_goes(row, north_nm):
    reports = moved(sail([12] * 30), [row], north_nm)
    traffic = load(reports)
    assert traffic.summary.dropped == {"wild fix": 1}
    assert traffic.bad_fixes["time"].to_list() == [reports["time"][row]]
    assert sizes(traffic) == [29]


def test_a_short_burst_of_wild_fixes_goes():
    traffic = load(moved(sail([12] * 30), [10, 11, 12], 50))
    assert (traffic.summary.dropped, sizes(traffic)) == ({"wild fix": 3}, [27])


def test_a_fix_that_darts_off_within_reach_goes():
    traffic = load(moved(sail([8] * 30, course=90), [12], 0.7))
    assert (traffic.summary.dropped, sizes(traffic)) == ({"wild fix": 1}, [29])


def test_a_wild_fix_right_after_a_silence_goes():
    later = moved(sail([12] * 20, start_min=200, lat=54.7), [0], 25)
    traffic = load(pl.concat([sail([12] * 20), later]))
    assert (traffic.summary.dropped, sizes(traffic)) == ({"wild fix": 1}, [20, 19])


def test_a_fast_ferry_that_turns_back_loses_nothing():
    out = sail([40] * 10, step_s=120)
    back = sail([40] * 10, step_s=120, start_min=20, lat=out["lat"][-2], course=180)
    assert sizes(load(pl.concat([out, back]))) == [20]


def test_a_lasting_jump_makes_two_trajectories():
    traffic = load(moved(sail([12] * 40), range(25, 40), 5))
    assert (traffic.summary.dropped, sizes(traffic)) == ({}, [25, 15])
    assert traffic.reports["track"].max() == 0


def test_a_jump_away_and_back_is_one_ship():
    traffic = load(moved(sail([12] * 60), range(20, 35), 40))
    assert (traffic.summary.dropped, sizes(traffic)) == ({}, [20, 15, 25])
    assert traffic.reports["track"].max() == 0


@pytest.mark.parametrize("start_min", [0, 0.5])
@pytest.mark.parametrize("compiled", [False, True])
def test_two_ships_on_one_mmsi_make_two_tracks(start_min, compiled, monkeypatch):
    monkeypatch.setattr(tracks, "_COMPILE_FROM_RUNS", 0 if compiled else 10**9)
    traffic = load(pl.concat([sail([12] * 30), sail([9] * 30, lon=19.2, start_min=start_min)]))
    assert (traffic.summary.dropped, sizes(traffic)) == ({}, [30, 30])
    assert traffic.trajectories.lon.tolist() == [18.7] * 30 + [19.2] * 30
    assert traffic.trajectories.table["trajectory_id"].n_unique() == 2
    assert traffic.reports["time"].is_sorted()


def test_a_slow_relay_is_not_a_second_ship():
    ship = sail([12] * 60)
    late = ship[5:25].with_columns(pl.col("time") + timedelta(minutes=20, seconds=30))
    traffic = load(pl.concat([ship, late]))
    assert (traffic.summary.dropped, sizes(traffic)) == ({"late copy of an earlier report": 20}, [60])


def test_positions_rounded_to_a_hundredth_of_a_degree_lose_nothing():
    reports = sail([14] * 200, step_s=20, course=45).with_columns(pl.col("lat", "lon").round(2))
    traffic = load(reports.drop("sog", "cog"))
    assert sizes(traffic) == [200]
    assert traffic.reports["sog"].median() == pytest.approx(14, abs=1)


def test_a_track_across_180_degrees_is_whole():
    traffic = load(sail([12] * 30, lat=10, lon=179.95, course=90).drop("sog", "cog"))
    assert sizes(traffic) == [30]
    assert traffic.reports["lon"].min() < -179.9
    assert traffic.reports["sog"].to_numpy() == pytest.approx(12, abs=0.02)
    assert traffic.reports["cog"].to_numpy() == pytest.approx(90, abs=0.1)


def test_a_course_through_north_stays_near_north():
    weaving = sail([12] * 30).with_columns(pl.col("lon") + 0.0003 * (pl.int_range(30) / 3).sin())
    courses = load(weaving.drop("cog")).reports["cog"]
    assert courses.min() < 1 and courses.max() > 359
    assert not courses.is_between(5, 355).any()


@pytest.mark.parametrize("step_s", [2, 10, 60, 180])
def test_derived_speed_ignores_reporting_rate_and_jitter(step_s):
    reports = sail([6] * (3600 // step_s), step_s=step_s, course=90).drop("sog", "cog")
    jitter_deg = np.random.default_rng(0).normal(0, 5 / 111_000, reports.height)
    traffic = load(reports.with_columns(pl.col("lat") + jitter_deg))
    assert traffic.reports["sog"].to_numpy() == pytest.approx(6, abs=0.15)
    assert traffic.summary.derived == ["sog", "cog"]


def test_values_that_mean_not_available_are_replaced_by_derived_ones():
    reports = sail([12] * 9, course=90).with_columns(
        sog=pl.Series([12, 12, 102.3, 12, 102.2, 12, 12, 12, None], dtype=pl.Float64),
        cog=pl.Series([90, 360.0, *[90] * 7], dtype=pl.Float64),
        heading=pl.Series([511, *[91] * 8]),
    )
    kept = load(reports).reports
    assert kept["sog"].to_numpy() == pytest.approx(12, abs=0.02)
    assert kept["cog"].to_numpy() == pytest.approx(90, abs=0.1)
    assert kept["heading"].to_list() == [None, *[91] * 8]


def test_a_speed_column_of_zeros_does_not_hide_a_voyage():
    assert sizes(load(sail([12] * 30).with_columns(sog=0.0))) == [30]


def test_a_repeat_keeps_the_fuller_report_in_either_order():
    full = sail([12] * 10).with_columns(heading=7)
    bare = full.with_columns(heading=None)
    for frames in ([full, bare], [bare, full]):
        traffic = load(pl.concat(frames, how="vertical_relaxed"))
        assert traffic.summary.dropped == {"repeat of ship and time": 10}
        assert traffic.reports["heading"].to_list() == [7] * 10


@pytest.mark.parametrize(("stop_min", "expected"), [(90, [150]), (125, [185]), (240, [31, 31])])
def test_a_stop_stays_in_its_voyage_and_a_stay_ends_it(stop_min, expected):
    traffic = load(sail([12] * 30 + [0] * stop_min + [12] * 30))
    assert sizes(traffic) == expected
    assert traffic.reports.height == 60 + stop_min


def test_blips_at_a_berth_do_not_join_two_voyages():
    berth = [0.8 if minute % 40 == 20 else 0 for minute in range(600)]
    assert sizes(load(sail([12] * 30 + berth + [12] * 30))) == [31, 31]


def scattered(reports, metres, seed=0):
    north, east = np.random.default_rng(seed).normal(0, metres / 111_120, (2, reports.height))
    return reports.with_columns(pl.col("lat") + north, pl.col("lon") + east / np.cos(np.radians(54.5)))


@pytest.mark.parametrize(("metres", "step_s"), [(30, 10), (30, 180), (50, 30)])
def test_gps_scatter_at_a_mooring_is_no_trajectory(metres, step_s):
    moored = scattered(sail([0] * 2000, step_s=step_s), metres)
    assert sizes(load(moored.drop("sog", "cog"))) == []
    assert sizes(load(moored.with_columns(sog=np.random.default_rng(1).uniform(0, 2, 2000)))) == []


def test_gps_scatter_neither_joins_two_voyages_nor_hides_a_slow_one():
    out_and_on = scattered(sail([8] * 30 + [0] * 300 + [8] * 30), 30).drop("sog", "cog")
    assert sizes(load(out_and_on)) == [pytest.approx(36, abs=6)] * 2
    assert sizes(load(scattered(sail([0.8] * 300), 30))) == [300]


def test_nothing_is_interpolated_over_a_long_gap():
    traffic = load(sail([12] * 200).filter(~pl.int_range(200).is_between(50, 109)))
    assert sizes(traffic) == [50, 90]
    assert np.diff(traffic.trajectories.resampled(60).offsets).tolist() == [50, 90]


def test_satellite_data_stays_whole_with_the_same_defaults():
    hourly = sail([12] * 40, step_s=3600).filter(~pl.int_range(40).is_in([7, 8, *range(20, 30)]))
    assert sizes(load(hourly)) == [18, 10]
    in_bursts = sail([12] * 900).filter(pl.int_range(900) % 100 < 4)
    assert sizes(load(in_bursts)) == [36]
    assert sizes(load(hourly, ImportOptions(segmentation=Segmentation(sparse_gap_min=0)))) == []


def test_the_files_own_trajectory_ids_split_and_ours_name_ship_and_start():
    traffic = load(sail([12] * 30).with_columns(trip_id=pl.int_range(30) // 20))
    assert sizes(traffic) == [20, 10]
    assert traffic.trajectories.table["trajectory_id"].to_list() == [
        "261000001-20250314T100000",
        "261000001-20250314T102000",
    ]


def test_a_voyage_across_midnight_in_two_files_is_one_trajectory(tmp_path):
    reports = sail([12] * 60, start_min=13 * 60 + 30)
    for (day,), rows in reports.group_by(pl.col("time").dt.day()):
        rows.write_csv(tmp_path / f"{day}.csv")
    traffic = load([tmp_path])
    assert (traffic.summary.files, sizes(traffic)) == (["14.csv", "15.csv"], [60])


def test_stations_that_are_not_ships_go_and_odd_ids_stay():
    ids = ["111261001", "992611001", "970123456", "2610001", "boat-7", "007", "111"]
    traffic = load(pl.concat(sail([12] * 6, mmsi=mmsi) for mmsi in ids))
    assert traffic.summary.dropped == {"not a ship": 18}
    assert traffic.trajectories.table["mmsi"].to_list() == ["007", "111", "2610001", "boat-7"]
    assert [flag_state(mmsi) for mmsi in ("261000001", "219063000", "2610001", "boat-7")] == [
        "Poland",
        "Denmark",
        None,
        None,
    ]


def test_every_row_is_counted_with_examples(tmp_path):
    (path := tmp_path / "day.csv").write_text(
        "mmsi,time,lat,lon\n"
        "1,2025-03-14 10:00,54.5,18.7\n"
        "1,2025-03-14 10:00,54.5,18.7\n"
        "\n"
        "1,2025-03-14 10:01,91,181\n"
        "1,2025-03-14 10:02,0,0\n"
        "1,yesterday,54.5,18.7\n"
        ",2025-03-14 10:03,54.5,18.7\n"
        "1,2025-03-14 10:04,54,5,18,7\n"
        "1,2025-03-14 10:05,54."
    )
    summary = load([path]).summary
    assert (summary.rows_read, summary.rows_kept) == (8, 1)
    assert summary.dropped == {
        "repeat of ship and time": 1,
        "no valid position": 2,
        "no valid time": 1,
        "no ship id": 1,
        "malformed row": 1,
        "cut off at the end of the file": 1,
    }
    assert summary.examples["no valid time"] == [
        {"file": "day.csv", "row": "7", "mmsi": "1", "time": "yesterday", "lat": "54.5", "lon": "18.7"}
    ]
    assert "may be cut off" in summary.notes[0]


def test_nothing_left_says_which_rule_removed_what():
    reports = pl.concat([sail([12] * 3), sail([12] * 2, lat=95.0)])
    with pytest.raises(TrajadError, match=r"None of the 5 rows.*outside the area: 3; no valid position: 2"):
        load(reports, ImportOptions(area=parse_area("new york")))


def test_area_and_period_filters():
    reports = sail([12] * 60, start_min=13 * 60 + 30)  # 23:30 to 00:29, 54.5°N to 54.7°N
    assert sizes(load(reports, ImportOptions(area=parse_area("18,54,19,54.6")))) == [30]
    assert sizes(load(reports, ImportOptions(end="2025-03-14"))) == [30]
    assert sizes(load(reports, ImportOptions(start="2025-03-15T01:10+01:00"))) == [20]
    across = sail([12] * 30, lat=10, lon=179.95, course=90)
    assert sizes(load(across, ImportOptions(area=Area(179, 9, -179, 11)))) == [30]


def test_type_is_resolved_per_ship_before_filtering():
    told_once = pl.when(pl.int_range(10) == 9).then(pl.lit(84))
    reports = pl.concat(
        [
            sail([12] * 10, mmsi=1).with_columns(ship_type=told_once),
            sail([12] * 10, mmsi=2).with_columns(ship_type=told_once - 10),
            sail([12] * 10, mmsi=3).with_columns(ship_type=None),
        ],
        how="vertical_relaxed",
    )
    # The only report with a type is itself outside the period.
    traffic = load(reports, ImportOptions(ship_types=("Tanker",), end="2025-03-14T10:08"))
    assert plain(traffic, "mmsi", "ship_type") == [{"mmsi": "1", "ship_type": "Tanker"}] * 9
    assert traffic.summary.dropped == {"outside the period": 3, "other ship type": 18}


def test_without_times_positions_are_taken_in_file_order():
    reports = pl.concat([sail([12] * 5, mmsi=2).reverse(), sail([12] * 4, mmsi=1)]).select(
        "mmsi", "lat", "lon"
    )
    traffic = load(reports)
    assert not traffic.timed and sizes(traffic) == [4, 5]
    assert traffic.trajectories.lat[4:].tolist() == reports["lat"][:5].to_list()
    assert traffic.as_table().select("time", "sog").null_count().row(0) == (9, 9)
    assert "no times" in traffic.summary.notes[0]


def test_parts_of_any_size_give_the_same_result(monkeypatch):
    reports = pl.concat(moved(sail([12] * 30, mmsi=ship), [ship], 9) for ship in range(1, 12)).sort("time")
    whole = load(reports)
    monkeypatch.setattr(cleaning, "PART_ROWS", 50)
    in_parts = load(reports)
    assert (plain(in_parts), in_parts.summary) == (plain(whole), whole.summary)


def test_options_survive_storing():
    options = ImportOptions({"lat": "lat"}, {"sog": "kn"}, area=parse_area("gdansk"), start=START.isoformat())
    assert ImportOptions.from_dict(options.to_dict()) == options
    assert options.period[0] == datetime(2025, 3, 14, 10, tzinfo=UTC)


def test_a_visit_weeks_ago_says_nothing_of_how_often_a_ship_is_heard():
    today = sail([12] * 80, start_min=30 * 1440).filter(~pl.int_range(80).is_between(3, 59))
    assert sizes(load(pl.concat([sail([12] * 8, step_s=7200), today])))[1:] == sizes(load(today)) == [20]
