"""What a model must get right whatever traffic it is given."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shapely
from seas import lane_traffic, tracks
from simulated import voyage

from trajad_core import coast
from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.calibration.random_tracks import random_trajectories
from trajad_core.model.model import retrain_advice
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.samples import SAMPLES


@pytest.fixture(scope="module")
def harbour():
    """The New York sample as it is, heard every ten minutes, and rounded to two decimals."""
    reports = load(SAMPLES["new_york"].path).as_table().drop("trajectory_id")
    sparse = reports.filter(pl.struct("mmsi", pl.col("time").dt.truncate("10m")).is_first_distinct())
    rounded = reports.with_columns(pl.col("lat", "lon").round(2))
    return {
        name: load(each).trajectories
        for name, each in {"fine": reports, "sparse": sparse, "rounded": rounded}.items()
    }


@pytest.mark.parametrize(
    ("learnt", "scored"), [("sparse", "fine"), ("rounded", "fine"), ("fine", "sparse"), ("fine", "rounded")]
)
def test_the_same_traffic_reported_otherwise_is_flagged_about_as_often(harbour, learnt, scored):
    scores = train(harbour[learnt], scores_only=True).model.score(harbour[scored])
    assert 0 < scores["flagged"].mean() < 0.035
    assert retrain_advice(scores) is None


def test_a_default_threshold_that_flags_much_of_the_traffic_says_so(harbour):
    model = train(harbour["fine"], Settings(("dbscan",)), scores_only=True).model
    model = replace(model, calibrations={"dbscan": replace(model.calibrations["dbscan"], random=np.zeros(1))})
    assert 0.3 < model.score(harbour["fine"])["flagged"].mean() <= 0.51
    assert "default threshold flags" in model.notes[0]
    assert not model.with_threshold("dbscan", 50).notes


def test_training_records_how_the_tracks_were_split():
    traffic = load(lane_traffic(8), ImportOptions(segmentation=Segmentation(max_gap_min=7)))
    assert train(traffic.trajectories, scores_only=True).model.segmentation["max_gap_min"] == 7


def test_a_model_of_a_handful_says_so_and_asks_for_no_retrain_on_its_own_traffic():
    corners = [(-20, 0), (20, 0), (0, 20), (0, -20), (0, 0), (1, 1), (-1, 1)]
    run = train(
        tracks(*(voyage([(x, y), (x + 2, y + 2)], i) for i, (x, y) in enumerate(corners))), scores_only=True
    )
    assert "only 7 trajectories" in run.model.notes[0]
    assert retrain_advice(run.table()) is None
    assert repr(run) == "<Run: 7 trajectories, 1 flagged by Local habits>"


def test_ships_that_all_do_the_same_are_not_flagged():
    run = train(tracks(*(voyage([(0, 0), (9, 9)], ship, day=ship) for ship in range(28))), scores_only=True)
    assert not run.table()["flagged"].any()


def test_scores_only_changes_no_score_and_no_flag():
    traffic, settings = tracks(lane_traffic(30)), Settings(("habits", "dbscan"))
    assert train(traffic, settings, scores_only=True).table().equals(train(traffic, settings).table())


def test_random_tracks_keep_to_water_that_the_traffic_could_reach(monkeypatch):
    """Two seas that a canal joins through the land, which also holds a lake."""
    land = shapely.box(18, 54.45, 20, 54.55) - shapely.box(18.8, 54.48, 18.9, 54.52)
    monkeypatch.setattr(coast, "land_in", lambda *box: land)
    traffic = tracks(*(voyage([(x, -10), (0, -4), (0, 4), (x, 10)], i) for i, x in enumerate(range(-9, 10))))
    random = random_trajectories(traffic, 40, seed=0)
    in_canal = np.abs(random.lon - 19) < 0.01
    assert not (
        shapely.contains_xy(shapely.box(18, 54.455, 20, 54.545), random.lon, random.lat) & ~in_canal
    ).any()
    assert random.lat.min() < 54.4 and random.lat.max() > 54.6
    assert traffic.lon.min() <= random.lon.min() and random.lon.max() <= traffic.lon.max()


def test_a_voyage_under_way_is_judged_on_its_newest_miles():
    model = train(tracks(lane_traffic(100)), scores_only=True).model
    sailed = voyage([(-10, -10), (0, -2)], 7)
    last = sailed.tail(1)
    lying = [last.with_columns(pl.col("time") + pl.duration(minutes=i), sog=0.0) for i in range(1, 13)]
    stopped = tracks(sailed, *lying)
    arrived, under_way = (
        model.assess(stopped, unfinished=np.array([each])).table() for each in (False, True)
    )
    assert under_way["flagged"][0] and under_way["score"][0] > arrived["score"][0] + 0.5
    assert under_way["reason"][0].startswith("Stopped (under 1 kn) for 11 min")
    passing = tracks(lane_traffic(100, seed=1, first_ship=1).filter(pl.int_range(pl.len()).over("mmsi") < 70))
    assert model.assess(passing, unfinished=np.ones(100, bool)).table()["flagged"].sum() <= 5
