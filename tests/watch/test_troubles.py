"""A watch outlives full disks, locks and junk, and gives a true account."""

import errno
import os
import shutil
import socket
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import MagicMock

import polars as pl
import pytest
from commanding import trajad_command
from strait import Running, Sender, at, nmea, passage, soon

from trajad_core import saving
from trajad_core.ais.options import ImportOptions
from trajad_core.errors import TrajadError
from trajad_core.services import watched_ships
from trajad_core.services.opened import workspace
from trajad_core.services.watch import feed, folder, receivers, status
from trajad_core.services.watch.health import health_of
from trajad_core.services.watch.watching import Watch, dataset_to_fill
from trajad_core.store import store
from trajad_core.store.period import ALL_TIME
from trajad_core.workspace import database
from trajad_core.workspace.store import Workspace


def ship(number, day=0, minutes=60, **way):
    return passage([12.0] * minutes, 219_000_000 + number, day * 1440 + 60, **way)


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    for module, name in ((feed, "BATCH_S"), (feed, "RETRY_S"), (status, "RETRY_S"), (folder, "LOOK_S")):
        monkeypatch.setattr(module, name, 0.05)
    monkeypatch.setattr(store, "SOONEST_SETTLING_S", 0)
    monkeypatch.setattr(database, "WAIT_S", 0.5)
    monkeypatch.setattr(saving, "SHARING_WAITS_S", (0.01, 0.01))


@pytest.fixture
def inbox(tmp_path):
    (path := tmp_path / "inbox").mkdir()
    return path


def watch(inbox, *options, name="strait"):
    return trajad_command("watch", inbox, "--name", name, "--once", *options)


@contextmanager
def failing(error, *functions):
    def fail(*_, **__):
        raise error

    with pytest.MonkeyPatch.context() as patched:
        for function in functions:
            patched.setattr(function, fail)
        yield


TROUBLES = {
    "full": lambda: failing(OSError(errno.ENOSPC, "No space left on device"), "os.fsync", "shutil.copyfile"),
    "read-only": lambda: failing(OSError(errno.EROFS, "Read-only file system"), "os.mkdir", "os.replace"),
    "held open": lambda: failing(
        PermissionError(errno.EACCES, "Access is denied"), "os.replace", "os.unlink"
    ),
}


def said(running, words):
    return [notice for notice in running.notices if words in notice]


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_feed_keeps_what_comes_while_the_disk_takes_nothing(trouble):
    with Running(Watch("test", receiver=(sender := Sender()))) as running:
        sender.send(nmea(ship(1)))
        soon(lambda: workspace().dataset(running.dataset_id).days)
        with TROUBLES[trouble]():
            sender.send(nmea(ship(2)))
            soon(lambda: said(running, "Storing the feed has failed"))
            sender.send(nmea(ship(3)))
            soon(lambda: health_of(running.dataset_id).messages > 180)
        soon(lambda: said(running, "Storing the feed works again"))
        sender.send(None)
    assert workspace().dataset(running.dataset_id).counts["reports"] == 180
    assert (len(said(running, "Storing the feed has failed")), said(running, "damaged")) == (1, [])


def test_a_feed_that_ends_on_a_full_disk_says_what_is_lost(monkeypatch):
    monkeypatch.setattr(status, "PATIENCE_S", 0.2)
    dataset_id = dataset_to_fill("strait", ImportOptions())
    feed_of_one_ship = Watch("test", receiver=lambda *_: iter([nmea(ship(1).drop("name"))]))
    with TROUBLES["full"](), pytest.raises(TrajadError, match=r"last 60 rows are lost.*disk has room"):
        feed_of_one_ship.run(dataset_id, ImportOptions(), print)


@pytest.mark.parametrize("lock", ["BEGIN", "BEGIN EXCLUSIVE"])
def test_a_feed_is_stored_while_another_program_holds_the_database(home, lock):
    with Running(Watch("test", receiver=(sender := Sender()))) as running:
        soon(lambda: health_of(running.dataset_id))
        data = workspace().store(running.dataset_id)
        with closing(sqlite3.connect(home / "workspace.sqlite", isolation_level=None)) as other:
            other.execute(lock)
            other.execute("SELECT * FROM datasets").fetchall()
            sender.send(nmea(ship(1)))
            soon(lambda: data.manifest.summary.rows_kept == 60)
            if lock == "BEGIN EXCLUSIVE":  # one that only reads is in nobody's way
                soon(lambda: said(running, "Close the other program"))
        sender.send(nmea(ship(2)))
        soon(lambda: data.manifest.summary.rows_kept == 120)
        sender.send(None)


def test_files_that_windows_will_not_let_go_of_are_neither_damage_nor_counted_twice(monkeypatch):
    with Running(Watch("test", receiver=(sender := Sender()))) as running:
        data = workspace().store(running.dataset_id)
        with failing(PermissionError(errno.EACCES, "Access is denied"), "os.unlink"):
            for number in (1, 2, 3):
                sender.send(nmea(ship(number).drop("name")))
                soon(lambda number=number: data.manifest.summary.rows_kept == 60 * number)
            assert len(data.rows(ALL_TIME).kept) == data.manifest.summary.rows_read == 180
        sender.send(None)
    denied = PermissionError(errno.EACCES, "Access is denied")
    with failing(denied, "pathlib.Path.read_bytes"), pytest.raises(TrajadError, match="holds its files open"):
        workspace().open_dataset(running.dataset_id)
    assert (data.repair(), data.manifest.damage, list(data.folder.glob("inbox/*.rows"))) == (None, [], [])


def test_a_replacement_waits_for_a_reader(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(errno.EACCES, "Access is denied")] * 2, os.replace

    def refusing(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", refusing)
    with saving.replacing(tmp_path / "manifest") as draft:
        draft.write_text("new")
    assert (tmp_path / "manifest").read_text() == "new"


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("write", ["write_csv", "write_parquet"])
def test_a_folder_watch_reads_the_file_that_it_failed_on(inbox, tmp_path, trouble, write):
    getattr(ship(1), write)(file := tmp_path / f"day.{write.removeprefix('write_')}")
    with Running(Watch(str(inbox))) as running:
        soon(lambda: running.notices)
        with TROUBLES[trouble]():
            os.link(file, inbox / file.name)
            soon(lambda: said(running, "tried again"))
        soon(lambda: workspace().dataset(running.dataset_id).counts["reports"] == 60)


@pytest.mark.parametrize("pattern", ["manifest", "rows/*"])
def test_a_watch_mends_damage_and_says_so_once(inbox, pattern):
    ship(1).write_csv(inbox / "0.csv")
    watch(inbox)
    (path,) = workspace().store(workspace().datasets()[0].id).folder.glob(pattern)
    path.write_bytes(path.read_bytes()[:-1])
    ship(2).write_csv(inbox / "1.csv")
    summaries = [watch(inbox), watch(inbox)]
    assert [sum("proved damaged" in notice for notice in each["notices"]) for each in summaries] == [1, 0]
    assert (summaries[0]["reports"], summaries[0]["new_reports"]) == (120, 60)


def test_junk_is_no_signal_and_no_success(monkeypatch):
    monkeypatch.setattr(feed, "SILENT_AFTER_S", 0.3)
    dataset_id, notices = dataset_to_fill("strait", ImportOptions()), []

    def junk(stop, _):
        while not any("silent" in notice for notice in notices):
            yield b"HTTP/1.1 400 Bad Request\n"
            stop.wait(0.02)

    with pytest.raises(TrajadError, match=r"none could be used: \d+ rows \(malformed row\)"):
        Watch("test", receiver=junk).run(dataset_id, ImportOptions(), notices.append)


@pytest.mark.parametrize(
    ("host", "option"), [("239.192.0.4", socket.IP_ADD_MEMBERSHIP), ("[ff15::4]", socket.IPV6_JOIN_GROUP)]
)
def test_a_multicast_group_is_joined(monkeypatch, host, option):
    """With a mock, as joining would be announced to the network."""
    monkeypatch.setattr(socket, "socket", opened := MagicMock())
    receivers.receiver_of(f"udp://{host}:60004")
    group = socket.inet_pton(opened.call_args.args[0], host.strip("[]"))
    assert opened().setsockopt.call_args.args[1:] == (option, group + bytes(4))


def test_many_small_files_are_stored_as_they_are_read_with_progress(inbox, monkeypatch):
    monkeypatch.setattr(folder, "FILES_AT_ONCE", 4)
    monkeypatch.setattr(folder, "PROGRESS_EVERY_S", 0)
    for number in range(10):
        ship(number).write_csv(inbox / f"{number}.csv")
    dataset_id, stored = dataset_to_fill("strait", ImportOptions()), {}

    def tell(notice):
        stored[notice.partition(" files")[0]] = workspace().dataset(dataset_id).counts["reports"]

    Watch(str(inbox), once=True).run(dataset_id, ImportOptions(), tell)
    assert (stored["4 of 10"], stored["8 of 10"]) == (240, 480)


def test_a_later_file_still_settles_the_order_of_dates_in_the_first(inbox, monkeypatch):
    monkeypatch.setattr(folder, "FILES_AT_ONCE", 2)
    for day in range(10, 14):
        ship(day).write_csv(inbox / f"{day}.csv", datetime_format=f"{day}/03/2025 %H:%M:%S")
    assert watch(inbox)["reports"] == 240


def test_the_summary_counts_wild_fixes_and_new_reports_whatever_is_deleted(inbox):
    ship(1).write_csv(inbox / "0.csv")
    watch(inbox)
    trajad_command("data", "strait", "--keep-days", 1)
    wild = ship(2, day=1).with_columns(lat=pl.col("lat") + 3 * (pl.int_range(60) == 30))
    pl.concat([ship(1, day=-1), ship(1)[:5], wild]).write_csv(inbox / "1.csv")
    summary = watch(inbox)
    assert [summary[name] for name in ("reports", "new_reports", "rows_read", "rows_kept")] == [
        59,
        59,
        125,
        59,
    ]
    assert summary["dropped"] == {"wild fix": 1, "older than the days kept": 60, "repeat of ship and time": 5}


@pytest.mark.parametrize("mishap", ["renamed", "renamed and restored", "old backup copied in", "begun anew"])
def test_a_watch_finds_its_data_set_again(inbox, home, tmp_path, mishap):
    watched_ships.watch("219000009")
    old = Path(shutil.copy(database.latest_backup(home).path, tmp_path / "old.sqlite"))
    ship(1).write_csv(inbox / "0.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    watch(inbox, "--time-zone", "Europe/Warsaw")
    (entry,) = workspace().datasets()
    if "renamed" in mishap:
        workspace().rename_dataset(entry.id, "The strait")
    if "restored" in mishap or "anew" in mishap:
        Workspace.restore(home, database.Backup(old, at(0), 0) if "restored" in mishap else None)
    if "copied" in mishap:
        shutil.copy(old, home / "workspace.sqlite")
    ship(2).write_csv(inbox / "1.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    assert (watch(inbox)["new_reports"], workspace().dataset(entry.id).last) == (60, entry.last)
    assert [each.name for each in workspace().datasets()] == [
        "The strait" if "renamed" in mishap else "strait"
    ]


def test_a_running_feed_keeps_the_days_that_a_leap_of_its_clock_would_delete_and_says_so():
    with Running(Watch("test", receiver=(sender := Sender()))) as running:
        workspace().keep_days(running.dataset_id, 2)
        sender.send(nmea(pl.concat([ship(1), ship(1, day=1)])))
        soon(lambda: len(workspace().dataset(running.dataset_id).days) == 2)
        sender.send(nmea(ship(1, day=300)))
        soon(lambda: said(running, "still kept"))
        sender.send(nmea(ship(1, day=2)))
        sender.send(None)
        running.thread.join()
    assert list(workspace().dataset(running.dataset_id).days) == [
        at(day * 1440).date() for day in (1, 2, 300)
    ]
    wrong_day = f"feed {at(300 * 1440).date()}"
    assert trajad_command("data", "strait", "--take-out", wrong_day)["reports"] == 120
