"""Trajectories as the paper's methods see them: moving points, evenly timed, scaled to 0..1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from trajad_core import ragged
from trajad_core.ais.speeds import MOVING_KN
from trajad_core.ais.trajectories import Trajectories
from trajad_core.features.area import Square

COURSE_RADIUS = 0.25  # opposite courses lie 0.5 apart, as they do on the paper's straight 0..1 axis
STEP_S_PER_NM = 1.2  # a ship at 15 kn crosses the area in 200 steps, whatever its size


def course_columns(turns: np.ndarray) -> list[np.ndarray]:
    """A course, given as a share of a full turn, as a place on a circle: 359° lies next to 1°."""
    return [0.5 + COURSE_RADIUS * wave(2 * np.pi * turns) for wave in (np.sin, np.cos)]


@dataclass(frozen=True, eq=False)
class Points:
    offsets: np.ndarray
    time_s: np.ndarray
    values: np.ndarray  # a row per point: east, north; in 4D also speed and two columns of course

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: np.ndarray) -> Points:
        at, offsets = ragged.gather(self.offsets, rows)
        return Points(offsets, self.time_s[at], self.values.take(at, axis=0))


@dataclass(frozen=True)
class Scaling:
    area: Square
    step_s: float
    top_speed_kn: float  # scales to 1
    ordinary_speed_kn: tuple[float, float]  # the middle of the traffic's speeds, for random trajectories

    @classmethod
    def fit(cls, trajectories: Trajectories) -> Scaling:
        area = Square.around(trajectories)
        step_s = float(np.clip(round(area.side_nm * STEP_S_PER_NM), 10, 3600))
        sample = trajectories.take(np.arange(0, len(trajectories), 1 + len(trajectories) // 2000))
        speed_kn = sample.resampled(step_s).sog_kn
        moving_kn = np.append(speed_kn[speed_kn > MOVING_KN], 1.0)
        slow, fast, top = np.quantile(moving_kn, [0.4, 0.9, 0.995]).tolist()
        return cls(area, step_s, top, (slow, fast))

    def points(self, trajectories: Trajectories, dims: int) -> Points:
        even = trajectories.resampled(self.step_s)
        moving = even.sog_kn > MOVING_KN
        moving[ragged.argmax(even.sog_kn, even.offsets)] = True  # so that every trajectory has a point
        columns = list(self.area.scale(even.lat[moving], even.lon[moving]))
        if dims == 4:
            columns += [even.sog_kn[moving] / self.top_speed_kn, *course_columns(even.cog_deg[moving] / 360)]
        counts = np.add.reduceat(moving, even.offsets[:-1], dtype=np.int64)
        return Points(ragged.offsets_of(counts), even.time_s[moving], np.column_stack(columns))
