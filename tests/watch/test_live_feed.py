import json
import signal
import subprocess
import sys
import threading
import time

import polars as pl
import pytest
from strait import SOUTH, UP_LON, Running, Sender, at, nmea, ordinary, passage, soon, stopping

from trajad_core.ais.loading import load, read_rows
from trajad_core.services import growing
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import workspace
from trajad_core.services.reviewing import standing_cases
from trajad_core.services.watch import feed, searcher
from trajad_core.services.watch.health import health_of
from trajad_core.services.watch.status import STILL_LEARNING, Status
from trajad_core.services.watch.watching import Watch
from trajad_core.services.zones import use_zones
from trajad_core.waters.zone_files import read_zones

DAY_3 = 3 * 1440
CABLE = {
    "type": "Feature",
    "properties": {"name": "Link 1"},
    "geometry": {"type": "LineString", "coordinates": [[3.8, SOUTH + 0.31], [4.2, SOUTH + 0.31]]},
}


@pytest.fixture(autouse=True)
def quick_batches(monkeypatch):
    monkeypatch.setattr(feed, "BATCH_S", 0.1)
    monkeypatch.setattr(searcher, "SEARCH_PAUSE_S", 0.05)
    monkeypatch.setattr(searcher, "DAYS_PAUSE_S", 0.5)


def final_cases(dataset_id):
    return (
        standing_cases(dataset_id)
        .filter(pl.col("end") >= at(DAY_3))
        .select("mmsi", "other_mmsi", "start", "end", "kinds", "sentence")
        .sort("start", "mmsi")
    )


def test_incidents_are_alerted_within_15_minutes_and_the_day_ends_as_it_would_from_a_file(tmp_path):
    history = load(ordinary(0, days=3))
    use_zones(read_zones(json.dumps(CABLE)))
    mile_east = 1 / 60 / 0.5577
    incidents = {  # by the minute at which each begins
        DAY_3 + 213: [stopping(DAY_3 + 153)],
        DAY_3 + 503: [passage([12.0] * 90 + [6.0] * 40 + [12.0] * 40, 219_009_002, DAY_3 + 413)],
        DAY_3 + 793: [
            passage([12.0] * 31 + [0.5] * 30, 219_009_003, DAY_3 + 763),
            passage(
                [12.0] * 31 + [0.5] * 30, 219_009_004, DAY_3 + 763, UP_LON - 6 * mile_east, SOUTH + 0.1, 90.0
            ),
        ],
    }
    day = pl.concat([ordinary(3), *(ship for ships in incidents.values() for ship in ships)])
    as_file = workspace().add_dataset(history, "from a file")
    (recording := tmp_path / "day.nmea").write_bytes(nmea(day))
    growing.add(as_file, load(recording))

    def alerted():
        return [json.loads(line) for line in alerts.read_text().splitlines()]

    workspace().add_dataset(history, "strait")
    sender, sent_until = Sender(), 0
    with Running(Watch("test", alerts := tmp_path / "alerts.jsonl", receiver=sender)) as running:
        for minute, ships in incidents.items():
            sender.send(nmea(day.filter(pl.col("time").is_between(at(sent_until), at(minute + 15), "right"))))
            sent_until, mmsis = minute + 15, {ship["mmsi"][0] for ship in ships}
            soon(lambda mmsis=mmsis: any(alert["mmsi"] in mmsis for alert in alerted()))
        sender.send(nmea(day.filter(pl.col("time") > at(sent_until))))
        sender.send(None)
        running.thread.join()

    ids = [alert["case_id"] for alert in alerted() if alert["change"] == "new"]
    assert len(ids) == len(set(ids))
    assert "Link 1" in next(alert["sentence"] for alert in alerted() if alert["mmsi"] == 219_009_002)
    assert sum(alert["mmsi"] < 219_009_000 for alert in alerted()) <= 2  # of 48 ordinary passages
    assert final_cases(running.dataset_id).rows() == final_cases(as_file).rows()


def test_a_stop_in_a_lane_does_not_wait_for_a_slow_search_of_all_ships(tmp_path, monkeypatch):
    workspace().add_dataset(load(ordinary(0, days=3)), "strait")
    search, has_searched = searcher.Searcher._search_last_hours, threading.Event()

    def only_once(self, clock):
        if not has_searched.is_set():
            search(self, clock)
            if self._learnt:
                has_searched.set()

    monkeypatch.setattr(searcher.Searcher, "_search_last_hours", only_once)
    monkeypatch.setattr(searcher, "URGENT_AFTER_S", 0)
    knots = [12.0] * 54 + [10.0, 8.0, 7.0, 5.0, 4.0, 2.0] + [0.0] * 90  # too gently for a sudden stop
    day, sender = pl.concat([ordinary(3), passage(knots, 219_009_001, DAY_3 + 153)]), Sender()
    with Running(Watch("test", alerts := tmp_path / "alerts.jsonl", receiver=sender)) as running:
        sender.send(nmea(day.filter(pl.col("time") <= at(DAY_3 + 200))))
        soon(has_searched.is_set)
        sender.send(nmea(day.filter(pl.col("time").is_between(at(DAY_3 + 200), at(DAY_3 + 228), "right"))))
        alert = json.loads(soon(alerts.read_text))
        sender.send(None)
        running.thread.join()
    assert (alert["mmsi"], alert["kinds"].split(",")[0]) == (219_009_001, "stopped")


def test_a_day_is_not_judged_while_its_last_hours_wait_to_be_added():
    """As when a feed catches up after an outage. Judged without them, the day would lose their cases."""
    reports = pl.concat([ordinary(0, days=3, each_day=24), stopping(1440 + 1270, stopped_min=60)])
    dataset_id = workspace().add_dataset(load(ordinary(0, each_day=24)), "strait")
    growing.begin_growing(dataset_id)
    status, clock = Status(dataset_id, print), at(2 * 1440 + 370)
    workspace().append(dataset_id, load(reports.filter(pl.col("time") < at(1440 + 600))))
    status.receive(read_rows(reports.filter(pl.col("time").is_between(at(1440 + 600), clock))))
    (searches := searcher.Searcher(status)).note(at(1440 + 600), clock)
    for step in (searches._know_the_waters, searches._search_last_hours, searches._search_days):
        step(clock)
    alerts = [(alert["change"], alert["mmsi"]) for _, alert in ledger_of(dataset_id).alerts_after(0)]
    assert alerts == [("new", 219_009_001)]


def test_a_silent_feed_is_one_notice_and_no_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "SILENT_AFTER_S", 0.3)
    day, sender = ordinary(0, each_day=40), Sender()
    with Running(Watch("test", alerts := tmp_path / "alerts.jsonl", receiver=sender)) as running:
        sender.send(nmea(day.filter(pl.col("time") < at(600))) + b"\xff\xfe junk\n")
        soon(lambda: (health := health_of(running.dataset_id)) and health.messages and health.silent_s > 1.5)
        assert health_of(running.dataset_id).unreadable == 1
        assert running.notices[0] == STILL_LEARNING
        assert sum("silent" in notice for notice in running.notices[-2:]) == 1
        sender.send(nmea(day.filter(pl.col("time") > at(660))))
        sender.send(None)
        running.thread.join()
    assert (alerts.read_text(), health_of(running.dataset_id)) == ("", None)
    assert any("is back" in notice for notice in running.notices)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_what_came_on_standard_input_outlasts_a_kill_and_gets_its_time_of_arrival(ending):
    untimed = [
        line.rpartition(b"\\")[2] for line in nmea(ordinary(0).unique("mmsi")).splitlines(keepends=True)
    ]
    command = [sys.executable, "-m", "trajad_core.cli", "watch", "-", "--name", "roof", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watch:
        watch.stdin.write(b"".join(untimed))
        watch.stdin.flush()
        dataset_id = soon(workspace().datasets)[0].id
        soon(lambda: (health := health_of(dataset_id)) and health.clock_s)
        watch.send_signal(ending)
        if ending == signal.SIGTERM:
            assert (json.loads(watch.stdout.read())["reports"], watch.wait()) == (48, 0)
        watch.wait()
    times_s = workspace().open_dataset(dataset_id).reports["time"].dt.epoch("s")
    assert (len(times_s), abs(times_s.min() - time.time()) < 120) == (48, True)
