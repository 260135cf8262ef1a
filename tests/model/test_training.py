from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seas import OFF_LANE, lane_traffic, tracks
from simulated import voyage

from trajad_core.calibration.folds import Folded, fold_of
from trajad_core.calibration.random_tracks import random_trajectories
from trajad_core.calibration.thresholds import Calibration
from trajad_core.detectors.catalogue import DETECTORS, build
from trajad_core.detectors.contract import Detector
from trajad_core.errors import Cancelled, TrajadError
from trajad_core.features.choices import DPDS, REPRESENTATIONS, Encoding
from trajad_core.features.points import Scaling
from trajad_core.features.views import Features, Space
from trajad_core.geo import course_deg, distance_nm, offset_nm, wrap_deg
from trajad_core.model.model import retrain_advice
from trajad_core.model.settings import Settings
from trajad_core.model.training import train

TRAFFIC = tracks(lane_traffic(100))
DBSCAN = Settings(("dbscan",), Encoding(representation="dist", k=100))


class Remembers(Detector):
    """Scores 1 for a ship it was fitted on."""

    def fit(self, features, progress=None):
        self.ships = set(features.trajectories.table["mmsi"])

    def score(self, features):
        return np.array([ship in self.ships for ship in features.trajectories.table["mmsi"]], float)

    explain = None


def test_no_trajectory_is_scored_by_a_detector_that_trained_on_it():
    folded = Folded.fit(Remembers, Features(TRAFFIC))
    assert sum(len(copy.ships) for copy in folded.copies) == 4 * len(TRAFFIC)
    assert not folded.score(Features(TRAFFIC)).any()


def test_the_fold_is_a_fixed_hash_of_ship_and_day():
    # printf 261000000/19676 | sha256sum, its first four bytes, modulo 5; likewise the next ones
    assert fold_of(TRAFFIC.take([0, 1, 2, 3])).tolist() == [2, 2, 3, 3]


@pytest.mark.parametrize(("dpd", "dims"), [pair for pair in product(DPDS, (2, 4)) if pair != ("regular", 4)])
def test_every_valid_combination_fits_and_scores(dpd, dims):
    few = TRAFFIC.take(np.arange(12))
    quick = {"ae": {"steps": 3}}
    for representation in REPRESENTATIONS:
        features = Features(few, Space.fit(few, Encoding(dpd, representation, 16, dims=dims), seed=0))
        for name in (name for name, entry in DETECTORS.items() if entry.reads == "vectors"):
            detector = build(name, **quick.get(name, {}))
            detector.fit(features)
            assert np.isfinite(detector.explain(features).score).all(), (representation, name)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Settings(("ae",), Encoding(dims=4)), "2D only"),
        (Settings(("ae",), Encoding(k=1)), "K must be"),
        (Settings(("ae",), Encoding(sigma=float("nan"))), "σ must be"),
        (Settings(("forest",)), 'no detector "forest"'),
        (Settings(()), "at least one"),
    ],
)
def test_an_invalid_choice_is_explained_before_any_work(settings, message):
    with pytest.raises(TrajadError, match=message):
        train(TRAFFIC, settings, lambda *_: pytest.fail("work began"))


def test_too_little_data_is_explained():
    with pytest.raises(TrajadError, match="at least 5 trajectories, and this data has 3"):
        train(TRAFFIC.take([0, 1, 2]))


def test_training_stops_when_the_progress_callback_says_so():
    def cancel_half_way(share, doing):
        if share > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        train(TRAFFIC, DBSCAN, cancel_half_way)


def test_the_calibrated_threshold_is_the_highest_that_flags_every_random_trajectory():
    model = train(TRAFFIC, DBSCAN).model
    assert model.score(model.random_trajectories())["flagged"].sum() == 60
    higher = model.with_threshold("dbscan", model.threshold() * 1.001)
    assert higher.score(model.random_trajectories())["flagged"].sum() < 60
    assert model.score(random_trajectories(TRAFFIC, 100, seed=5))["flagged"].mean() >= 0.9


def test_our_detector_starts_at_two_per_cent_of_the_traffic():
    assert train(TRAFFIC).table()["flagged"].sum() == 2


def test_random_trajectories_follow_their_own_speed_and_course():
    scaling = Scaling.fit(TRAFFIC)
    random = random_trajectories(TRAFFIC, 20, seed=0)
    same = np.diff(random.owner) == 0
    legs = (random.lat[:-1], random.lon[:-1], random.lat[1:], random.lon[1:])
    speed_kn = distance_nm(*legs) / np.diff(random.time_s) * 3600
    assert np.quantile(np.abs(speed_kn - random.sog_kn[:-1])[same], 0.9) < 0.1
    assert np.quantile(np.abs(wrap_deg(course_deg(*offset_nm(*legs)) - random.cog_deg[:-1]))[same], 0.9) < 1
    assert 10 < random.sog_kn.min() < random.sog_kn.max() < 14
    assert not scaling.area.outside_share(random).any()


def test_p_values_hold_on_unseen_traffic():
    p_value = train(tracks(lane_traffic(300)), DBSCAN).model.score(
        tracks(lane_traffic(500, 1, first_ship=1))
    )["p_value"]
    assert 0.02 <= (p_value <= 0.05).mean() <= 0.08


@given(st.lists(st.integers(-5, 5), min_size=2, max_size=30), st.integers(-7, 7))
def test_p_value_counts_the_scores_at_least_as_high_and_rarity_never_falls(real, score):
    calibration = Calibration(np.array(real, float), np.zeros(1), {})
    assert calibration.p_value(np.array([score]))[0] == (sum(r >= score for r in real) + 1) / (len(real) + 1)
    assert (np.diff(calibration.rarity(np.linspace(-7, 7, 57))) >= 0).all()


def test_a_wild_score_is_no_rarer_than_its_rank():
    calibration = Calibration(np.append(np.arange(99.0), 1e9), np.zeros(1), {})
    assert calibration.rarity(np.array([98, 1e9])) == pytest.approx(-np.log10([0.015, 0.005]))


def test_the_ensemble_catches_what_only_one_member_sees():
    wrong_way = voyage([(10, 10), (0, -2), (-10, -10)], 1)
    model = train(TRAFFIC, Settings(("habits", "dbscan"), DBSCAN.encoding)).model
    run = model.assess(tracks(wrong_way))
    assert model.chosen == "ensemble"
    assert run.table("dbscan")["p_value"][0] > 0.2
    assert run.table()["p_value"][0] < 0.05
    assert run.table()["reason"][0] == run.table("habits")["reason"][0]


def test_left_out_trajectories_are_scored_but_not_learnt():
    traffic = tracks(
        lane_traffic(60),
        *(
            voyage(OFF_LANE, ship).with_columns(pl.col("time") + pl.duration(hours=ship))
            for ship in range(12)
        ),
    )
    odd = np.arange(len(traffic)) >= 60
    learnt, left_out = (
        train(traffic, DBSCAN, leave_out=mask).table()["score"].to_numpy() for mask in (None, odd)
    )
    assert learnt[odd].max() < np.median(learnt[~odd])
    assert left_out[odd].min() > left_out[~odd].max()


def test_a_retrain_is_due_only_when_the_traffic_has_changed():
    model, tomorrow = train(TRAFFIC, DBSCAN).model, lane_traffic(60, seed=1, first_ship=1)
    assert retrain_advice(model.score(tracks(tomorrow))) is None
    assert "traffic itself has changed" in retrain_advice(
        model.score(tracks(tomorrow.with_columns(pl.col("lon") + 0.05)))
    )
    assert "outside the model's area" in retrain_advice(
        model.score(tracks(tomorrow.with_columns(pl.col("lon") + 5)))
    )


def test_rounded_positions_do_not_give_planted_manoeuvres_away_in_4d():
    def caught(decimals):
        traffic = tracks(lane_traffic(60).with_columns(pl.col("lat", "lon").round(decimals)))
        model = train(traffic, Settings(("dbscan",), Encoding("kmeans", "gauss", 50, dims=4))).model
        return model.calibrations["dbscan"].at(model.calibrations["dbscan"].share_threshold(0.05)).manoeuvres

    fine, coarse = caught(6), caught(2)
    assert fine["wrong_way"] > 0.9
    assert np.mean(list(coarse.values())) <= np.mean(list(fine.values()))
