"""Trajectories as the paper's methods see them: moving points, evenly timed, scaled to 0..1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from trajad_core import ragged
from trajad_core.ais.trajectories import Trajectories
from trajad_core.geo import NM_PER_DEGREE, mean_lon, wrap_deg
from trajad_core.units import MOVING_KN

# The square of sea that a model knows, and the scale that maps it onto 0..1.

MARGIN = 1.1  # tomorrow's ships leave coverage a little further out than today's
MIN_SIDE_NM = 0.5
MOSTLY_OUTSIDE = 0.5  # of a trajectory's time
MOST_STRAYS = 0.1  # of the trajectories: where more lie outside an area, it does not hold the traffic


@dataclass(frozen=True)
class Square:
    lat: float  # of the centre
    lon: float
    side_nm: float

    @classmethod
    def around(cls, trajectories: Trajectories) -> Square:
        """The square that holds the traffic, but for a few strays."""
        area = cls._without(trajectories, min(1 + len(trajectories) // 1000, (len(trajectories) - 1) // 2))
        # Among a handful of trajectories, the outermost on each side are much of the traffic.
        few = len(trajectories) < 4 / MOST_STRAYS
        if few and (area.outside_share(trajectories) > MOSTLY_OUTSIDE).mean() > MOST_STRAYS:
            return cls._without(trajectories, 0)
        return area

    @classmethod
    def _without(cls, trajectories: Trajectories, ignored: int) -> Square:
        """Round all but the `ignored` outermost trajectories on each side."""
        starts = trajectories.offsets[:-1]

        def extent(values: np.ndarray) -> tuple[float, float]:
            low = np.sort(np.minimum.reduceat(values, starts))[ignored]
            high = np.sort(np.maximum.reduceat(values, starts))[-1 - ignored]
            return float(low + high) / 2, float(high - low)

        meridian = round(mean_lon(trajectories.lon[starts]))
        lat, height_deg = extent(trajectories.lat)
        lon, width_deg = extent(wrap_deg(trajectories.lon - meridian))
        side_nm = max(height_deg, width_deg * float(np.cos(np.radians(lat)))) * NM_PER_DEGREE * MARGIN
        return cls(lat, float(wrap_deg(lon + meridian)), max(side_nm, MIN_SIDE_NM))

    @property
    def _sides_deg(self) -> tuple[float, float]:
        height_deg = self.side_nm / NM_PER_DEGREE
        return height_deg / float(np.cos(np.radians(self.lat))), height_deg

    def scale(self, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """East and north on one scale, 0..1 inside the square."""
        width_deg, height_deg = self._sides_deg
        return wrap_deg(lon - self.lon) / width_deg + 0.5, (lat - self.lat) / height_deg + 0.5

    def unscale(self, east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Latitude and longitude. An ocean-sized square is cut short of the poles."""
        width_deg, height_deg = self._sides_deg
        lat = np.clip(self.lat + (north - 0.5) * height_deg, -89, 89)
        return lat, wrap_deg(self.lon + (east - 0.5) * width_deg)

    def outside_share(self, trajectories: Trajectories) -> np.ndarray:
        """The share of each trajectory's time spent beyond the square."""
        starts, share = trajectories.offsets[:-1], np.zeros(len(trajectories))
        # Most lie wholly inside, which the corners of their boxes show at a fraction of the cost.
        low, high = (
            np.array(
                self.scale(end.reduceat(trajectories.lat, starts), end.reduceat(trajectories.lon, starts))
            )
            for end in (np.minimum, np.maximum)
        )
        inside = ((low >= 0) & (low <= high) & (high <= 1)).all(axis=0) & (
            abs(self.lon) + self._sides_deg[0] / 2 < 180
        )
        if len(rows := np.flatnonzero(~inside)):
            share[rows] = self._outside_share(trajectories.take(rows))
        return share

    def _outside_share(self, trajectories: Trajectories) -> np.ndarray:
        east, north = self.scale(trajectories.lat, trajectories.lon)
        outside = ((np.abs(east - 0.5) > 0.5) | (np.abs(north - 0.5) > 0.5)).astype(np.float32)
        starts = trajectories.offsets[:-1]
        leg_s = np.diff(trajectories.time_s, append=0)
        leg_s[trajectories.offsets[1:] - 1] = 0
        outside_s = leg_s * (outside + np.roll(outside, -1)) / 2
        return np.add.reduceat(outside_s, starts) / np.add.reduceat(leg_s, starts)


# The points in it.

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
