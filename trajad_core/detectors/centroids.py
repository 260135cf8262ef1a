"""K-means and the SOM: normal means near the centre of a cluster that is not sparse."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from trajad_core.detectors.vector import VectorDetector, distance, is_binary
from trajad_core.features.clustering import kmeans_centres, nearest, som_centres, subsample
from trajad_core.features.views import Features
from trajad_core.progress import Progress, silent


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
