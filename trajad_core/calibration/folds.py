"""No trajectory is scored by a detector that trained on it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from trajad_core.ais.trajectories import Trajectories
from trajad_core.detectors.contract import Detector, Findings
from trajad_core.errors import TrajadError
from trajad_core.features.views import Features
from trajad_core.progress import Progress, part, silent
from trajad_core.units import DAY_S

FOLDS = 5
FEWEST_TO_FIT = 2


def fold_of(trajectories: Trajectories, folds: int = FOLDS) -> np.ndarray:
    """A hash of ship and day of departure. Stored models rely on it never changing."""
    days = (trajectories.time_s[trajectories.offsets[:-1]] // DAY_S).astype(np.int64).tolist()
    keys = (f"{ship}/{day}".encode() for ship, day in zip(trajectories.table["mmsi"], days, strict=True))
    return np.array([int.from_bytes(hashlib.sha256(key).digest()[:4]) % folds for key in keys], np.int64)


@dataclass(frozen=True)
class Folded:
    """Copy i was fitted without fold i and scores only fold i, today and in any later file."""

    copies: list[Detector]

    @classmethod
    def fit(cls, build: Callable[[], Detector], features: Features, progress: Progress = silent) -> Folded:
        if (single := build()).leaves_own_out:
            single.fit(features, progress)
            return cls([single])
        fold = fold_of(features.trajectories)
        if len(fold) - np.bincount(fold).max() < FEWEST_TO_FIT:
            raise TrajadError(
                "These trajectories come from too few ships and days to score each with a detector that "
                "has not seen it. Load more ships or more days."
            )
        copies = [build() for _ in range(FOLDS)]
        for i, copy in enumerate(copies):
            step = part(progress, i / FOLDS, (i + 1) / FOLDS)
            step(0, f"Fitting fold {i + 1} of {FOLDS}")
            copy.fit(features.take(np.flatnonzero(fold != i)), step)
        return cls(copies)

    def shares(self, features: Features) -> Iterator[tuple[Detector, np.ndarray]]:
        """Each copy that has work, with the rows that it scores."""
        fold = fold_of(features.trajectories, len(self.copies))
        for i in np.unique(fold):
            yield self.copies[i], np.flatnonzero(fold == i)

    def score(self, features: Features) -> np.ndarray:
        score = np.empty(len(features))
        for copy, rows in self.shares(features):
            score[rows] = copy.score(features.take(rows))
        return score

    def explain(self, features: Features) -> Findings:
        parts = ((rows, copy.explain(features.take(rows))) for copy, rows in self.shares(features))
        return Findings.joined(parts, len(features))
