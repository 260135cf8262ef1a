"""Kills, readers and writers at once, full disks and flipped bytes."""

import errno
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import appending
import pytest
from appending import DAYS
from crossings import assert_same, new_store

from trajad_core.ais.loading import load
from trajad_core.errors import TrajadError
from trajad_core.services.opened import open_data, workspace
from trajad_core.store.opening import open_traffic
from trajad_core.store.store import Store

A_DAY = len(DAYS[0])


def start(store, days, *step):
    command = [sys.executable, appending.__file__, store.folder, days, *map(str, step)]
    return subprocess.Popen(
        command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, stdout=subprocess.PIPE
    )


def unlisted(store):
    return {
        path.relative_to(store.folder).as_posix() for path in store.folder.rglob("*.parquet")
    } - store.manifest.paths()


def test_a_kill_at_any_step_loses_nothing_acknowledged_and_doubles_nothing(tmp_path, monkeypatch, capsys):
    """What a kill leaves is what the folder holds at that moment, so it is copied before every step."""
    store, left, acknowledged = new_store(tmp_path / "data"), [], []
    store.append(load(DAYS[0]))

    def copying(function):
        def step(*given, **named):
            with lock:
                acknowledged.extend(capsys.readouterr().out.split())
                left.append((shutil.copytree(store.folder, tmp_path / str(len(left))), len(acknowledged)))
                return function(*given, **named)

        return step

    lock = threading.Lock()
    with monkeypatch.context() as patched:
        for name in ("fsync", "replace", "unlink"):
            patched.setattr(os, name, copying(getattr(os, name)))
        appending.add(store, 1)
        appending.add(store, 2)

    whole, found = {days: load(DAYS[:days]) for days in (1, 2, 3)}, set()
    for folder, added in left:
        killed = Store(folder)
        killed.settle()
        days = killed.manifest.summary.rows_kept // A_DAY
        assert days >= 1 + added
        assert_same(killed.open(), whole[days])
        found.add(days)
    assert found == {1, 2, 3}


def test_a_killed_program_leaves_no_lock_and_the_next_clears_up(tmp_path):
    store = new_store(tmp_path / "data")
    store.append(load(DAYS[:2]))
    with start(store, "2", 2) as process:
        assert (process.stdout.read(), process.wait()) == (b"", 9)
    assert unlisted(store)
    assert_same(store.open(), load(DAYS[:2]))
    store.append(load(DAYS[2:4]))
    assert_same(store.open(), load(DAYS[:4]))
    assert not unlisted(store)


def test_writers_at_once_lose_nothing_and_a_reader_sees_only_whole_days():
    data_id = workspace().add_dataset(load(DAYS[0]), "Growing")
    store, seen = workspace().store(data_id), set()
    with start(store, "1,2,3,4") as process, ThreadPoolExecutor(1) as pool:
        process.stdout.readline()
        own = pool.submit(lambda: [workspace().append(data_id, load(DAYS[day])) for day in (7, 6, 5, 4)])
        while process.poll() is None or not own.done():
            data = open_data(data_id)
            assert len(data.traffic.reports) == data.traffic.summary.rows_kept == data.revision * A_DAY
            assert data.trajectories.table["trajectory_id"].is_unique().all()
            seen.add(data.revision)
        own.result()
    assert process.returncode == 0 and len(seen) > 1
    assert_same(workspace().open_dataset(data_id), load(DAYS))


def test_a_reader_whose_pieces_are_replaced_reads_the_new_ones(tmp_path):
    store = new_store(tmp_path / "data")
    store.append(load(DAYS[1]))

    def overtaken(manifest):
        if manifest.revision == 1:
            store.append(load(DAYS[0]))
        return open_traffic(store.folder, manifest, None)

    assert_same(store.read(overtaken), load(DAYS[:2]))


def test_a_full_disk_keeps_the_data_set_as_it_was(tmp_path, monkeypatch):
    store = new_store(tmp_path / "data")
    store.append(load(DAYS[0]))

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched, pytest.raises(TrajadError, match="disk has room"):
        patched.setattr(os, "fsync", full)
        store.append(load(DAYS[1]))
    assert_same(store.open(), load(DAYS[0]))
    assert not unlisted(store)
