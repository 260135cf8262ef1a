from dataclasses import replace

import numpy as np
import pytest
from seas import OFF_LANE, lane_traffic, tracks
from simulated import voyage
from sklearn.cluster import DBSCAN

from trajad_core.detectors import catalogue
from trajad_core.features.choices import Encoding
from trajad_core.features.views import Features, Space
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.study.cell import HELD_OUT, PAPER_WAY
from trajad_core.study.trial import Trials


@pytest.fixture(scope="module")
def traffic():
    return tracks(lane_traffic(30), voyage(OFF_LANE, 7))


@pytest.fixture(scope="module")
def trials(traffic):
    return Trials(traffic)


@pytest.mark.parametrize(
    "settings",
    [
        Settings(("dbscan",), Encoding("regular", "simp", 100)),
        Settings(("kmeans",), Encoding("kmeans", "gauss", 100, 0.5, dims=4), seed=3),
        Settings(("habits",)),
    ],
    ids=lambda settings: settings.title,
)
def test_a_cell_holds_the_scores_that_training_its_setting_gives(traffic, trials, settings):
    [tried] = trials.attempt([settings])
    trained = train(traffic, settings).model.calibrations[settings.detectors[0]]
    np.testing.assert_allclose(tried.scores[HELD_OUT.column].real, trained.real, rtol=1e-5)
    np.testing.assert_allclose(tried.scores[HELD_OUT.column].random, trained.random, rtol=1e-5)
    assert tried.outcome.false_positives_held_out == (trained.real >= trained.random.min()).sum()


def test_the_papers_way_hides_a_memorised_track_and_uses_other_random_tracks(trials):
    [tried] = trials.attempt([Settings(("ae",), Encoding(k=100))])
    paper_way, held_out = tried.scores[PAPER_WAY.column], tried.scores[HELD_OUT.column]
    assert paper_way.real[-1] < held_out.real[-1] / 3
    assert abs(np.corrcoef(paper_way.random, held_out.random)[0, 1]) < 0.5


def test_rounded_positions_do_not_pass_for_manoeuvres_caught():
    traffic = tracks(lane_traffic(40))
    coarse = replace(traffic, lat=traffic.lat.round(2), lon=traffic.lon.round(2))  # reported speeds stay true
    cell = Settings(("dbscan",), Encoding("rand", "dist", 100, dims=4))
    [sharp], [blurred] = Trials(traffic).attempt([cell]), Trials(coarse).attempt([cell])
    assert blurred.outcome.manoeuvres_caught < sharp.outcome.manoeuvres_caught < 0.99


def test_a_setting_that_the_data_cannot_support_says_why_and_spares_the_rest(trials):
    too_many, fine = (Settings(("dbscan",), Encoding("kmeans", k=k)) for k in (100_000, 25))
    failed, ran = trials.attempt([too_many, fine])
    assert "Lower K" in failed.outcome.problem
    assert ran.outcome.problem is None
    assert ran.outcome.rank < failed.outcome.rank


@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_a_threshold_on_the_dbscan_score_is_dbscans_epsilon(traffic, share):
    features = Features(traffic, Space.fit(traffic, Encoding(representation="dist", k=25), seed=0))
    detector = catalogue.build("dbscan")
    detector.fit(features)
    score = detector.score(features)
    epsilon = np.quantile(score, share) * 1.001
    noise = DBSCAN(epsilon, min_samples=detector.min_points).fit_predict(features.vectors) == -1
    assert (score > epsilon).tolist() == noise.tolist()
