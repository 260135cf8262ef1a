"""Store a model of every detector, with its scores: python tests/model/stored/make.py

Run it whenever the model format or a detector's version goes up, and keep the older files: users still have
such models. format1-habits1 was made by release 0.1.0.

traffic.parquet holds the first hour of the trajectories of every second ship in the New York sample (US Coast
Guard and NOAA MarineCadastre). Its ferries come back daily, so all that Local habits learns is in use.
"""

from pathlib import Path

import polars as pl

from trajad_core.ais.trajectories import Trajectories
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.features.choices import Encoding
from trajad_core.model import file
from trajad_core.model.settings import Settings
from trajad_core.model.training import train

HERE = Path(__file__).parent
TUNED_SHARE = 0.1

if __name__ == "__main__":
    traffic = Trajectories.from_fixes(pl.read_parquet(HERE / "traffic.parquet"))
    run = train(traffic, Settings(tuple(DETECTORS), Encoding("kmeans", "gauss", 9), random_count=10))
    model = run.model
    for name in ("kmeans", "ensemble", "habits"):
        model = model.with_threshold(name, model.calibrations[name].share_threshold(TUNED_SHARE))
    versions = {name: getattr(each.copies[0], "version", 1) for name, each in model.detectors.items()}
    raised = [f"{name}{version}" for name, version in versions.items() if version > 1 or name == "habits"]
    path = HERE / "-".join([f"format{file.FORMAT_VERSION}", *raised])
    file.save(model, path.with_suffix(".trajad"))
    scores = pl.DataFrame({name: run.scores[name]["score"] for name in DETECTORS})
    scores.cast(pl.Float32).write_parquet(path.with_suffix(".parquet"))
