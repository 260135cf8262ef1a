"""Trajectories at even steps of time, with what their positions and their reported motion agree on."""

import numpy as np

from trajad_core import geo, ragged
from trajad_core.ais.resampling import Resampler
from trajad_core.ais.speeds import STOPPED_KN, UNDER_WAY_KN
from trajad_core.ais.steps import Steps
from trajad_core.ais.trajectories import Trajectories
from trajad_core.detectors.fixes import durations_s, intervals_s
from trajad_core.detectors.habits import tuning
from trajad_core.detectors.habits.runs import Runs

MINUTE_S = 60.0
FASTEST_KN = 200.0  # keeps a corrupt position from overflowing the sums
SHARPEST_TURN = np.radians(150)  # in one step; a sharper one is a report that came out of order


def longest_wait_s(trajectories: Trajectories, step_s: float) -> np.ndarray:
    """For each trajectory, the longest time between two reports that is no silence."""
    return np.maximum(tuning.SILENT_INTERVALS * intervals_s(trajectories), tuning.SILENT_STEPS * step_s)


def agree(difference_kn: np.ndarray, speed_kn: np.ndarray) -> np.ndarray:
    return np.abs(difference_kn) < tuning.AGREEMENT_SHARE * speed_kn + tuning.AGREEMENT_KN


class EvenSteps:
    """An entry per step. Directions are complex numbers: east + 1j * north."""

    def __init__(self, trajectories: Trajectories, step_s: float) -> None:
        duration_s = durations_s(trajectories)
        self.runs = runs = Runs(ragged.offsets_of(np.maximum(duration_s // step_s, 1).astype(np.int64) + 1))
        self.step_s, self.owner = step_s, ragged.owners(runs.offsets)
        elapsed_s = np.minimum((runs.index - runs.first) * step_s, runs.spread(duration_s))
        self.time_s = runs.spread(trajectories.time_s[trajectories.offsets[:-1]]) + elapsed_s
        between = Resampler.at(trajectories.offsets, trajectories.time_s, self.owner, self.time_s)
        self.lat, self.lon = between.positions(trajectories.lat, trajectories.lon)

        before, after = runs.window(1)
        self.extent_nm = Steps.of(runs.offsets, self.time_s, self.lat, self.lon).extent_nm(runs.offsets)
        self.leg = _complex(*geo.offset_nm(self.lat[before], self.lon[before], self.lat, self.lon))
        self.leg *= runs.spread(self.extent_nm > tuning.SWINGING_NM)
        self.leg_nm = np.abs(self.leg)  # from the step before; nothing for a trajectory's first
        per_hour = 3600 / np.maximum(elapsed_s[after] - elapsed_s[before], 1).astype(np.float32)
        self.velocity = (self.leg + self.leg[after] * (after > runs.index)) * per_hour
        made_good_kn = np.minimum(np.abs(self.velocity), FASTEST_KN)

        wait_s = trajectories.time_s[between.after] - trajectories.time_s[between.before]
        self.silent = wait_s > runs.spread(longest_wait_s(trajectories, step_s))
        cell_nm = runs.spread(trajectories.table["rounding_deg"].to_numpy()) * geo.NM_PER_DEGREE
        self.doubt_nm = tuning.ROUNDING_DOUBT * cell_nm

        reported_kn = np.minimum(between.values(trajectories.sog_kn), FASTEST_KN)
        self._read_speed(made_good_kn, reported_kn)
        # How long the ship went unseen: until the next report, or until it left its rounding cell.
        self.unseen_s = np.maximum(wait_s, cell_nm * 3600 / np.maximum(self.speed_kn, STOPPED_KN))
        self._read_turning(reported_kn, np.radians(between.angles(trajectories.cog_deg)))

    def _read_speed(self, made_good_kn: np.ndarray, reported_kn: np.ndarray) -> None:
        """Where the reported speed is right on average, a change of speed needs both it and the positions."""
        runs = self.runs
        self._mean_kn = runs.mean_around(made_good_kn, tuning.AGREEMENT_STEPS)
        self.believed = agree(
            runs.mean_around(reported_kn, tuning.AGREEMENT_STEPS) - self._mean_kn, self._mean_kn
        )
        reported_kn = np.where(self.believed, reported_kn, made_good_kn)
        self.cruise_kn = runs.spread(runs.self_weighted_quantile(reported_kn, tuning.CRUISE_SHARE))
        lower_kn, higher_kn = np.minimum(made_good_kn, reported_kn), np.maximum(made_good_kn, reported_kn)
        self.speed_kn = np.clip(self.cruise_kn, lower_kn, higher_kn)
        self.under_way = np.minimum(self.speed_kn / np.maximum(self.cruise_kn, UNDER_WAY_KN), 1)

    def _read_turning(self, reported_kn: np.ndarray, reported_course: np.ndarray) -> None:
        """Radians a step. Where the reported course is right on average, a turn needs it too."""
        runs, (before, after) = self.runs, self.runs.window(1)
        # From leg to leg, because the smoother velocity hides a fast ship's weaving.
        turn = np.abs(np.angle(self.leg[after] * self.leg.conj()))
        turn *= turn < SHARPEST_TURN
        heading = _complex(np.sin(reported_course), np.cos(reported_course))
        error = (
            (self.velocity - reported_kn * heading)
            .view(np.float32)
            .reshape(-1, 2)
            .clip(-FASTEST_KN, FASTEST_KN)
        )
        error_kn = np.hypot(*(runs.mean_around(axis, tuning.AGREEMENT_STEPS) for axis in error.T))
        reported_turn = runs.sum_around(np.abs(np.angle(heading * heading[before].conj())), 2)
        self.turn = np.where(agree(error_kn, self._mean_kn), np.minimum(turn, reported_turn), turn)


def _complex(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    return np.stack([east, north], axis=1, dtype=np.float32).view(np.complex64)[:, 0]
