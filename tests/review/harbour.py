"""Simulated traffic for the review tests: two lanes, and six ships off them whose names look like code."""

from functools import cache

import numpy as np
import polars as pl
import shapely
from seas import OFF_LANE, lane_traffic, voyage

from trajad_core.ais.loading import load_frame
from trajad_core.cases.review.evidence import Casebook, Review
from trajad_core.events.finding import find_events
from trajad_core.model.settings import Settings
from trajad_core.model.training import train

AWKWARD = ["=1+1", "<b>x</b>", "![x](y)", "@@=(", "Żółć", '"><img src=x>']
FIRST_ODD_SHIP = 261_900_000
SILENT_SHIP = "261000000"


@cache
def scored():
    """The traffic and a run whose threshold flags just the six odd ships."""
    odd = [
        voyage(
            np.array(OFF_LANE) * (1 if i % 2 else -1) * (1 - i / 12), FIRST_ODD_SHIP + i, day=i
        ).with_columns(name=pl.lit(name), ship_type=pl.lit("Pilot" if i < 2 else "Tanker"))
        for i, name in enumerate(AWKWARD)
    ]
    falls_silent = (pl.col("mmsi") == SILENT_SHIP) & pl.int_range(pl.len()).is_between(40, 64)
    traffic = load_frame(pl.concat([lane_traffic(72).filter(~falls_silent), *odd], how="diagonal"))
    run = train(traffic.trajectories, Settings(("dbscan",)))
    return traffic, run, float(run.scores["dbscan"]["score"][-6:].min())


def fill(workspace, name="Harbour"):
    traffic, run, threshold = scored()
    data_id = workspace.add_dataset(traffic, name, "Simulated.")
    model_id = workspace.add_model(run.model.with_threshold("dbscan", threshold), name, data_id)
    workspace.remember(f"model/{data_id}", model_id)
    workspace.remember("visited", True)
    return data_id, model_id


@cache
def _book():
    traffic, run, _ = scored()
    return Casebook(traffic, run, shapely.box(18.0, 54.0, 18.8, 54.4)), find_events(traffic).table


def review_of(workspace):
    book, events = _book()
    return Review(book, workspace.verdicts.standing(), events, tuning=("dbscan", {"dbscan": scored()[2]}))
