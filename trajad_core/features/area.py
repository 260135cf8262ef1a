"""The square of sea that a model knows, and the scale that maps it onto 0..1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from trajad_core.ais.trajectories import Trajectories
from trajad_core.geo import NM_PER_DEGREE, mean_lon, wrap_deg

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
