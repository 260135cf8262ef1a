"""How near land is, from a world-wide raster with cells of about 450 m."""

import math
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from trajad_core.ais.steps import changes
from trajad_core.geo import METRES_PER_NM, Grid, moved

CELL_M = 450
INLAND_M = (1000, 2500)  # circles that meet no sea
SPOT_GRID = Grid(0.03)
_UNPACKING = Lock()  # or two rules could each unpack the raster


@cache
def _land_mask() -> Any:
    from roaring_landmask import LandmaskProvider, RoaringMask  # most of a second to unpack

    return RoaringMask.new(LandmaskProvider.Osm)


def land_around(lat: np.ndarray, lon: np.ndarray, metres: float) -> np.ndarray:
    """Whether each position, and eight points on a circle round it, is land."""
    if not len(lat):
        return np.zeros((9, 0), bool)
    around = np.append(0, np.exp(2j * np.pi * np.arange(8) / 8))[:, None]
    reach_nm = metres / METRES_PER_NM
    lats, lons = moved(lat, lon, around.real * reach_nm, around.imag * reach_nm)
    lats, lons = np.clip(lats, -89.9, 89.9), np.clip(lons, -179.999, 179.999)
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
    cells = SPOT_GRID.cells(lat, lon)
    new = changes(cells)
    distinct, spot = np.unique(cells[new], return_inverse=True)
    (lat, lon), spot = SPOT_GRID.centres(distinct), spot[np.cumsum(new) - 1]
    rings = math.ceil(metres / CELL_M)
    land = np.concatenate([land_around(lat, lon, metres * (n + 1) / rings) for n in range(rings)])
    near, inland = land.sum(axis=0) > 0, land.sum(axis=0) == len(land)
    for reach_m in INLAND_M:
        inland[inland] = land_around(lat[inland], lon[inland], reach_m).all(axis=0)
    return near[spot] & (still | ~inland[spot])
