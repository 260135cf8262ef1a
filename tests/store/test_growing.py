"""A data set that grows holds what one load of all its files would."""

import random
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from crossings import START, assert_same, daily, new_store, sailing
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from trajad_core.ais.loading import load, read_rows
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.errors import TrajadError
from trajad_core.samples import SAMPLES
from trajad_core.services import opened
from trajad_core.store import change, pieces
from trajad_core.store.period import ALL_TIME, Period
from trajad_core.store.store import Store
from trajad_core.workspace.store import Workspace


@pytest.fixture
def store(tmp_path):
    return new_store(tmp_path / "data")


@pytest.fixture
def as_if_large(monkeypatch):
    """Little context, few ships at a time."""
    monkeypatch.setattr(change, "CHEAP_CONTEXT_ROWS", 0)
    monkeypatch.setattr(change, "ROWS_AT_ONCE", 500)
    monkeypatch.setattr(pieces, "PIECE_ROWS", 100)


def test_new_york_a_day_at_a_time_in_any_order_is_one_load():
    week = pl.read_parquet(SAMPLES["new_york"].path)
    days = daily(week)
    workspace = Workspace()
    data_id = workspace.add_dataset(load(days[4]), "New York")
    added = [workspace.append(data_id, load(days[number])) for number in (1, 6, 0, 4, 3, 5, 2)]
    whole = load(week)
    assert_same(workspace.open_dataset(data_id), whole)
    assert (added[3].new_reports, added[3].days, added[3].revision) == (0, (), added[2].revision)
    assert added[-1].reports == len(whole.reports)
    assert (added[-1].start, added[-1].end) == (days[2]["time"].min(), days[2]["time"].max())
    entry = workspace.dataset(data_id)
    assert entry.counts == {
        "reports": len(whole.reports),
        "ships": 140,
        "trajectories": len(whole.trajectories),
    }
    assert entry.days == dict(whole.reports.group_by(pl.col("time").dt.date()).len().iter_rows())
    assert (entry.first, entry.last) == (whole.reports["time"].min(), whole.reports["time"].max())


@pytest.mark.parametrize("order", ["forwards", "backwards", "shuffled"])
def test_a_voyage_of_many_days_keeps_one_id(store, as_if_large, order):
    rows = pl.concat([sailing(261000001, hours=7 * 24), sailing(261000002, hours=60, after_h=30, lat=40)])
    days = daily(rows)
    if order == "backwards":
        days.reverse()
    elif order == "shuffled":
        random.Random(3).shuffle(days)
    for day in days:
        store.append(read_rows(day))
    assert store.open().trajectories.table["trajectory_id"].to_list() == [
        "261000001-20250301T000000",
        "261000002-20250302T060000",
    ]
    assert_same(store.open(), load(rows))


@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 70), st.integers(1, 40)), min_size=2, max_size=4))
def test_files_that_overlap_anyhow_hold_what_one_load_does(tmp_path_factory, spans):
    rows = pl.concat([sailing(261000001, hours=72), sailing(261000002, hours=20, after_h=15, lat=40)])
    wild = pl.col("time").dt.hour().is_in([0, 7]) & (pl.col("time").dt.minute() == 0)
    rows = rows.with_columns(lat=pl.col("lat") + 3 * wild)
    hours = (pl.col("time") - START).dt.total_hours()
    files = [rows.filter(hours.is_between(first, first + length)) for first, length in spans]
    store = new_store(tmp_path_factory.mktemp("data"))
    for file in files:
        store.append(load(file))
    grown = store.open()
    assert_same(grown, load(files), counts=False)
    assert grown.summary.rows_read == grown.summary.rows_kept + sum(grown.summary.dropped.values())


def test_rows_that_cleaning_left_alone_are_stored_once_and_still_grow_as_one_load():
    plain = sailing(261000001, hours=72).with_columns(sog=5.2, cog=90.0)
    patchy = sailing(261000002, hours=72, lat=40).with_columns(
        cog=90.0, sog=pl.when(pl.int_range(432) != 287).then(5.2)
    )
    days, workspace = daily(pl.concat([plain, patchy], how="diagonal")), Workspace()
    store = workspace.store(workspace.add_dataset(load(days[:2]), "Two days"))
    assert sum(piece.rows for piece in store.manifest.pieces("rows")) == 144
    assert_frame_equal(store.rows(ALL_TIME).kept, read_rows(days[:2]).kept, check_row_order=False)
    assert store.append(load(days[0])).revision == 1
    store.append(load(days[2]))
    assert_same(store.open(), load(days))


def test_a_name_reaches_reports_long_before_and_after_it(store, as_if_large):
    visits = [sailing(261000001, hours=2, after_h=24 * day) for day in (0, 30, 60)]
    visits[1] = visits[1].with_columns(name=pl.lit("ALBA"))
    for visit in visits:
        store.append(read_rows(visit))
    assert store.open().reports["name"].to_list() == ["ALBA"] * sum(map(len, visits))


@pytest.mark.parametrize("listed_at", [0, 2])
def test_a_list_of_ships_names_them_on_every_day(store, tmp_path, listed_at):
    files = [tmp_path / "march.parquet", tmp_path / "may.parquet"]
    sailing(261000001, hours=2).write_parquet(files[0])
    sailing(261000002, hours=2, after_h=24 * 70).write_parquet(files[1])
    files.insert(listed_at, listed := tmp_path / "ships.csv")
    listed.write_text(
        "mmsi,name,ship_type\n261000001,ALBA,Tanker\n261000002,MEWA,Cargo\n261000003,NOVA,Tug\n"
    )
    rows = read_rows(files)
    for file in files:
        store.append(replace(rows, kept=pl.DataFrame()) if file == listed else read_rows(file))
    assert_same(store.open(), load(files), counts=False)


def test_two_ships_on_one_mmsi_keep_their_tracks_across_files(store, as_if_large):
    first = sailing(261000001, hours=5 * 24, after_h=0.1)
    second = sailing(261000001, hours=5 * 24, after_h=0.2, lat=40, every_min=7)
    rows = pl.concat([first, second]).sort("time")
    for day in daily(rows):
        store.append(read_rows(day))
    reports = store.open().reports
    ships = reports.group_by(pl.col("lat") > 35).agg(pl.col("track", "trajectory_id").n_unique())
    assert ships.select("track", "trajectory_id").rows() == [(1, 1), (1, 1)]


def test_a_ship_passes_the_filter_of_types_once_it_gives_its_type():
    workspace, rows = Workspace(), sailing(261000001, hours=4)
    data_id = workspace.create_dataset("Tankers", options=ImportOptions(ship_types=("Tanker",)).to_dict())
    assert workspace.append(data_id, read_rows(rows[:12])).reports == 0
    assert workspace.open_dataset(data_id).summary.dropped == {"other ship type": 12}
    assert workspace.append(data_id, read_rows(rows[12:].with_columns(ship_type=80))).new_reports == 24
    assert workspace.open_dataset(data_id).summary.dropped == {}


def test_later_files_are_split_as_the_first_was():
    options = ImportOptions(segmentation=Segmentation(max_gap_min=120))
    morning, noon = sailing(261000001, hours=3, every_min=1), sailing(261000001, hours=6, every_min=1)[270:]
    workspace = Workspace()
    data_id = workspace.add_dataset(load(morning, options), "One ship")
    workspace.append(data_id, load(noon))
    assert len(load([morning, noon]).trajectories) == 2
    assert len(workspace.open_dataset(data_id).trajectories) == 1


def test_a_period_is_opened_from_its_own_days_alone(store):
    whole = load(sailing(261000001, hours=96))
    store.append(whole)
    for file in set(store.files()) - set(store.files(Period.of_days(date(2025, 3, 2), date(2025, 3, 2)))):
        file.unlink()
    period = Period(START + timedelta(hours=30), START + timedelta(hours=33))
    part = store.open(period)
    assert_frame_equal(part.reports, whole.reports[180:198])
    assert (part.summary.rows_kept, part.summary.first) == (18, "2025-03-02T06:00:00Z")
    assert len(store.open(Period(period.start, period.start + timedelta(minutes=5))).trajectories) == 0
    assert store.open(Period.of_days(date(2020, 1, 1), date(2020, 1, 1))).reports.is_empty()


def test_thinning_keeps_each_ship_evenly(store):
    store.append(load([sailing(261000001 + ship, hours=10, every_min=1, lat=30 + ship) for ship in range(2)]))
    traffic = store.open(most_reports=300)
    reports = traffic.reports
    assert (traffic.summary.rows_kept, traffic.summary.dropped) == (240, {"thinned out": 960})
    assert reports["time"].to_list() == [START + timedelta(minutes=5 * step) for step in range(120)] * 2
    rows = store.rows(Period(START, START + timedelta(hours=1)), every_s=1800).kept
    assert rows["time"].to_list() == [START, START + timedelta(minutes=30)] * 2


def test_received_rows_are_kept_at_once_and_cleaned_when_settled(store):
    rows = sailing(261000001, hours=30).with_columns(name=pl.lit("ALBA"))
    store.append(read_rows(rows[:100]))
    files = store.files()
    for batch in rows[90:].iter_slices(30):
        store.receive(read_rows(batch))
    assert (store.files(), store.manifest.revision) == (files, 1)
    latest = store.latest_positions(timedelta(minutes=30))
    assert latest.select("name", "time").rows() == [("ALBA", rows["time"][-1])]
    assert store.rows(Period(START, START + timedelta(days=2))).kept["time"].n_unique() == 180

    added = Store(store.folder).settle()
    assert (added.new_reports, added.reports, added.revision) == (80, 180, 2)
    assert_same(store.open(), load([rows[:100], rows[90:]]))
    assert (store.settle().revision, store.last_received_s(), store.settle_due()) == (2, None, False)


def test_a_backlog_is_due_at_once_and_is_cleaned_only_once(store, monkeypatch):
    monkeypatch.setattr("trajad_core.store.store.ROWS_AT_ONCE", 40)
    rows = sailing(261000001, hours=30)
    store.receive(read_rows(rows[:30]))
    assert not store.settle_due()
    for batch in rows[20:].iter_slices(30):
        store.receive(read_rows(batch))
    assert store.settle_due()
    with patch.object(change.loading, "clean_rows", wraps=change.loading.clean_rows) as cleaning:
        assert store.settle().new_reports == 180
    assert cleaning.call_count == 1
    assert_same(store.open(), load([rows[:30], rows[20:]]))


def test_only_the_days_asked_for_are_kept(store):
    days = daily(sailing(261000001, hours=5 * 24))
    store.append(load([*days[:4], sailing(261000002, hours=2, lat=40)]))
    store.keep_days(3)
    assert list(store.manifest.reports_per_day) == [date(2025, 3, day) for day in (2, 3, 4)]
    assert store.append(load(days[0])).new_reports == 0
    assert store.append(load(days[4])).new_reports == 144
    traffic = store.open()
    assert traffic.reports["time"].min() == datetime(2025, 3, 3, tzinfo=UTC)
    assert traffic.reports["trajectory_id"].unique().to_list() == ["261000001-20250301T000000"]
    assert (traffic.summary.rows_kept, traffic.summary.ships, traffic.summary.trajectories) == (432, 1, 1)
    assert not list(store.folder.rglob("*2025-03-0[12]*"))


def test_data_without_times_is_stored_but_does_not_grow():
    workspace, rows = Workspace(), sailing(261000001, hours=100)
    lines = load(rows.drop("time"))
    data_id, timed_id = workspace.add_dataset(lines, "Lines"), workspace.add_dataset(load(rows), "Timed")
    assert_same(workspace.open_dataset(data_id), lines)
    assert (workspace.dataset(data_id).first, workspace.dataset(data_id).days) == (None, {})
    for to, traffic in ((data_id, load(rows)), (timed_id, lines)):
        with pytest.raises(TrajadError, match="no times"):
            workspace.append(to, traffic)


def test_open_data_follows_the_data_set_and_opens_the_latest_days_of_a_large_one(monkeypatch):
    monkeypatch.setattr(opened, "REPORTS_OPENED", 300)
    workspace, days = opened.workspace(), daily(sailing(261000001, hours=72))
    data_id = workspace.create_dataset("Growing")
    assert len(opened.open_data(data_id).trajectories) == 0
    workspace.append(data_id, load(days[:2]))
    data = opened.open_data(data_id)
    assert (len(data.traffic.reports), data.period, opened.open_data(data_id)) == (288, None, data)
    workspace.append(data_id, load(days[2]))
    assert opened.open_data(data_id).period == Period.of_days(date(2025, 3, 2), date(2025, 3, 3))
    assert opened.open_data(workspace.add_dataset(load(days), "Imported at once")).period is None
    chosen = opened.open_data(data_id, Period.of_days(date(2025, 3, 1), date(2025, 3, 1)))
    assert np.ptp(chosen.trajectories.time_s) == 86_400 - 600
