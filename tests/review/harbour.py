"""Simulated traffic for the review tests: two lanes, and six ships off them whose names look like code."""

from functools import cache

import numpy as np
import polars as pl
from seas import OFF_LANE, lane_traffic
from simulated import voyage

from trajad_core.ais.loading import load
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.reviewing import review_of
from trajad_core.workspace.verdicts import JudgedCase, ReviewActions

AWKWARD = ["=1+1", "<b>x</b>", "![x](y)", "@@=(", "Żółć", '"><img src=x>']
FIRST_ODD_SHIP = 261_900_000
SILENT_SHIP = "261000000"


def odd_voyage(number, day):
    waypoints = np.array(OFF_LANE) * (1 if number % 2 else -1) * (1 - number / 12)
    ship_type = "Cargo" if number < 2 else "Tanker"
    return voyage(waypoints, FIRST_ODD_SHIP + number, day=day).with_columns(
        name=pl.lit(AWKWARD[number]), ship_type=pl.lit(ship_type)
    )


@cache
def scored():
    """The traffic, a run, and the threshold at which it flags just the six odd ships."""
    odd = [odd_voyage(number, day=number) for number in range(len(AWKWARD))]
    falls_silent = (pl.col("mmsi") == SILENT_SHIP) & pl.int_range(pl.len()).is_between(40, 64)
    turn = (pl.col("mmsi").cast(pl.Int64) % 1000 // 9).cast(pl.Int64)  # so that no two meet
    lanes = (
        lane_traffic(72).filter(~falls_silent).with_columns(pl.col("time") + pl.duration(minutes=170 * turn))
    )
    traffic = load(pl.concat([lanes, *odd], how="diagonal"))
    run = train(traffic.trajectories, Settings(("dbscan",)))
    return traffic, run, float(run.scores["dbscan"]["score"][-6:].min())


def collision():
    """ALPHA and BRAVO reach one spot at one time."""
    ways = {"ALPHA": [(-5, 0), (5, 0)], "BRAVO": [(0, -5), (0, 5)]}
    return load(
        pl.concat(
            voyage(way, 261_800_000 + number, every_s=10).with_columns(
                name=pl.lit(name), ship_type=pl.lit("Cargo")
            )
            for number, (name, way) in enumerate(ways.items())
        )
    )


def crowded_roads():
    """Off Gdynia, among towns and charted zones: three collisions at one spot, on round trips."""
    ways = [(-5, 0), (5, 0), (-5.3, 0.3)], [(0, -5), (0, 5), (-0.3, -4.7)]
    return pl.concat(
        voyage(way, 261_700_000 + 10 * day + number, day=day, every_s=10, origin=(54.53, 18.75)).with_columns(
            ship_type=pl.lit("Cargo")
        )
        for day in range(3)
        for number, way in enumerate(ways)
    )


def fill(workspace, name="Harbour"):
    traffic, run, threshold = scored()
    data_id = workspace.add_dataset(traffic, name, "Simulated.")
    model_id = workspace.add_model(run.model.with_threshold("dbscan", threshold), name, data_id)
    workspace.remember(f"model/{data_id}", model_id)
    workspace.remember("visited", True)
    return data_id, model_id


def review(ids):
    data_id, model_id = ids
    return review_of(open_data(data_id), model_id)


def judge(review, case, verdict, note="", rule=None):
    """As the Review page does it. Returns the token that undoes it."""
    token = f"{case['case_id']} {verdict} {note}"
    seen = JudgedCase(
        review.subjects([case])[0],
        case["verdict"],
        "",
        review.standing["id"].max() or 0,
        review.dataset_id,
        case["case_id"],
    )
    ReviewActions(workspace().database).judge(token, [seen], verdict, note, "Harbour", rule)
    return token
