import numpy as np
import polars as pl
import pytest
from seas import OFF_LANE, lane_traffic, tracks
from simulated import voyage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline

from trajad_core.ais.loading import load
from trajad_core.errors import TrajadError
from trajad_core.features.transformer import Representation
from trajad_core.features.views import Features

REPORTS = lane_traffic(30)


def test_new_data_is_described_in_the_frame_of_the_old():
    representation = Representation(representation="gauss", k=25)
    vectors = representation.fit_transform(REPORTS)
    assert vectors.shape == (30, 25)
    one_lane = REPORTS.filter(pl.col("mmsi").cast(int) % 2 == 0)
    for source in (one_lane.to_pandas(), load(one_lane), load(one_lane).trajectories):
        np.testing.assert_allclose(representation.transform(source), vectors[::2], atol=1e-6)


def test_it_feeds_a_scikit_learn_detector():
    pipeline = clone(
        make_pipeline(Representation(representation="dist", k=25), LocalOutlierFactor(5, novelty=True))
    ).fit(REPORTS)
    new = pl.concat([lane_traffic(4, seed=1, first_ship=1), voyage(OFF_LANE, 9)])
    assert pipeline.score_samples(tracks(new)).argmin() == 4


def test_vectors_need_a_fitted_frame():
    with pytest.raises(NotFittedError):
        Representation().transform(REPORTS)
    with pytest.raises(TrajadError, match=r"model\.space"):
        _ = Features(tracks(REPORTS)).vectors
