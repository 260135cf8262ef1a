"""How near land is, from a world-wide raster with cells of about 450 m."""

import math
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from trajad_core.ais.steps import changes
from trajad_core.geo import METRES_PER_NM, NM_PER_DEGREE, wrap_deg

CELL_M = 450
INLAND_M = (1000, 2500)  # circles that meet no sea
SPOT_DEG = 0.0005
_UNPACKING = Lock()  # or two rules could each unpack the raster


@cache
def _land_mask() -> Any:
    from roaring_landmask import LandmaskProvider, RoaringMask  # most of a second to unpack

    return RoaringMask.new(LandmaskProvider.Osm)


def _land_around(lat: np.ndarray, lon: np.ndarray, metres: float) -> np.ndarray:
    """Whether each position, and eight points on a circle round it, is land."""
    if not len(lat):
        return np.zeros((9, 0), bool)
    around = np.append(0, np.exp(2j * np.pi * np.arange(8) / 8))[:, None]
    reach_deg = metres / METRES_PER_NM / NM_PER_DEGREE
    lats = np.clip(lat + around.imag * reach_deg, -89.9, 89.9)
    lons = np.clip(wrap_deg(lon + around.real * (reach_deg / np.cos(np.radians(lat)))), -179.999, 179.999)
    with _UNPACKING:
        mask = _land_mask()
    return mask.contains_many(lons.ravel(), lats.ravel()).reshape(lats.shape)


def near_shore(
    lat: np.ndarray, lon: np.ndarray, metres: float, still: np.ndarray | bool = False
) -> np.ndarray:
    """The raster takes lakes and most rivers for land, so there only a ship lying `still` is alongside."""
    if not metres:
        return np.zeros(len(lat), bool)
    # Most slow ships are moored, and ask about the same spot for hours.
    lat, lon = (np.rint(axis / SPOT_DEG) * SPOT_DEG for axis in (lat, lon))
    new = changes(lat) | changes(lon)
    lat, lon, spot = lat[new], lon[new], np.cumsum(new) - 1
    rings = math.ceil(metres / CELL_M)
    land = np.concatenate([_land_around(lat, lon, metres * (n + 1) / rings) for n in range(rings)])
    near, inland = land.sum(axis=0) > 0, land.sum(axis=0) == len(land)
    for reach_m in INLAND_M:
        inland[inland] = _land_around(lat[inland], lon[inland], reach_m).all(axis=0)
    return near[spot] & (still | ~inland[spot])
