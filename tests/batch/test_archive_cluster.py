"""On a Dask cluster of this test's own processes, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from archives import CABLE, daily, eventful, trajad

from trajad_core.ais.options import ImportOptions
from trajad_core.errors import TrajadError
from trajad_core.store import work
from trajad_core.store.archive import import_archive
from trajad_core.store.work import Batching

distributed = pytest.importorskip("distributed")
# Without a host, Dask would look for the machine's outside address.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Dask:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.workers = folder, stack, {}
        self.scheduler = self.start("scheduler", "--port", "0")
        deadline = time.monotonic() + 60
        while not (path := folder / "scheduler.json").exists() or not path.read_text().endswith("}"):
            assert time.monotonic() < deadline and self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(path.read_text())["address"]

    def start(self, role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *options]
        command += ["--scheduler-file", self.folder / "scheduler.json"]
        environment = os.environ | {"DOOM": str(self.folder)}
        process = self.stack.enter_context(
            subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment)
        )
        self.stack.callback(process.kill)
        return process

    def with_workers(self, count):
        options = ("--no-nanny", "--nthreads", "1", "--local-directory", self.folder)
        while len(self.workers) < count:
            worker = self.start("worker", *options, "--preload", Path(__file__).with_name("mortal.py"))
            self.workers[worker.pid] = worker
        with distributed.Client(self.address, set_as_default=False, timeout=60) as client:
            client.wait_for_workers(count, timeout=120)
        return self


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with ExitStack() as stack:
        yield Dask(tmp_path_factory.mktemp("dask"), stack)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return daily(eventful(), tmp_path_factory.mktemp("days"))


@pytest.mark.parametrize(
    ("command", "step"),
    [("import", "clean"), ("score", "score"), ("events", "compare_window"), ("cases", "follow_part")],
)
def test_a_cluster_gives_the_rows_of_one_process_though_a_worker_dies(dask, folder, tmp_path, command, step):
    (dask.with_workers(2).folder / step).touch()
    (zones := tmp_path / "zones.geojson").write_text(CABLE)
    options = {"import": (), "score": ("--model", tmp_path / "m.trajad")}.get(command, ("--zones", zones))
    options += ("--set-aside",) * (command == "cases")
    if command == "score":
        trajad("fit", folder, "--output", options[1], "--detector", "kmeans", "--dpd", "regular", "--k", 9)
    here, there = tmp_path / "here.csv", tmp_path / "there.csv"
    summary, _ = trajad(command, folder, "--output", here, *options)
    on_cluster = ("--scheduler", dask.address, "--part-rows", 5000)
    assert trajad(command, folder, "--output", there, *options, *on_cluster)[0] == summary
    assert there.read_bytes() == here.read_bytes()
    assert not list(tmp_path.glob(".*"))
    (died,) = dask.folder.glob("*.died")
    died.unlink()
    assert dask.workers.pop(int(died.stem)).wait() == -signal.SIGKILL


def test_a_question_from_a_worker_reaches_the_analyst(dask, tmp_path):
    dask.with_workers(1)
    (tmp_path / "a.csv").write_text("mmsi,time,lat,lon\n219000001,03/04/2024 10:00:00,56.1,4.1\n")
    with pytest.raises(TrajadError, match="--date-order"):
        trajad("import", tmp_path / "a.csv", "--output", tmp_path / "out.csv", "--scheduler", dask.address)


def test_a_scheduler_without_workers_and_then_gone(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(work, "FIRST_WORKER_S", 0.2)
    with ExitStack() as stack:
        dask = Dask(tmp_path, stack)
        arguments = ([folder], tmp_path / "out.csv", ImportOptions(), Batching(dask.address, part_rows=500))
        with pytest.raises(TrajadError, match="has no workers"):
            import_archive(*arguments)
        dask.with_workers(1)

        def end_the_scheduler(_, doing):
            if "Reading files: 1 of" in doing:  # later steps are not yet sent, so the run cannot finish
                dask.scheduler.kill()
                dask.scheduler.wait()

        with pytest.raises(TrajadError, match="was lost"):
            import_archive(*arguments, end_the_scheduler)


def test_an_address_where_nothing_answers(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(work, "CONNECT_S", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(TrajadError, match=f'No Dask scheduler answers at "{address}"'):
            trajad("import", folder, "--output", tmp_path / "out.csv", "--scheduler", address)
    assert not list(tmp_path.iterdir())


def test_a_malformed_address_ends_with_one_line(folder, tmp_path):
    command = ["import", folder, "--output", tmp_path / "out.csv", "--scheduler", "tpc://127.0.0.1:1"]
    ended = subprocess.run(
        [sys.executable, "-m", "trajad_core.cli", *command], capture_output=True, text=True
    )
    assert ended.returncode == 2
    assert ended.stderr.startswith("trajad: No Dask scheduler") and ended.stderr.count("\n") == 1


def test_without_dask_the_extra_is_named(dask, folder, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(TrajadError, match=r"trajad\[cluster\]"):
        trajad("import", folder, "--output", tmp_path / "out.csv", "--scheduler", dask.address)
