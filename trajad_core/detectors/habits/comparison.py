"""Each probe beside its witnesses: the ships that passed nearest, and the ship's own steady passage."""

import numpy as np

from trajad_core.detectors.habits import tuning
from trajad_core.detectors.habits.atlas import NO_WITNESS
from trajad_core.detectors.habits.motion import Motion
from trajad_core.detectors.habits.runs import Runs
from trajad_core.detectors.habits.witnesses import Search

LOOSEST_NM = 10.0


class Comparison:
    """Arrays about witnesses have a row each, and a column per probe. Miles are over the atlas's scale."""

    def __init__(self, search: Search, motion: Motion, timed: bool) -> None:
        self.atlas, self.motion, self.runs, self.timed = search.atlas, motion, Runs(motion.offsets), timed
        self.rows, away_nm = search.witnesses(motion)
        self.away_nm = np.maximum(away_nm - motion.doubt_nm / self.atlas.scale, 0)
        self.nearest_nm = self.away_nm.min(axis=0)

        east, north = self.theirs("east"), self.theirs("north")
        course_gap = (east - motion.east) ** 2 + (north - motion.north) ** 2
        gap_nm2 = self.away_nm**2 + tuning.COURSE_NM**2 * course_gap
        unlike_nm = np.sqrt(gap_nm2)  # distance and difference of course in one
        rising_nm = np.sort(unlike_nm.T.copy())[:, :5].T
        self.likest_nm = rising_nm[0]
        self.traffic_nm = rising_nm[:3].mean(axis=0)  # one or two other odd ships are no traffic
        # Log of how closely ships follow each other there: lanes are tight, open water is loose.
        self.spacing = np.log(np.minimum(rising_nm[-1] - self.likest_nm, LOOSEST_NM) + tuning.SAME_TRACK_NM)

        # The mean heading of the nearest ships, whichever way they go.
        weights = self._weights(self.away_nm + tuning.SAME_TRACK_NM, power=1)
        self.flow_east, self.flow_north = _weighted(east, weights), _weighted(north, weights)

        if timed:
            gap_nm2 += (
                tuning.CRUISE_NM * (np.log1p(self.theirs("cruise_kn")) - np.log1p(motion.cruise_kn))
            ) ** 2
        # Near witnesses on the same course and of a like cruising speed count most.
        self.alike = self._weights(np.sqrt(gap_nm2) + tuning.SAME_TRACK_NM, power=2)
        self.own_weight = np.maximum(1 - self.alike.sum(axis=0), 0)
        turning = self.theirs("turning")
        self.usual_turning = _weighted(turning, self.alike)
        self.restless = _weighted(turning, self._weights(unlike_nm + 1, power=2))  # the waters around
        self.usual_circling = _weighted(self.theirs("circling"), self.alike)
        # Flatter weights, so that two ships that stop side by side do not excuse each other.
        self.usual_dip = _weighted(self.theirs("dip"), self._weights(self.away_nm + tuning.NEAR_NM, power=2))
        self.usual_slowness, self.slowness_spread = self.usual(self.theirs("slowness"), own=0)

    def theirs(self, trait: str) -> np.ndarray:
        return self.atlas.columns[trait].take(self.rows)

    def _weights(self, distance_nm: np.ndarray, power: int) -> np.ndarray:
        """They add up to less than 1. The rest is for the own passage, so it leads in thin traffic."""
        weights = (self.rows != NO_WITNESS) / distance_nm**power
        weights /= weights.sum(axis=0) + tuning.OWN_PASSAGE_NM**-power
        return weights

    def usual(self, theirs: np.ndarray, own: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Mean and spread of a log of speed, where `own` is its value at the ship's cruising speed."""
        mean = _weighted(theirs, self.alike) + self.own_weight * own
        variance = _weighted((theirs - mean) ** 2, self.alike) + self.own_weight * (own - mean) ** 2
        return mean, np.sqrt(variance) + tuning.SPEED_SPREAD

    def context(self) -> np.ndarray:
        """What sort of voyage each is, not whether it is odd: a column per trait, duration first."""
        motion, runs, first = self.motion, self.runs, self.runs.offsets[:-1]
        traits = [
            np.log1p(runs.sum(motion.under_way)),
            np.log1p(motion.extent_nm[first] / self.atlas.scale),
            runs.mean(self.spacing),
            np.log(runs.mean(self.restless) + 0.01),
            np.log(runs.mean(self.usual_dip) + 0.01),
            runs.mean(motion.routine),
        ]
        return np.column_stack(traits)


def _weighted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", values, weights)
