"""One detector's scores in the order and on the scale that the Map page shows them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trajad_core.calibration.thresholds import Calibration
from trajad_core.computing import computed_once
from trajad_core.features.points import MOSTLY_OUTSIDE
from trajad_core.model.model import Run
from trajad_core.services.opened import Data, kept
from trajad_core.study.advice import NEAR_CHANCE
from trajad_core.study.cell import REVIEWED_SHARE

BINS = 48


@dataclass(frozen=True)
class ScoreAxis:
    """Places scores on 0..1: evenly among ordinary traffic, logarithmically far beyond it."""

    middle: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, real: np.ndarray, others: np.ndarray) -> "ScoreAxis":
        lowest, highest = min(real.min(), others.min()), max(real.max(), others.max())
        middle, upper = np.quantile(real, [0.5, 0.9])
        spread = (upper - middle) or (highest - lowest) / 10 or 1.0
        low, high = np.arcsinh((np.array([lowest, highest]) - middle) / spread)
        # The right end lies past the top score, where nothing is flagged.
        return cls(float(middle), float(spread), float(low), float(high + max(0.02 * (high - low), 0.01)))

    def place(self, score: np.ndarray | float) -> np.ndarray:
        bent = np.arcsinh((np.asarray(score) - self.middle) / self.spread)
        return np.clip((bent - self.low) / (self.high - self.low), 0, 1)

    def score_at(self, place: float) -> float:
        return float(self.middle + self.spread * np.sinh(self.low + place * (self.high - self.low)))


@dataclass(frozen=True, eq=False)
class Ranking:
    run: Run
    detector: str
    order: np.ndarray  # table rows, oddest first; whatever the threshold, the flagged ones lead
    rank: np.ndarray  # each row's place in `order`
    table: pl.DataFrame  # the run's table in that order
    axis: ScoreAxis

    @property
    def calibration(self) -> Calibration:
        return self.run.model.calibrations[self.detector]

    @computed_once
    def is_weak(self) -> bool:
        """By the measure that Compare recommends on, so that the two pages never disagree."""
        planted = list(self.calibration.manoeuvres.values())
        if not planted:
            return False
        return bool(
            np.mean(self.calibration.p_value(np.concatenate(planted)) <= REVIEWED_SHARE) <= NEAR_CHANCE
        )

    @computed_once
    def histograms(self) -> dict[str, list[int]]:
        """Real and random scores, counted along the axis."""
        scores = {
            "real": self.table["score"].to_numpy(),
            "random": self.calibration.random,
        }
        return {
            name: np.histogram(self.axis.place(each), BINS, (0, 1))[0].tolist()
            for name, each in scores.items()
        }

    def flagged_count(self, threshold: float) -> int:
        return int(self.run.flagged(self.detector, threshold).sum())

    def threshold_for(self, share: float, flagged_now: int) -> float:
        """The threshold that flags this share, and none at 0. Tied scores give way as the share moves."""
        falling = np.sort(self.table["score"].to_numpy())[::-1]
        count = round(share * len(falling))
        if count >= max(flagged_now, 1):
            return float(falling[count - 1])
        higher = falling[falling > falling[count]]  # than the first score that is to pass
        return float(higher[-1]) if len(higher) else self.axis.score_at(1)


@kept(4)
def ranking_of(data: Data, run: Run, detector: str) -> Ranking:
    table = run.table(detector).drop("flagged")
    score = table["score"].to_numpy()
    order = np.lexsort((-score, table["outside_share"].to_numpy() <= MOSTLY_OUTSIDE))
    # The threshold too: in new data every score may lie above it.
    axis = ScoreAxis.of(
        score, np.append(run.model.calibrations[detector].random, run.model.default_threshold(detector))
    )
    return Ranking(run, detector, order, np.argsort(order), table[order], axis)
