"""Store a small workspace of simulated traffic in today's formats: python tests/workspace/stored/make.py

Run it whenever a format's version goes up, and keep the older folders: users still have those formats.
"""

import os
import shutil
import sys
from pathlib import Path

import polars as pl
from judging import give

from trajad_core.ais.loading import load, read_rows
from trajad_core.ais.options import ImportOptions
from trajad_core.cases.review.verdicts import Subject
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.features.choices import Encoding
from trajad_core.model import file as model_file
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.services.reviewing import standing_cases
from trajad_core.store import manifest
from trajad_core.workspace import analysts, database
from trajad_core.workspace.store import Workspace
from trajad_core.workspace.verdicts import ReviewActions

HERE = Path(__file__).parent


def make():
    sys.path.insert(0, str(HERE.parents[1]))
    from seas import OFF_LANE, lane_traffic
    from simulated import voyage

    versions = (database.FORMAT_VERSION, model_file.FORMAT_VERSION, manifest.FORMAT_VERSION)
    folder = HERE / "workspace{}-model{}-data{}".format(*versions)
    shutil.rmtree(folder, ignore_errors=True)
    os.environ["TRAJAD_HOME"] = str(folder)
    workspace = Workspace(folder)
    rows = lane_traffic(16).gather_every(3).vstack(voyage(OFF_LANE, 261_999_999, every_s=180))
    traffic = load(rows)
    data_id = workspace.add_dataset(traffic, "Two lanes", "Simulated.", ImportOptions().to_dict())

    trajectories = traffic.trajectories
    run = train(trajectories, Settings(tuple(DETECTORS), Encoding("regular", "gauss", 9), random_count=10))
    model_id = workspace.add_model(run.model, "Every detector", data_id)
    # A table for the tests to compare with: a cache lasts only until the code changes.
    (folder / "scores").mkdir()
    scores = pl.concat(frame.with_columns(detector=pl.lit(name)) for name, frame in run.scores.items())
    scores.write_parquet(folder / "scores" / f"{data_id}-{model_id}.parquet")
    workspace.set_threshold(model_id, "kmeans", 0.5)
    give(workspace, Subject.of(trajectories, len(trajectories) - 1), "anomaly", "Żółć", "Two lanes")
    ReviewActions(workspace.database).set_muted("mute", "ship_type", "Pilot", True)
    workspace.remember("data", data_id)
    case_id = standing_cases(data_id)["case_id"][0]
    ReviewActions(workspace.database).set_incident("label", data_id, [case_id], "Off the lanes")
    workspace.store(data_id).receive(read_rows(rows.head(20)))  # stored already, so they change no score
    (folder / "link.txt").write_text(analysts.add("Day desk"))  # which no real workspace holds
    workspace.database.change("UPDATE verdicts SET author = 'Day desk'")
    shutil.rmtree(folder / "backups")
    kept_for_speed = [*folder.glob("datasets/*/places/*"), *folder.glob("scores/*")]
    for path in [*folder.rglob("*.lock"), *kept_for_speed]:
        if path.name != f"{data_id}-{model_id}.parquet":
            path.unlink()


if __name__ == "__main__":
    make()
