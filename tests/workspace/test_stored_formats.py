"""What an earlier trajad saved must open, and score as it did then. stored/make.py makes the folders."""

import re
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from trajad_core.ais.loading import load
from trajad_core.calibration.thresholds import flagged
from trajad_core.cases.review.verdicts import verdicts_of
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.model import file as model_file
from trajad_core.services.findings import ledger_of
from trajad_core.services.reviewing import ledger_cases
from trajad_core.store import manifest
from trajad_core.workspace import analysts, database
from trajad_core.workspace.store import Workspace

STORED = sorted((Path(__file__).parent / "stored").glob("workspace*"))


def test_every_version_of_every_format_and_every_detector_is_stored():
    stored = {part for folder in STORED for part in re.findall(r"[a-z]+\d+", folder.name)}
    newest = {
        "workspace": database.FORMAT_VERSION,
        "model": model_file.FORMAT_VERSION,
        "data": manifest.FORMAT_VERSION,
    }
    assert stored == {f"{name}{version + 1}" for name, last in newest.items() for version in range(last)}
    models = [model_file.load(path) for folder in STORED for path in folder.glob("models/*")]
    assert {name for model in models for name in model.detectors} == set(DETECTORS)


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_workspace_opens_and_its_model_scores_as_it_did(folder, home):
    workspace = Workspace(shutil.copytree(folder, home))
    (data,), (entry,) = workspace.datasets(), workspace.models()
    assert (data.name, entry.name, entry.dataset_id) == (
        "Two lanes",
        "Every detector",
        workspace.recall("data"),
    )
    assert workspace.mutes.all() == [("ship_type", "Pilot")]
    trajectories = workspace.open_dataset(data.id).trajectories
    verdicts = verdicts_of(trajectories, workspace.verdicts.standing())
    assert verdicts.select("verdict", "note").rows() == [(None, None)] * 16 + [("anomaly", "Żółć")]

    model = workspace.open_model(entry.id)
    assert (model.chosen, model.threshold()) == ("kmeans", 0.5)
    then = pl.read_parquet(folder / "scores" / f"{data.id}-{entry.id}.parquet")
    assert workspace.open_scores(data.id, entry.id) is None
    now = model.assess(trajectories).scores
    # The ensemble follows ranks, which the last digits of its members' scores can swap.
    for name in set(model.detectors) - {"habits"}:
        its = then.filter(detector=name)["score"].to_list()
        assert now[name]["score"].to_list() == pytest.approx(its, 1e-3, 1e-6), name


@pytest.mark.parametrize("folder", STORED[2:], ids=lambda folder: folder.name)
def test_a_stored_ledger_keeps_its_cases_and_an_analyst_can_still_sign_in(folder, home):
    workspace = Workspace(shutil.copytree(folder, home))
    (data,) = workspace.datasets()
    cases = ledger_cases(data.id).drop_nulls("incident")
    assert cases.select("mmsi", "incident").rows() == [("261999999", "Off the lanes")]
    assert [entry["change"] for entry in ledger_of(data.id).history(cases["case_id"][0])] == ["new"]
    assert analysts.holder_of((home / "link.txt").read_text().partition("=")[2]).name == "Day desk"


def test_a_released_data_set_keeps_every_report_and_can_grow(home):
    (released,) = shutil.copytree(STORED[0], home).glob("datasets/*")
    reports = pl.read_parquet(released / "reports.parquet")
    (released / "reports").mkdir()
    (released / "reports" / "left-by-a-kill.parquet").write_bytes(b"PAR1")
    workspace = Workspace(home)
    traffic = workspace.open_dataset(released.name)
    assert_frame_equal(traffic.reports.cast({pl.Categorical: pl.String}), reports, check_exact=True)
    assert traffic.summary.segmentation == workspace.dataset(released.name).options["segmentation"]
    assert not (released / "reports.parquet").exists()

    again = reports.drop("track", "trajectory_id")
    assert workspace.append(released.name, load(again)).new_reports == 0
    later = again.with_columns(pl.col("time") + timedelta(days=100))
    assert workspace.append(released.name, load(later)).reports == 2 * len(reports)
    assert not (released / "reports" / "left-by-a-kill.parquet").exists()


def test_a_threshold_tuned_before_a_refit_flags_the_same_share_and_is_carried_once(home):
    shutil.copytree(STORED[0], home)
    (path,) = home.glob("models/*")
    before = model_file.load(path).replaced["habits"].real
    threshold = float(sorted(before)[-3])
    with closing(sqlite3.connect(home / "workspace.sqlite")) as released, released:
        released.execute("INSERT INTO thresholds VALUES (?, 'habits', ?)", (path.stem, threshold))

    chosen, tuned = Workspace(home).tuning(path.stem)
    model = Workspace(home).open_model(path.stem)
    assert (chosen, tuned["kmeans"], model.tuned, model.replaced) == ("kmeans", 0.5, tuned, {})
    assert tuned["habits"] != threshold
    assert flagged(model.calibrations["habits"].real, tuned["habits"]).mean() == pytest.approx(
        flagged(before, threshold).mean(), abs=0.03
    )
    assert len(list(home.glob("models/*"))) == 1


def test_a_released_workspace_takes_new_tables_and_columns_and_keeps_its_rows(home):
    shutil.copytree(STORED[0], home)
    for _ in range(2):
        stored = Workspace(home).database
        stored.declare("later (value TEXT)")
        stored.declare_columns("mutes", "since REAL NOT NULL DEFAULT 7")
        stored.change("INSERT INTO later VALUES ('kept')")
    assert list(map(tuple, stored.rows("SELECT * FROM mutes"))) == [("ship_type", "Pilot", "", 7)]
    assert len(stored.rows("SELECT * FROM later")) == 2
    assert stored.rows("PRAGMA user_version")[0][0] == database.FORMAT_VERSION
