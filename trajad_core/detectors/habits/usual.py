"""What other ships do along one trajectory, in knots, degrees and miles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from trajad_core import geo
from trajad_core.ais.speeds import STOPPED_KN
from trajad_core.detectors.habits import tuning
from trajad_core.detectors.habits.atlas import NO_WITNESS
from trajad_core.detectors.habits.comparison import Comparison

FEWEST_NEAR = 3
BAND = (0.15, 0.85)


@dataclass(frozen=True, eq=False)
class Usual:
    """One entry every few minutes. NaN where few ships pass that very place, and for speeds without times."""

    time_s: np.ndarray
    speed_low_kn: np.ndarray
    speed_high_kn: np.ndarray
    course_deg: np.ndarray
    nearest_track_nm: np.ndarray

    @classmethod
    def of(cls, here: Comparison, at: np.ndarray) -> Usual:
        rows, columns, motion = here.rows[:, at], here.atlas.columns, here.motion
        speed_kn = columns["speed_kn"][rows]
        # Ships that sail past a berth say nothing about lying at it. Those that sail over the spot do.
        passing_by = (motion.speed_kn[at] < STOPPED_KN) & (speed_kn >= STOPPED_KN)
        near = here.away_nm[:, at] < np.where(passing_by, tuning.NEAR_NM / 4, tuning.NEAR_NM)
        unknown = np.where(near.sum(axis=0) >= FEWEST_NEAR, 0, np.nan)
        rising_kn, each = np.sort(np.where(near, speed_kn, np.inf), axis=0), np.arange(len(at))
        low_kn, high_kn = (
            rising_kn[(share * near.sum(axis=0)).astype(np.intp), each] + (unknown if here.timed else np.nan)
            for share in BAND
        )
        # In two-way water the usual course is that of the ships going this one's way.
        weights = near * here.alike[:, at] ** 2
        course_deg = geo.course_deg(
            *((columns[axis][rows] * weights).sum(axis=0) for axis in ("east", "north"))
        )
        nearest_nm = np.where(
            (rows == NO_WITNESS).all(axis=0), np.nan, here.nearest_nm[at] * here.atlas.scale
        )
        return cls(motion.time_s[at], low_kn, high_kn, course_deg + unknown, nearest_nm)
