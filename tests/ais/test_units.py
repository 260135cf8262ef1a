"""Reported speeds and courses are held against the ships' own positions."""

import math

import polars as pl
import pytest
from simulated import sail

from tests.commanding import trajad_command
from trajad_core.ais.loading import load, read_rows
from trajad_core.ais.options import ImportOptions
from trajad_core.errors import TrajadError
from trajad_core.samples import SAMPLES


def medians(reports, column):
    return reports.group_by("mmsi").agg(pl.col(column).median()).sort("mmsi")[column].to_list()


@pytest.mark.parametrize(("speed_kn", "step_s"), [(0.9, 300), (4.7, 10), (14, 2 * 3600)])
@pytest.mark.parametrize("in_a_knot", [1, 10, 1.852, 1852 / 3600, 1.1508, 514.4])
def test_speed_in_any_unit_however_slow_or_seldom_heard(speed_kn, step_s, in_a_knot):
    reports = sail([speed_kn] * (200 if step_s == 10 else 60), step_s=step_s, course=0.01, lat=10)
    traffic = load(reports.with_columns(pl.col("sog") * in_a_knot))
    assert medians(traffic.reports, "sog") == [pytest.approx(speed_kn, abs=0.02)]
    assert traffic.summary.derived == ["sog"] * (in_a_knot > 100)
    assert len(traffic.summary.notes) == (in_a_knot != 1) + traffic.summary.sparse


@pytest.mark.parametrize("written", [42.5, 425, math.radians(42.5), 4250, 0])
def test_course_in_any_unit(written):
    traffic = load(sail([12] * 30, course=42.5).with_columns(cog=written))
    assert medians(traffic.reports, "cog") == [pytest.approx(42.5, abs=0.1)]


def test_a_unit_of_position_given_by_option_does_not_stop_the_check():
    raw = sail([4.7] * 30, course=30).with_columns(pl.col("lat", "lon") * 600_000, pl.col("sog", "cog") * 10)
    reports = load(raw, ImportOptions(units={"lat": "min/10000", "lon": "min/10000"})).reports
    assert reports.select("sog", "cog").row(9) == (pytest.approx(4.7), 30)


def test_a_name_can_be_wrong_about_its_unit_but_the_analyst_decides():
    reports = sail([12] * 30).rename({"sog": "Speed (km/h)"})
    assert medians(load(reports).reports, "sog") == [12]
    assert medians(load(reports, ImportOptions(units={"sog": "kn/10"})).reports, "sog") == [
        pytest.approx(1.2)
    ]


@pytest.mark.parametrize("in_parts", [(), ("--part-rows", 50)])
def test_files_of_one_layout_are_judged_together(in_parts, tmp_path):
    (folder := tmp_path / "ships").mkdir()
    swinging = sail([0] * 40, mmsi=261000001).with_columns(sog=3)
    swinging.write_csv(folder / "a.csv")
    sail([11] * 40, mmsi=261000002).with_columns(sog=110).write_csv(folder / "b.csv")
    trajad_command("import", folder, "--output", tmp_path / "out.parquet", *in_parts)
    assert medians(pl.read_parquet(tmp_path / "out.parquet"), "sog") == [pytest.approx(0.3), 11]


def test_a_snapshot_in_each_file(tmp_path):
    for at, row in enumerate(sail([4.5] * 12, step_s=300).with_columns(sog=45).iter_slices(1)):
        row.write_csv(tmp_path / f"{at}.csv")
    assert medians(load(tmp_path).reports, "sog") == [4.5]


def test_one_faulty_log_among_sound_ones_changes_nothing(tmp_path):
    for ship, reported in enumerate([40, 12, 12, 12]):
        sail([12] * 60, mmsi=261000001 + ship).with_columns(sog=reported).write_csv(tmp_path / f"{ship}.csv")
    assert medians(load(tmp_path).reports, "sog") == [40, 12, 12, 12]


def test_real_harbour_traffic_heard_once_an_hour_keeps_its_speeds():
    reports = load(SAMPLES["new_york"].path).reports.select("mmsi", "time", "lat", "lon", "sog", "cog")
    hourly = reports.filter(pl.struct("mmsi", pl.col("time").dt.truncate("1h")).is_first_distinct())
    assert read_rows(hourly).summary.notes == []


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_too_few_reports_to_judge_are_taken_as_they_are(rows):
    assert load(sail([12] * rows).with_columns(sog=30)).reports["sog"].to_list() == [30] * rows
    with pytest.raises(TrajadError, match="no valid position"):
        load(sail([12] * rows).with_columns(lat=None))


@pytest.mark.parametrize(("speed_kn", "written", "meant"), [(2, 90, 90), (12, 90, 90), (12, 3590, 359)])
def test_a_heading_across_the_course_is_not_taken_for_tenths(speed_kn, written, meant):
    assert medians(load(sail([speed_kn] * 60).with_columns(heading=written)).reports, "heading") == [meant]
