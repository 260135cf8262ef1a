"""One suite, run over every detector."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from seas import LANES, OFF_LANE, lane_traffic, tracks
from simulated import voyage

from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.features.choices import Encoding
from trajad_core.model import file
from trajad_core.model.settings import Settings
from trajad_core.model.training import train

pytestmark = pytest.mark.parametrize("name", DETECTORS)
ODD = 999
TRAFFIC = tracks(lane_traffic(40), voyage(OFF_LANE, ODD))


def fresh(name):
    return train(TRAFFIC, Settings((name,), Encoding(k=100), random_count=20))


trained = cache(fresh)


def scores(name, *reports):
    return trained(name).model.score(tracks(*reports))["score"].to_numpy()


def test_the_ship_off_the_lanes_scores_highest_although_it_was_in_the_training_data(name):
    assert trained(name).table().sort("score")["mmsi"][-1] == str(ODD)


def test_random_trajectories_score_above_nearly_all_traffic(name):
    calibration = trained(name).model.calibrations[name]
    assert (calibration.random[:, None] > calibration.real).mean() > 0.9


def test_the_seed_repeats_the_scores(name):
    np.testing.assert_allclose(fresh(name).table()["score"], trained(name).table()["score"], rtol=1e-5)


def test_a_saved_model_gives_the_same_scores_whatever_else_is_in_the_file(name):
    reopened, rows = file.from_bytes(file.to_bytes(trained(name).model)), [40, 7, 3]
    alone, together = reopened.score(TRAFFIC.take(rows)), trained(name).table()[rows]
    np.testing.assert_allclose(alone["score"], together["score"], rtol=1e-4)
    assert alone.drop("score").equals(together.drop("score"))


def test_the_reporting_rate_does_not_change_the_score(name):
    # Waypoints that every one of these rates reports, so that all describe the same path.
    route = [(-8, 8), (-8, 2), (-2, 2), (-2, 8)]
    by_rate = [scores(name, voyage(route, 5, every_s=every_s))[0] for every_s in (10, 60, 180)]
    assert np.ptp(by_rate) <= 0.05 * (by_rate[0] - np.median(trained(name).table()["score"]))


def test_awkward_trajectories_get_finite_scores_and_a_stretch_of_their_own(name):
    two_fixes = voyage([(0, 0), (0, 0.02)], 1)
    motionless = voyage(LANES[0], 2).with_columns(lat=pl.lit(54.5), lon=pl.lit(19.0), sog=pl.lit(0.0))
    antipodes = voyage(LANES[0], 3, origin=(-54.5, -161))
    table = trained(name).model.score(tracks(two_fixes, motionless, antipodes, voyage(OFF_LANE, 4)))
    assert table["score"].is_finite().all()
    assert table["reason"].str.len_chars().min() > 10
    assert ((table["start"] <= table["odd_start"]) & (table["odd_start"] <= table["odd_end"])).all()
    assert (table["odd_end"] <= table["end"]).all()


def test_another_sea_is_never_normal(name):
    model = trained(name).model.with_threshold(name, 1e30)
    row = model.score(tracks(voyage(LANES[0], 3, origin=(40.5, -74)))).row(0, named=True)
    assert (row["flagged"], row["outside_share"]) == (True, 1)
    assert row["p_value"] < 0.05
    assert "Outside the model's area" in row["reason"]


def test_the_stretch_lies_where_the_ship_left_the_lane(name):
    # On the lane for 38 minutes, away for 100, then on the lane again.
    detour = voyage([(-10, -10), (-4, -5.2), (-9, 3.4), (-4, -5.2), (0, -2), (10, 10)], 5)
    row = trained(name).model.score(tracks(detour)).row(0, named=True)
    middle = row["odd_start"] + (row["odd_end"] - row["odd_start"]) / 2
    assert 33 < (middle - row["start"]).total_seconds() / 60 < 143
