"""What a score means: against real traffic, random trajectories and realistic manoeuvres."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from trajad_core.computing import computed_once

REVIEW_SHARE = 0.02  # of the traffic: where our own detectors' threshold starts


@dataclass(frozen=True)
class Caught:
    """What one threshold flags. A score equal to the threshold is flagged."""

    real_flagged: int
    random_flagged: int
    random_total: int
    manoeuvres: dict[str, float]  # kind -> share caught


@dataclass(frozen=True, eq=False)
class Calibration:
    real: np.ndarray  # the training trajectories, each scored by a detector that had not seen it
    random: np.ndarray
    manoeuvres: dict[str, np.ndarray]  # simulated, planted in training trajectories

    @computed_once
    def _rising(self) -> np.ndarray:
        return np.sort(self.real)

    @property
    def random_threshold(self) -> float:
        """The paper's rule: the highest threshold that flags every random trajectory."""
        return float(self.random.min())

    def share_threshold(self, share: float) -> float:
        return threshold_for_share(self._rising, share)

    def lowest_threshold_within(self, share: float) -> float:
        """The lowest threshold that flags no more than this share of the traffic, even on a tie."""
        highest_spared = self._rising[-1 - int(share * len(self.real))]
        return float(highest_spared + 4 * _rounding(highest_spared) + 1e-12)

    def matching(self, other: Calibration, threshold: float) -> float:
        """The threshold that flags the share of the traffic that `threshold` flags on another scale."""
        if share := flagged(other.real, threshold).mean():
            return self.share_threshold(share)
        return self.lowest_threshold_within(0) + float(threshold - other.real.max())

    def p_value(self, score: np.ndarray) -> np.ndarray:
        """Conformal: the share of ordinary trajectories, this one included, that score at least as high."""
        as_high = len(self.real) - np.searchsorted(self._rising, score - _rounding(score))
        return (as_high + 1) / (len(self.real) + 1)

    def rarity(self, score: np.ndarray) -> np.ndarray:
        """The ensemble's common scale: -log10 of the share of traffic that scores as high.

        Beyond the top of the traffic it rises slowly, or one detector's wild scores would drown the rest.
        """
        levels, counts = np.unique(self._rising, return_counts=True)
        rarities = -np.log10((len(self.real) - np.cumsum(counts) + counts / 2) / len(self.real))
        knee = np.quantile(self._rising, 0.95)
        excess = self._rising[self._rising > knee] - knee
        halving = np.median(excess) if len(excess) else max(float(np.ptp(levels)), 1.0)
        beyond = np.log1p(np.maximum(score - levels[-1], 0) / halving) * np.log10(2)
        return np.interp(score, levels, rarities) + beyond

    def at(self, threshold: float) -> Caught:
        return Caught(
            int(flagged(self.real, threshold).sum()),
            int(flagged(self.random, threshold).sum()),
            len(self.random),
            {kind: float(flagged(scores, threshold).mean()) for kind, scores in self.manoeuvres.items()},
        )


def flagged(score: np.ndarray, threshold: float) -> np.ndarray:
    return score >= threshold - _rounding(threshold)


def threshold_for_share(rising: np.ndarray, share: float) -> float:
    """The threshold that flags this share of some sorted scores: at least one, and more only on a tie."""
    return float(rising[-int(np.clip(round(share * len(rising)), 1, len(rising)))])


def _rounding(score: np.ndarray | float) -> np.ndarray:
    """A score's last digits vary with the batch it is computed in; that must not cross a threshold."""
    return 1e-6 * np.abs(score)
