import json
import os

import polars as pl
import pytest
from commanding import trajad_command
from judging import give
from strait import at, ordinary, passage, stopping

from trajad_core import engine
from trajad_core.ais.loading import load
from trajad_core.cases.review.verdicts import ANOMALY, Subject
from trajad_core.engine import find_events
from trajad_core.errors import TrajadError
from trajad_core.services import growing, models
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.reviewing import standing_cases
from trajad_core.store.period import Period

STOPPED = 219_009_001


@pytest.fixture
def inbox(tmp_path):
    (folder := tmp_path / "inbox").mkdir()
    return folder


@pytest.fixture
def watch(inbox, tmp_path):
    """Works the folder off, and gives the summary and all alerts so far."""

    def run(*options):
        alerts = tmp_path / "alerts.jsonl"
        summary = trajad_command("watch", inbox, "--name", "strait", "--once", "--alerts", alerts, *options)
        return summary, [json.loads(line) for line in alerts.read_text().splitlines()]

    return run


def test_files_that_overlap_or_come_late_add_each_report_and_each_case_once(inbox, watch):
    days = [ordinary(0), pl.concat([ordinary(1), stopping(2000)]), ordinary(2)]
    days[2].write_csv(inbox / "c.csv")
    days[1].write_parquet(inbox / "b.parquet")
    summary, alerts = watch()
    assert summary["reports"] == len(days[1]) + len(days[2])
    assert (alerts[0]["mmsi"], summary["new_cases"]) == (STOPPED, len(alerts))
    assert {"rank", "case_id", "other_mmsi", "start", "end", "lat", "lon", "kinds", "sentence"} < set(
        alerts[0]
    )

    pl.concat(days[:2]).write_csv(inbox / "a.csv")
    summary, alerts = watch()
    assert (summary["reports"], summary["new_reports"]) == (sum(map(len, days)), len(days[0]))
    assert [alert["mmsi"] for alert in alerts].count(STOPPED) == 1

    summary, again = watch()
    assert (summary["rows_read"], summary["new_cases"], again) == (0, 0, alerts)
    assert workspace().models()[0].name in summary["notices"][0]


def test_a_case_that_runs_past_midnight_keeps_its_id_and_grows(inbox, watch):
    reports = pl.concat([ordinary(0, days=3), stopping(2700, stopped_min=400)])
    reports.filter(pl.col("time") < at(2880)).write_csv(inbox / "1.csv")
    (first,) = [alert for alert in watch()[1] if alert["mmsi"] == STOPPED]
    reports.filter(pl.col("time") >= at(2880)).write_csv(inbox / "2.csv")
    assert [alert for alert in watch()[1] if alert["mmsi"] == STOPPED] == [first]

    (case,) = standing_cases(workspace().datasets()[0].id).filter(mmsi=str(STOPPED)).to_dicts()
    assert case["case_id"] == first["case_id"]
    assert abs((case["end"] - at(3160)).total_seconds()) <= 600


def test_a_half_written_file_gives_no_wrong_report_and_is_finished_later(inbox, watch):
    reports = passage([12.0] * 20, 219_000_001, 0).select("mmsi", "time", "lat", lon=pl.col("lon") + 0.12345)
    text = reports.write_csv()
    (inbox / "day.csv").write_text(text[:-4])  # "4.12" of "4.12345"
    reports.with_columns(mmsi=219_000_002).write_parquet(other := inbox / "other.parquet")
    whole = other.read_bytes()
    other.write_bytes(whole[:-20])
    summary, _ = watch()
    assert summary["reports"] == 19
    assert [
        any(name in notice for notice in summary["notices"]) for name in ("day.csv", "other.parquet")
    ] == [True] * 2

    (inbox / "day.csv").write_text(text)
    other.write_bytes(whole)
    assert watch()[0]["reports"] == 40
    assert set(open_data(workspace().datasets()[0].id).traffic.reports["lon"].round(5)) == {4.12345}


def test_a_finished_file_needs_no_line_end(inbox, watch):
    (path := inbox / "day.csv").write_text(passage([12.0] * 20, 219_000_001, 0).write_csv().rstrip())
    os.utime(path, (0, 0))
    assert watch()[0]["reports"] == 20


def test_a_file_that_needs_an_option_says_which_and_is_read_once_it_is_given(inbox, watch):
    passage([12.0] * 20, 219_000_001, 0).write_csv(inbox / "day.csv", datetime_format="03/04/2025 %H:%M:%S")
    with pytest.raises(TrajadError, match="--date-order"):
        watch()
    assert watch("--date-order", "day-first")[0]["reports"] == 20


def test_what_a_data_set_held_before_it_was_watched_is_no_news(inbox, watch):
    workspace().add_dataset(load(pl.concat([ordinary(0), stopping(1200)])), "strait")
    pl.concat([ordinary(1), stopping(2000, mmsi=STOPPED + 1)]).write_csv(inbox / "new.csv")
    ships = {alert["mmsi"] for alert in watch()[1]}
    assert (STOPPED in ships, STOPPED + 1 in ships) == (False, True)


def test_a_kill_between_storing_and_searching_loses_no_alert(inbox, watch, monkeypatch):
    pl.concat([ordinary(0), stopping(600)]).write_csv(inbox / "day.csv")
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(engine, "search", lambda *_, **__: 1 / 0)
        watch()
    summary, alerts = watch()
    assert (summary["rows_read"], alerts[0]["mmsi"]) == (0, STOPPED)


def test_the_model_is_refreshed_when_due_with_the_tuned_share_and_without_confirmed_anomalies():
    dataset_id = workspace().create_dataset("strait")
    growing.add(dataset_id, load(pl.concat([ordinary(0, days=9, each_day=12), stopping(600)])))
    first_id = models.model_id_of(dataset_id)
    first = workspace().open_model(first_id)
    assert first.training_count == 8 * 12 + 1  # not the newest day
    workspace().set_threshold(first_id, "habits", first.calibrations["habits"].share_threshold(0.1))
    models.choose(dataset_id, first_id)
    trajectories = open_data(dataset_id).trajectories
    give(workspace(), Subject.of(trajectories, trajectories.table["mmsi"].index_of(str(STOPPED))), ANOMALY)

    growing.add(dataset_id, load(ordinary(9, days=7, each_day=12)))
    assert models.model_id_of(dataset_id) == first_id
    growing.add(dataset_id, load(ordinary(16, each_day=12)))
    second_id = models.model_id_of(dataset_id)
    second = workspace().open_model(second_id)
    assert second.training_count == 16 * 12
    assert second.calibrations["habits"].at(second.threshold()).real_flagged == pytest.approx(19, abs=1)
    assert models.refresh_note(second_id).endswith("from the traffic up to 29 Mar 2025.")


def test_a_model_that_has_learnt_from_a_file_with_wrong_dates_goes_with_it(inbox, watch):
    ordinary(0, days=3).write_csv(inbox / "right.csv")
    ordinary(400, days=9, each_day=6).write_csv(inbox / "wrong.csv")
    watch()
    trajad_command("data", "strait", "--take-out", "wrong.csv")
    ordinary(3).write_csv(inbox / "next.csv")
    assert "up to 16 Mar 2025" in watch()[0]["notices"][0]


def test_one_day_knows_the_anchorage_that_other_days_showed():
    def waiting(day):
        return passage([8.0] * 30 + [0.0] * 400 + [8.0] * 30, 219_005_000 + day, day * 1440 + 100, lon=4.5)

    dataset_id = workspace().create_dataset("strait")
    growing.add(dataset_id, load(pl.concat(map(waiting, range(7)))))
    last_day = Period.of_days(at(6 * 1440).date(), at(6 * 1440).date())
    assert len(find_events(load(waiting(6))).stays) == 0
    assert len(growing.events_of(open_data(dataset_id, last_day)).stays) == 1
