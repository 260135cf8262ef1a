"""Each of the paper's detectors against its definition."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from seas import lane_traffic, tracks

from trajad_core.detectors.autoencoder import AutoEncoder
from trajad_core.detectors.catalogue import build
from trajad_core.features.choices import Encoding
from trajad_core.features.views import Features, Space


def given_vectors(vectors, representation="gauss"):
    space = SimpleNamespace(encoding=Encoding(representation=representation))
    return SimpleNamespace(vectors=np.asarray(vectors, np.float32), space=space)


def fitted(name, features, **settings):
    detector = build(name, **settings)
    detector.fit(features)
    return detector


def blobs(sizes, seed=0, dims=8):
    rng = np.random.default_rng(seed)
    return np.vstack([rng.normal(5 * np.eye(dims)[i], 0.2, (size, dims)) for i, size in enumerate(sizes)])


@pytest.mark.parametrize(
    ("k", "depth", "layers"),
    [
        (25, 1, [25, 10, 25]),
        (100, 1, [100, 40, 100]),
        (400, 1, [400, 100, 400]),
        (400, 2, [400, 200, 100, 200, 400]),
    ],
)
def test_the_auto_encoder_has_the_papers_layers(k, depth, layers):
    detector = AutoEncoder(depth=depth, steps=1)
    detector.fit(given_vectors(blobs([5], dims=k)))
    matrices = [array for array in detector.learnt.values() if array.ndim == 2]
    assert [matrices[0].shape[0], *(matrix.shape[1] for matrix in matrices)] == layers


def test_the_gmm_score_follows_equations_1_to_3():
    features = given_vectors(blobs([50, 30, 2]))
    detector = fitted("gmm", features, components=3)
    learnt = SimpleNamespace(**detector.learnt)
    assert sorted(learnt.sizes) == [2, 30, 50]
    rest = learnt.rest_variance * (np.eye(8) - learnt.axes @ learnt.axes.T)
    log_normal, log_abnormal = [], []
    for centre, whitening, size in zip(learnt.centres, learnt.whitening, learnt.sizes, strict=True):
        covariance = learnt.axes @ np.linalg.inv(whitening @ whitening.T) @ learnt.axes.T + rest
        log_g = multivariate_normal(learnt.mean + learnt.axes @ centre, covariance).logpdf(features.vectors)
        log_abnormal.append(log_g) if size == 2 else log_normal.append(log_g + np.log(size / 80))
    f_n, f_a = np.logaddexp(*log_normal), log_abnormal[0]
    assert (f_a > f_n).tolist() == [False] * 80 + [True] * 2
    np.testing.assert_allclose(
        detector.score(features), -f_n + np.maximum(f_a - f_n, 0), rtol=1e-6, atol=1e-6
    )


@pytest.mark.parametrize("name", ["kmeans", "som"])
def test_a_sparse_cluster_is_not_normal(name):
    features = given_vectors(blobs([50, 50, 2]))
    score = fitted(name, features, clusters=9).score(features)
    assert score[-2:].min() > 5 * score[:-2].max()


@pytest.mark.parametrize("name", ["kmeans", "som", "dbscan"])
def test_barcodes_are_compared_by_hamming_distance(name):
    routes = np.array([[1, 1, 1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1, 1, 1]])
    detector = fitted(name, given_vectors(np.repeat(routes, 20, axis=0), "simp"))
    asked = np.array([routes[0], [1, 1, 0, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 1, 1, 1]])
    assert (
        detector.score(given_vectors(asked, "simp")).tolist()
        == (8 * cdist(asked, routes, "hamming")).min(1).tolist()
    )


@pytest.mark.parametrize("name", ["rnn", "lstm"])
def test_a_recurrent_score_is_the_worst_window_of_errors_that_beat_standing_still(name):
    seen = tracks(lane_traffic(20))
    space = Space.fit(seen, Encoding(), seed=0)
    detector = fitted(name, Features(seen, space))
    unseen = Features(tracks(lane_traffic(20, seed=1)), space).take(np.array([0]))
    steps = detector.steps(unseen.points)
    error = np.linalg.norm(detector.predict(steps) - steps.moves, axis=1)[1:-1]
    assert error.mean() < 0.2 * np.linalg.norm(steps.moves, axis=1).mean()
    assert detector.score(unseen)[0] == pytest.approx(
        max(error[i : i + 10].sum() for i in range(len(error))), rel=1e-5
    )
