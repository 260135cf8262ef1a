"""The part of the world that a map opens on."""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike

from trajad_core.geo import mean_lon, wrap_deg

TILE_PX = 512  # the world's width at zoom 0
SMALLEST_DEG = 0.01


def mercator_deg(lat: np.ndarray | float) -> np.ndarray:
    """Northing on the map, in degrees of longitude."""
    return np.degrees(np.arcsinh(np.tan(np.radians(np.clip(lat, -85, 85)))))


@dataclass(frozen=True)
class Frame:
    """Across 180°, east simply runs past 180, and everything drawn is unwrapped to match."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, lat: ArrayLike, lon: ArrayLike, trim: float = 0.0) -> Frame:
        """Round some positions, less the outermost share `trim` on each side."""
        lat, lon = np.atleast_1d(lat), np.atleast_1d(lon)
        middle = mean_lon(lon)
        west, east = (np.quantile(wrap_deg(lon - middle), [trim, 1 - trim]) + middle).tolist()
        south, north = np.clip(np.quantile(lat, [trim, 1 - trim]), -84, 84).tolist()
        pad = SMALLEST_DEG / 2
        return cls(west - pad, south - pad, east + pad, north + pad)

    def unwrap(self, lon: np.ndarray) -> np.ndarray:
        """Longitudes on this frame's side of the world."""
        middle = (self.west + self.east) / 2
        return middle + wrap_deg(lon - middle)

    def beside(self, other: Frame) -> Frame:
        """The same place, moved by whole turns to lie where `other` draws it."""
        shift = float(other.unwrap(np.array(self.west))) - self.west
        return Frame(self.west + shift, self.south, self.east + shift, self.north)

    def widened(self, share: float, least_deg: float = 0.0) -> Frame:
        """Grown on every side by a share of the longer side."""
        shrink = float(np.cos(np.radians((self.south + self.north) / 2)))
        lat_deg = max(share * max(self.north - self.south, (self.east - self.west) * shrink), least_deg)
        lon_deg = min(lat_deg / shrink, max(360 - (self.east - self.west), 0) / 2)
        south, north = max(self.south - lat_deg, -85), min(self.north + lat_deg, 85)
        return Frame(self.west - lon_deg, south, self.east + lon_deg, north)

    @property
    def coast_box(self) -> tuple[float, float, float, float]:
        """West, south, east and north of the fine coastline that maps of this frame get."""
        return astuple(self.widened(0.8, least_deg=0.3))

    def view(self, width_px: int, height_px: int) -> dict[str, float]:
        """The centre and zoom that show the whole frame."""
        bottom, top = mercator_deg(np.array([self.south, self.north]))
        px_per_deg = 0.9 * min(width_px / (self.east - self.west), height_px / (top - bottom))
        return {
            "latitude": float(np.degrees(np.arctan(np.sinh(np.radians((bottom + top) / 2))))),
            "longitude": (self.west + self.east) / 2,
            "zoom": float(np.clip(np.log2(px_per_deg * 360 / TILE_PX), 0, 15)),
        }
