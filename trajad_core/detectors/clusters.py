"""The paper's clustering detectors: K-means, the SOM, DBSCAN and the Gaussian mixture."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from trajad_core.detectors.vector import VectorDetector, distance, is_binary
from trajad_core.features.clustering import BLOCK_CELLS, kmeans_centres, nearest, som_centres, subsample
from trajad_core.features.views import Features
from trajad_core.progress import Progress, silent

# K-means and the SOM: normal means near the centre of a cluster that is not sparse.


def dense_clusters(sizes: np.ndarray) -> np.ndarray:
    """Which clusters are normal. Under three members, or a tenth of the mean size, is sparse."""
    return sizes >= min(max(3, 0.1 * sizes.mean()), sizes.max())


@dataclass
class CentroidDetector(VectorDetector):
    clusters: int | None = None  # None: twice the square root of the number of trajectories
    most: int = 10_000  # trajectories clustered

    @abstractmethod
    def centres(self, rows: np.ndarray, count: int, progress: Progress) -> np.ndarray: ...

    def fit(self, features: Features, progress: Progress = silent) -> None:
        rows = subsample(features.vectors, self.most, self.seed)
        count = self.clusters or min(round(2 * len(rows) ** 0.5), max(1, len(rows) // 4))
        centres = self.centres(rows, min(count, len(rows)), progress)
        if is_binary(features):
            centres = centres.round()  # the majority barcode is the centre under the Hamming metric
        sizes = np.bincount(nearest(rows, centres), minlength=len(centres))
        self.learnt = {"centres": centres[dense_clusters(sizes)]}

    def judge(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        centres = self.learnt["centres"].astype(np.float64)
        expected = centres[nearest(features.vectors, centres)]
        return distance(features, expected), expected


@dataclass
class KMeans(CentroidDetector):
    def centres(self, rows: np.ndarray, count: int, progress: Progress) -> np.ndarray:
        return kmeans_centres(rows, count, self.seed)


@dataclass
class Som(CentroidDetector):
    def centres(self, rows: np.ndarray, count: int, progress: Progress) -> np.ndarray:
        return som_centres(rows, count, self.seed, progress=progress)


# DBSCAN as a detector: the score is the least ε at which DBSCAN would put a trajectory in a cluster.
#
# So a threshold on the score is DBSCAN's ε, and what it flags is DBSCAN's noise.


def _squared_gaps(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """On barcodes these are the Hamming distances."""
    gaps = rows @ others.T
    gaps *= -2
    gaps += np.einsum("ij,ij->i", rows, rows)[:, None]
    gaps += np.einsum("ij,ij->i", others, others)
    return gaps


@dataclass
class Dbscan(VectorDetector):
    min_points: int = 3  # within ε of a core point, itself included
    most: int = 3000  # trajectories compared pairwise

    def fit(self, features: Features, progress: Progress = silent) -> None:
        sample = subsample(features.vectors, self.most, self.seed)
        rows = sample.astype(np.float64)
        rank = min(self.min_points, len(rows)) - 1
        reach = np.partition(_squared_gaps(rows, rows), rank, axis=1)[:, rank]
        self.learnt = {"rows": sample, "squared_reach": np.maximum(reach, 0)}  # each is core from that ε up

    def judge(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        known = self.learnt["rows"].astype(np.float64)
        squared, core = np.empty(len(features.vectors)), np.empty(len(features.vectors), np.intp)
        block = max(1, BLOCK_CELLS // len(known))
        for start in range(0, len(features.vectors), block):
            some = slice(start, start + block)
            needed = _squared_gaps(features.vectors[some].astype(np.float64), known)
            np.maximum(needed, self.learnt["squared_reach"], out=needed)
            squared[some], core[some] = needed.min(axis=1), needed.argmin(axis=1)
        return squared if is_binary(features) else np.sqrt(squared), self.learnt["rows"][core]


# A Gaussian mixture over the vectors: the paper's equations 1 to 3, in logs.
#
# There are more dimensions than trajectories, so covariances are regularised: each is full along the
# traffic's main axes and has one shared variance in all other directions.


@dataclass
class Gmm(VectorDetector):
    components: int | None = None  # None: half the square root of the number of trajectories, up to 20
    axes: int = 20
    most: int = 5000  # trajectories fitted on

    def fit(self, features: Features, progress: Progress = silent) -> None:
        from sklearn.mixture import GaussianMixture

        rows = subsample(features.vectors, self.most, self.seed).astype(np.float64)
        mean = rows.mean(axis=0)
        rows -= mean
        variances, directions = np.linalg.eigh(rows.T @ rows / len(rows))
        kept = max(1, min(self.axes, len(mean) // 2, len(rows) // 4))
        axes = directions[:, -kept:]
        # The floor holds when the main axes explain everything, as with a few identical routes.
        rest_variance = max(variances[:-kept].mean(), 0.01 * variances.mean(), 1e-12)
        count = min(self.components or int(np.clip(len(rows) ** 0.5 / 2, 1, 20)), len(rows))
        mixture = GaussianMixture(count, reg_covar=4 * rest_variance, max_iter=30, random_state=self.seed)
        with warnings.catch_warnings(action="ignore"):  # repeated rows and early stops are both expected
            sizes = np.bincount(mixture.fit_predict(rows @ axes), minlength=count)
        filled = sizes > 0
        self.learnt = {
            "mean": mean,
            "axes": axes,
            "rest_variance": np.array([rest_variance]),
            "centres": mixture.means_[filled],
            "whitening": mixture.precisions_cholesky_[filled],
            "sizes": sizes[filled],
        }

    def judge(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        mean, axes, centres, sizes = (self.learnt[key] for key in ("mean", "axes", "centres", "sizes"))
        rest_variance = self.learnt["rest_variance"][0]
        rows = features.vectors - mean
        along = rows @ axes
        rest = np.square(rows - along @ axes.T).sum(axis=1) / rest_variance
        shared = rest + (len(mean) - axes.shape[1]) * np.log(rest_variance) + len(mean) * np.log(2 * np.pi)
        log_density = np.column_stack(  # equation 3
            [
                np.log(np.diag(whitening)).sum()
                - (np.square((along - centre) @ whitening).sum(1) + shared) / 2
                for centre, whitening in zip(centres, self.learnt["whitening"], strict=True)
            ]
        )

        def log_mixture(clusters: np.ndarray) -> np.ndarray:  # equations 1 and 2
            weights = sizes[clusters] / sizes[clusters].sum()
            return np.logaddexp.reduce(log_density[:, clusters] + np.log(weights), axis=1)

        normal = dense_clusters(sizes)
        log_normal, log_abnormal = log_mixture(normal), log_mixture(~normal)
        # Normal needs f_N above the threshold and above f_A: falling short of either raises the score.
        score = np.maximum(log_abnormal - log_normal, 0) - log_normal
        return score, mean + centres[normal][log_density[:, normal].argmax(axis=1)] @ axes.T
