"""What every detector promises."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from trajad_core.features.views import Features
from trajad_core.progress import Progress, silent

# Optional columns of a table of trajectories.
UNFINISHED = "unfinished"  # the voyage goes on past its last fix
SHIP_KEY = "ship_key"  # the hash by which Local habits knows a ship, where its MMSI is no longer known


@dataclass(frozen=True)
class Findings:
    """One entry per trajectory: how odd, where and why."""

    score: np.ndarray
    odd_start_s: np.ndarray
    odd_end_s: np.ndarray
    reason: list[str]
    sign: list[str | None]  # what sort of oddness leads; None from a detector that tells no sorts apart
    figures: dict[str, np.ndarray] = field(default_factory=dict)  # what the reason is made from; may be NaN

    @classmethod
    def joined(cls, parts: Iterable[tuple[np.ndarray, Findings]], count: int) -> Findings:
        """From the findings on some rows each, which together cover `count` trajectories."""
        numbers, words = np.empty((3, count)), np.empty((2, count), object)
        figures: dict[str, np.ndarray] = defaultdict(lambda: np.full(count, np.nan))
        for rows, found in parts:
            for name, values in found.figures.items():
                figures[name][rows] = values
            numbers[:, rows] = found.score, found.odd_start_s, found.odd_end_s
            words[:, rows] = found.reason, found.sign
        return cls(numbers[0], numbers[1], numbers[2], words[0].tolist(), words[1].tolist(), dict(figures))


@dataclass
class Detector(ABC):
    """Settings are constructor fields (JSON values); all that `fit` learns goes into `learnt`, by name.

    Those two are what a model file stores. A score is finite, higher is odder, repeatable from
    `seed`, and depends only on what was learnt and on that one trajectory.
    """

    # True: the detector itself never judges a trajectory by that trajectory's own fixes, so it is
    # fitted once. False: the model fits one copy per fold.
    leaves_own_out: ClassVar[bool] = False
    # Raise it with any change to what is learnt or to a score. Stored detectors of a lower version are
    # then fitted again, from the tracks that their model file keeps.
    version: ClassVar[int] = 1

    seed: int = 0
    learnt: dict[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)

    def settings(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init and f.name != "learnt"}

    @abstractmethod
    def fit(self, features: Features, progress: Progress = silent) -> None: ...

    @abstractmethod
    def score(self, features: Features) -> np.ndarray: ...

    @abstractmethod
    def explain(self, features: Features) -> Findings:
        """The same scores, with the stretch and the reason behind each."""

    def rarity(self, score: np.ndarray, training_scores: np.ndarray) -> np.ndarray | None:
        """-log10 of the share of ordinary passages that score as high. None: count it in training."""
        return None
