"""What detectors see of a set of trajectories."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from trajad_core.ais.trajectories import Trajectories
from trajad_core.computing import computed_once
from trajad_core.errors import TrajadError
from trajad_core.features import representations
from trajad_core.features.choices import Encoding
from trajad_core.features.points import Points, Scaling
from trajad_core.features.representations import represent

View = TypeVar("View")
MOST_TO_CLUSTER = 5000  # trajectories whose points a clustering DPD samples from


@dataclass(frozen=True, eq=False)
class Space:
    """The fixed frame in which a model describes any trajectory."""

    scaling: Scaling
    encoding: Encoding
    diagnostic: np.ndarray  # a row per diagnostic point; empty when no detector reads vectors

    @classmethod
    def fit(cls, trajectories: Trajectories, encoding: Encoding, seed: int, vectors: bool = True) -> Space:
        space = cls(Scaling.fit(trajectories), encoding, np.empty((0, 2)))
        if not vectors:
            return space
        traffic = space.diagnostic
        if encoding.dpd in representations.CLUSTERED:
            rows = np.arange(0, len(trajectories), 1 + len(trajectories) // MOST_TO_CLUSTER)
            traffic = space.scaling.points(trajectories.take(rows), encoding.dims).values
        return replace(space, diagnostic=representations.place(encoding, traffic, seed))


class Features:
    """Trajectories, their scaled points and their vectors, each computed once and only if asked for.

    Points and vectors need the `space` that was fitted on the training traffic. Local habits reads neither.
    """

    def __init__(self, trajectories: Trajectories, space: Space | None = None) -> None:
        self.trajectories = trajectories
        self._space = space
        self._views: dict[Callable[[Trajectories], Any], Any] = {}

    def __len__(self) -> int:
        return len(self.trajectories)

    @computed_once
    def space(self) -> Space:
        if self._space is None:
            raise TrajadError(
                "Points and vectors mean nothing outside the frame of the training traffic. "
                "Use Features(trajectories, model.space), or trajad_core.Representation."
            )
        return self._space

    @computed_once
    def points(self) -> Points:
        return self.space.scaling.points(self.trajectories, self.space.encoding.dims)

    @computed_once
    def vectors(self) -> np.ndarray:
        encoding = self.space.encoding
        return represent(self.points, self.space.diagnostic, encoding.representation, encoding.sigma)

    def derived(self, read: Callable[[Trajectories], View]) -> View:
        """A detector's own view of the trajectories, kept so that fitting and scoring share it."""
        if read not in self._views:
            self._views[read] = read(self.trajectories)
        return self._views[read]

    def take(self, rows: np.ndarray) -> Features:
        """Some of the trajectories. The views are computed for the whole, so folds share that work."""
        return self if np.array_equal(rows, np.arange(len(self))) else _Subset(self, rows)


class _Subset(Features):
    def __init__(self, whole: Features, rows: np.ndarray) -> None:
        self._whole, self._rows, self._views = whole, rows, {}

    def __len__(self) -> int:
        return len(self._rows)

    @computed_once
    def space(self) -> Space:
        return self._whole.space

    @computed_once
    def trajectories(self) -> Trajectories:
        return self._whole.trajectories.take(self._rows)

    @computed_once
    def points(self) -> Points:
        return self._whole.points.take(self._rows)

    @computed_once
    def vectors(self) -> np.ndarray:
        return self._whole.vectors[self._rows]
