"""The paper's vectors as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import Trajectories
from trajad_core.errors import TrajadError
from trajad_core.features.choices import Encoding
from trajad_core.features.views import Features, Space


class Representation(TransformerMixin, BaseEstimator):
    """Each trajectory as a row of K numbers, for any scikit-learn or PyOD detector.

    `fit` fixes the area, the diagnostic points and how reports are split into trajectories. `transform`
    changes none of them, so a column means the same in every later file. Both take whatever
    `trajad_core.read` takes or returns. Rows are in the order of `traffic.trajectories.table`.

    Parameters
    ----------
    dpd : {"regular", "rand", "regular-n", "gmm", "kmeans", "som"}
        How the diagnostic points are placed.
    representation : {"simp", "dist", "gauss", "prob"}
        What is measured at each of them.
    k : int
        The number of diagnostic points. "regular" rounds it to the nearest square.
    sigma : float
        The width of "gauss" and "prob", as a share of the area's side.
    dims : {2, 4}
        Position alone, or with speed and course.
    seed : int
        The same seed places the same points.

    Examples
    --------
    >>> from trajad_core.samples import SAMPLES
    >>> Representation(representation="gauss", k=100).fit_transform(SAMPLES["gdansk"].path).shape[1]
    100
    """

    def __init__(
        self,
        dpd: str = Encoding.dpd,
        representation: str = Encoding.representation,
        k: int = Encoding.k,
        sigma: float = Encoding.sigma,
        dims: int = Encoding.dims,
        seed: int = 0,
    ) -> None:
        self.dpd, self.representation = dpd, representation
        self.k, self.sigma, self.dims, self.seed = k, sigma, dims, seed

    def fit(self, source: Any, y: object = None) -> Self:
        encoding = Encoding(self.dpd.lower(), self.representation.lower(), self.k, self.sigma, self.dims)
        encoding.check()
        trajectories = self._trajectories(source, Segmentation())
        self.space_ = Space.fit(trajectories, encoding, self.seed)
        self.segmentation_ = trajectories.segmentation
        return self

    def transform(self, source: Any) -> np.ndarray:
        check_is_fitted(self)
        return Features(self._trajectories(source, self.segmentation_), self.space_).vectors

    def fit_transform(self, source: Any, y: object = None) -> np.ndarray:
        trajectories = self._trajectories(source, Segmentation())  # read once, not twice
        return self.fit(trajectories).transform(trajectories)

    def _trajectories(self, source: Any, segmentation: Segmentation) -> Trajectories:
        if not isinstance(source, Traffic | Trajectories):
            source = load(source, ImportOptions(segmentation=segmentation))
        trajectories = source.trajectories if isinstance(source, Traffic) else source
        if not len(trajectories):
            raise TrajadError("There is no trajectory: no ship in this data moves for long enough.")
        if self.dims == 4 and not trajectories.timed:
            raise TrajadError("4D needs speeds, and this data has no times. Use 2D.")
        return trajectories
