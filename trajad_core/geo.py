"""Distances, angles and grids at sea. Everything here is safe across 180° and through north."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

METRES_PER_NM = 1852.0
NM_PER_DEGREE = 60.0
EARTH_RADIUS_NM = NM_PER_DEGREE * 180 / np.pi
_COLUMNS = 1 << 26  # more than a grid of 1 m has round the equator
_BLOCK = 32_768  # positions whose working arrays stay in the cache


def wrap_deg(angle_deg: ArrayLike) -> np.ndarray:
    """An angle, or a difference of courses or longitudes, brought into -180 to 180."""
    angle = np.asarray(angle_deg)
    return angle - 360.0 * np.rint(angle / 360.0)


def offset_nm(
    lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Miles east and north from one position to another, on the plane that touches halfway."""
    # In 32 bits the cosine is fifteen times as quick, and is off by a millimetre in five miles.
    shrink = np.cos(np.multiply(np.add(lat, to_lat), np.pi / 360), dtype=np.float32)
    east = wrap_deg(np.subtract(to_lon, lon)) * shrink * NM_PER_DEGREE
    return east, np.subtract(to_lat, lat) * NM_PER_DEGREE


def distance_nm(lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike) -> np.ndarray:
    east, north = offset_nm(lat, lon, to_lat, to_lon)
    return np.sqrt(east * east + north * north)  # several times faster than np.hypot


def steps_nm(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """From each position to the next, and 0 at the last."""
    miles = np.zeros(len(lat))
    for start in range(0, len(lat), _BLOCK):
        some_lat, some_lon = lat[start : start + _BLOCK + 1], lon[start : start + _BLOCK + 1]
        block = distance_nm(some_lat[:-1], some_lon[:-1], some_lat[1:], some_lon[1:])
        miles[start : start + len(block)] = block
    return miles


def course_deg(east: ArrayLike, north: ArrayLike) -> np.ndarray:
    return np.degrees(np.arctan2(east, north)) % 360.0


def mean_lon(lon: np.ndarray) -> float:
    """The middle of some longitudes, also when they straddle 180°."""
    radians = np.radians(lon)
    return float(np.degrees(np.arctan2(np.sin(radians).mean(), np.cos(radians).mean())))


def moved(
    lat: ArrayLike, lon: ArrayLike, east_nm: ArrayLike, north_nm: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """The position so many miles east and north of another: the reverse of `offset_nm`."""
    to_lat = np.clip(np.add(lat, np.divide(north_nm, NM_PER_DEGREE)), -90, 90)
    shrink = np.maximum(np.cos(np.radians(np.add(lat, to_lat) / 2)), 1e-6)
    return to_lat, wrap_deg(np.add(lon, np.divide(east_nm, NM_PER_DEGREE) / shrink))


def points_nm(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """Positions as x, y, z in miles, so that a KD-tree finds neighbours at any latitude and across 180°."""
    north, east = np.radians(lat, dtype=np.float64), np.radians(lon, dtype=np.float64)
    across = np.cos(north)
    return EARTH_RADIUS_NM * np.stack([across * np.cos(east), across * np.sin(east), np.sin(north)], -1)


# Cells have one width in degrees within each degree of latitude, so that their columns run north.
_SHRINK = np.cos(np.radians(np.minimum(np.arange(181), 89) + 0.5))


@dataclass(frozen=True)
class Grid:
    """Nearly square cells over the whole globe, each known by one whole number."""

    cell_nm: float

    @property
    def _cell_deg(self) -> np.float64:
        return np.float64(self.cell_nm / NM_PER_DEGREE)

    def _width_deg(self, row: np.ndarray) -> np.ndarray:
        return self._cell_deg / _SHRINK[np.abs(row * self._cell_deg).astype(np.intp)]

    def cells(self, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """The cell of each position."""
        row = np.rint(np.divide(lat, self._cell_deg))
        column = np.rint(np.divide(lon, self._width_deg(row)))
        return (row * _COLUMNS + column).astype(np.int64) + _COLUMNS // 2

    def centres(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Latitude and longitude of the middle of each cell."""
        row, column = np.divmod(cells, _COLUMNS)
        return row * self._cell_deg, (column - _COLUMNS // 2) * self._width_deg(row)

    def beside(self, cells: np.ndarray, east: int, north: int) -> np.ndarray:
        """The cell so many cells east and north of each."""
        lat, lon = self.centres(cells)
        lon = lon + east * self._width_deg(cells // _COLUMNS)
        return self.cells(lat + north * self._cell_deg, wrap_deg(lon))
