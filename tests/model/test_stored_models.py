"""Models that earlier versions saved. stored/make.py makes them."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from seas import lane_traffic, tracks

from trajad_core.ais.trajectories import Trajectories
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.detectors.clusters import KMeans
from trajad_core.detectors.habits import Habits
from trajad_core.errors import TrajadError
from trajad_core.features.views import Features
from trajad_core.model import file, training
from trajad_core.model.settings import Settings
from trajad_core.model.training import train

FOLDER = Path(__file__).parent / "stored"
STORED = sorted(FOLDER.glob("*.trajad"))
TRAFFIC = Trajectories.from_fixes(pl.read_parquet(FOLDER / "traffic.parquet"))
TUNED_SHARE = 0.1
opened = cache(file.load)


def scores_then(path):
    return pl.read_parquet(path.with_suffix(".parquet"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_detector_scores_as_it_did_or_has_a_new_version(path):
    model, then = opened(path), scores_then(path)
    now = model.assess(TRAFFIC).scores
    for name in set(then.columns) - set(model.replaced):
        np.testing.assert_allclose(now[name]["score"], then[name], rtol=2e-3, atol=2e-3, err_msg=name)


def test_the_newest_stored_model_is_up_to_date_and_local_habits_still_learns_the_same():
    model = opened(STORED[-1])
    assert not model.replaced and not model.notes and set(model.detectors) == set(DETECTORS)
    habits = Habits()
    habits.fit(Features(TRAFFIC))
    assert len(habits.learnt["all/atlas/home_waters"]) > 10
    inside = model.space.scaling.area.outside_share(TRAFFIC) < 0.5
    score = habits.score(Features(TRAFFIC))
    np.testing.assert_allclose(score[inside], scores_then(STORED[-1])["habits"].filter(inside), atol=0.01)


def test_a_released_model_is_refitted_from_its_atlas_and_keeps_its_tuned_share():
    model = opened(FOLDER / "format1-habits1.trajad")
    assert set(model.replaced) == {"habits", "ensemble"} and model.chosen == "habits"
    assert "Local habits has changed" in model.notes[0]
    run = model.assess(TRAFFIC)
    for name in ("habits", "ensemble", "kmeans"):
        assert run.flagged(name, model.threshold(name)).mean() == pytest.approx(TUNED_SHARE, abs=0.05), name
    retrained = scores_then(STORED[-1])["habits"]
    assert np.corrcoef(run.scores["habits"]["score"], retrained)[0, 1] > 0.75


def test_a_released_models_calibration_matches_the_random_tracks_that_it_shows():
    model = opened(FOLDER / "format1-habits1.trajad")
    now = model.assess(model.random_trajectories()).scores
    for name, calibration in model.calibrations.items():
        np.testing.assert_allclose(now[name]["score"], calibration.random, rtol=5e-3, err_msg=name)


def test_an_outdated_detector_is_refitted_once_from_the_file_alone(monkeypatch, tmp_path):
    traffic = tracks(lane_traffic(60))
    model = train(traffic, Settings(("kmeans",))).model
    kept_elsewhere = {"kmeans": model.calibrations["kmeans"].share_threshold(0.2)}
    model.save(tmp_path / "m.trajad")
    judge = KMeans.judge
    monkeypatch.setattr(KMeans, "version", 2)
    monkeypatch.setattr(
        KMeans, "judge", lambda self, features: (100 * (both := judge(self, features))[0], both[1])
    )

    refitted = file.load(tmp_path / "m.trajad")
    refitted = refitted.with_tuning("kmeans", refitted.carried_over(kept_elsewhere))
    assert refitted.threshold() == pytest.approx(100 * kept_elsewhere["kmeans"])
    again = file.from_bytes(file.to_bytes(refitted))
    assert not again.replaced and again.tuned == refitted.tuned and "K-means has changed" in again.notes[0]

    newer = file.to_bytes(refitted)
    monkeypatch.setattr(KMeans, "version", 1)
    with pytest.raises(TrajadError, match="newer K-means"):
        file.from_bytes(newer)


@pytest.mark.parametrize("most", [20_000, 2_000])
def test_the_kept_tracks_are_bounded_and_hold_no_names(monkeypatch, most):
    monkeypatch.setattr(training, "MOST_KEPT_FIXES", most)
    traffic = tracks(lane_traffic(300))
    traffic = replace(traffic, table=traffic.table.with_columns(name=pl.lit("SECRET")))
    reopened = file.unpacked(*file.packed(training.kept_of(traffic, seed=0)))
    assert len(reopened) == training.FEWEST_KEPT
    assert most / 2 < len(reopened.lat) <= most + 2 * len(reopened)
    assert reopened.table["name"].is_null().all()
