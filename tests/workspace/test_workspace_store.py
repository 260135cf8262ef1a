import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import other_process
import polars as pl
import pytest
from judging import give
from other_process import judge, subject
from polars.testing import assert_frame_equal
from seas import lane_traffic

from trajad_core.ais.loading import load
from trajad_core.errors import TrajadError
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.workspace.database import FORMAT_VERSION
from trajad_core.workspace.store import Workspace


@pytest.fixture(scope="module")
def traffic():
    return load(lane_traffic(20))


@pytest.fixture(scope="module")
def run(traffic):
    return train(traffic.trajectories, Settings(("kmeans", "dbscan")))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_everything_saved_is_there_after_a_restart(home, traffic, run):
    first = Workspace()
    data_id = first.add_dataset(traffic, "Żółć'); DROP TABLE datasets;--", "Simulated.", {"start": "2023"})
    model_id = first.add_model(run.model, "../model", data_id)
    first.save_scores(data_id, model_id, run.scores)
    first.set_threshold(model_id, "dbscan", 0.25)
    first.remember("last", {"data": data_id})

    again = Workspace(home)
    entry = again.dataset(data_id)
    assert (entry.name, entry.options) == ("Żółć'); DROP TABLE datasets;--", {"start": "2023"})
    assert entry.label.endswith("(simulated)")
    assert entry.counts == {"reports": len(traffic.reports), "ships": 20, "trajectories": 20}
    assert_frame_equal(again.open_dataset(data_id).trajectories.table, traffic.trajectories.table)
    model = again.open_model(model_id)
    assert (model.chosen, model.threshold()) == ("dbscan", 0.25)
    scores = again.open_scores(data_id, model_id)
    assert list(scores) == list(run.scores)
    assert_frame_equal(scores["kmeans"], run.scores["kmeans"])
    assert (again.recall("last"), again.recall("never", 7)) == ({"data": data_id}, 7)


def test_a_threshold_that_came_with_a_model_can_go_back_to_the_default(run):
    workspace = Workspace()
    model_id = workspace.add_model(run.model.with_threshold("kmeans", 9.0), "uploaded")
    assert workspace.tuning(model_id) == ("kmeans", {"kmeans": 9.0})
    workspace.set_threshold(model_id, "kmeans", None)
    assert workspace.open_model(model_id).threshold() == run.model.default_threshold("kmeans")
    for detector, threshold in (("ae", 1.0), ("kmeans", float("nan"))):
        with pytest.raises(TrajadError):
            workspace.set_threshold(model_id, detector, threshold)


def test_deleting_takes_only_the_thing_itself(home, traffic, run):
    workspace = Workspace()
    old, new = (workspace.add_dataset(traffic, name) for name in ("old", "new"))
    model_id = workspace.add_model(run.model, "model", old)
    workspace.save_scores(old, model_id, run.scores)
    give(workspace, subject(1), "normal")
    workspace.rename_dataset(old, " renamed ")
    assert [entry.name for entry in workspace.datasets()] == ["new", "renamed"]

    workspace.delete_dataset(old)
    assert [entry.id for entry in workspace.datasets()] == [new]
    assert workspace.model(model_id).dataset_id is None
    assert len(workspace.verdicts.standing()) == 1
    workspace.delete_model(model_id)
    assert not [path for path in home.rglob("*") if old in path.name or model_id in path.name]
    for gone in (workspace.open_dataset, workspace.open_model, workspace.delete_dataset):
        with pytest.raises(TrajadError, match="not in the workspace"):
            gone("..")


def test_a_newer_workspace_is_refused_and_left_untouched(home, traffic):
    running = Workspace()
    running.add_dataset(traffic, "data")
    with closing(sqlite3.connect(home / "workspace.sqlite")) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = contents(home)
    for attempt in (
        Workspace,
        lambda: running.remember("a", 1),
        lambda: running.add_dataset(traffic, "more"),
    ):
        with pytest.raises(TrajadError, match="newer trajad"):
            attempt()
    assert contents(home) == before


def test_damaged_files_are_named_and_not_overwritten(home, traffic, run):
    workspace = Workspace()
    data_id, model_id = workspace.add_dataset(traffic, "Monday"), workspace.add_model(run.model, "model")
    workspace.save_scores(data_id, model_id, run.scores)
    for path in (*home.rglob("*.parquet"), *home.rglob("*.cache"), *home.rglob("*.trajad")):
        path.write_bytes(path.read_bytes()[:200])
    assert workspace.open_scores(data_id, model_id) is None
    files = {path.name for path in home.rglob("*.parquet")}
    assert workspace.open_dataset(data_id).summary.dropped["lost with a damaged file"] >= len(traffic.reports)
    assert {path.stem.partition("-")[2] for path in home.rglob("*.damaged")} == files
    with pytest.raises(TrajadError, match="cut off"):
        workspace.open_model(model_id)

    (home / "workspace.sqlite").write_bytes(b"something else entirely" * 50)
    with pytest.raises(TrajadError, match="cannot be used"):
        Workspace()
    assert (home / "workspace.sqlite").read_bytes() == b"something else entirely" * 50


def start(work):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(
        [sys.executable, other_process.__file__, work], env=environment, stdout=subprocess.PIPE
    )


def test_tabs_and_processes_at_once_lose_nothing():
    judged = 15
    with start("judge") as process, ThreadPoolExecutor(4) as tabs:
        while process.poll() is None or judged == 15:
            list(tabs.map(judge, range(judged, judged + 60, 15)))
            judged += 60
    assert len(Workspace().verdicts.standing()) == judged


def test_a_kill_in_mid_save_leaves_a_workspace_that_opens(home, traffic):
    with start("save") as process:
        saved = [process.stdout.readline() for _ in range(3)]
        while process.poll() is None and not any(home.glob("datasets/.*")):
            time.sleep(0.0005)
        process.kill()
        saved += process.stdout.readlines()

    workspace = Workspace()
    assert len(workspace.datasets()) >= len(workspace.verdicts.standing()) >= len(saved) >= 3
    for entry in workspace.datasets():
        assert len(workspace.open_dataset(entry.id).reports) == len(traffic.reports)


def test_a_kill_inside_a_transaction_leaves_the_verdicts_as_they_were(home):
    judge(0)
    dies_midway = (
        "import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('PRAGMA cache_size = 1');"
        "c.execute('UPDATE verdicts SET note = hex(zeroblob(50000))'); os._exit(1)"
    )
    before = (home / "workspace.sqlite").read_bytes()
    subprocess.run([sys.executable, "-c", dies_midway, home / "workspace.sqlite"])
    assert (home / "workspace.sqlite").read_bytes() != before
    assert Workspace().verdicts.standing()["note"].to_list() == [""] * 15


def test_drafts_left_by_a_kill_are_cleared_once_they_are_old(home, traffic):
    workspace = Workspace()
    old, fresh = (Path(home, "datasets", name) for name in (".old", ".fresh"))
    for draft in (old, fresh):
        draft.mkdir(parents=True)
    os.utime(old, (0, 0))
    workspace.add_dataset(traffic, "data")
    assert (old.exists(), fresh.exists()) == (False, True)


def test_a_later_verdict_hides_the_earlier_and_deleting_it_takes_both():
    verdicts = Workspace().verdicts
    give(Workspace(), subject(1), "unsure", "first look")
    give(Workspace(), subject(1), "anomaly", "second look")
    assert verdicts.standing().select("verdict", "note").rows() == [("anomaly", "second look")]
    give(Workspace(), subject(2), "normal")
    give(Workspace(), subject(1), "bad data")
    verdicts.delete(verdicts.standing()["id"][-1])
    assert verdicts.standing().select(pl.col("mmsi")).rows() == [("2",)]
