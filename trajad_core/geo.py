"""Distances and angles at sea. Everything here is safe across 180° and through north."""

import numpy as np
from numpy.typing import ArrayLike

METRES_PER_NM = 1852.0
NM_PER_DEGREE = 60.0


def wrap_deg(angle_deg: ArrayLike) -> np.ndarray:
    """An angle, or a difference of courses or longitudes, brought into -180 to 180."""
    angle = np.asarray(angle_deg)
    return angle - 360.0 * np.rint(angle / 360.0)


def offset_nm(
    lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Miles east and north from one position to another, on the plane that touches halfway."""
    shrink = np.cos(np.radians(np.add(lat, to_lat) / 2))
    east = wrap_deg(np.subtract(to_lon, lon)) * shrink * NM_PER_DEGREE
    return east, np.subtract(to_lat, lat) * NM_PER_DEGREE


def distance_nm(lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike) -> np.ndarray:
    return np.hypot(*offset_nm(lat, lon, to_lat, to_lon))


def course_deg(east: ArrayLike, north: ArrayLike) -> np.ndarray:
    return np.degrees(np.arctan2(east, north)) % 360.0


def mean_lon(lon: np.ndarray) -> float:
    """The middle of some longitudes, also when they straddle 180°."""
    radians = np.radians(lon)
    return float(np.degrees(np.arctan2(np.sin(radians).mean(), np.cos(radians).mean())))
