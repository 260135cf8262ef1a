"""What an earlier trajad saved must open, and score as it did then. stored/make.py makes the folders."""

import re
import shutil
from pathlib import Path

import polars as pl
import pytest

from trajad_core.cases.review.matching import verdicts_of
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.model import file as model_file
from trajad_core.store import manifest
from trajad_core.workspace import database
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


def test_a_released_workspace_takes_new_tables_and_columns_and_keeps_its_rows(home):
    shutil.copytree(STORED[0], home)
    for _ in range(2):
        stored = Workspace(home).database
        stored.declare("later (value TEXT)")
        stored.declare_columns("mutes", "since REAL NOT NULL DEFAULT 7")
        stored.change("INSERT INTO later VALUES ('kept')")
    assert list(map(tuple, stored.rows("SELECT * FROM mutes"))) == [("ship_type", "Pilot", 7)]
    assert len(stored.rows("SELECT * FROM later")) == 2
    assert stored.rows("PRAGMA user_version")[0][0] == database.FORMAT_VERSION
