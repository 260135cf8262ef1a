"""The shore, from a world-wide raster with cells of about 450 m, and the fairways along it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from trajad_core import ragged
from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.steps import changes, runs, spread
from trajad_core.computing import in_threads
from trajad_core.geo import METRES_PER_NM, Grid, moved
from trajad_core.motion.fixes import Fixes
from trajad_core.motion.tracks import Tracks
from trajad_core.ranking import WAIT_HOURS
from trajad_core.units import PASSING_KN

CELL_M = 450
CHANNEL_M = 1000  # water this near land, or taken for land, is a channel
INLAND_M = (1000, 2500)  # circles that meet no sea
SPOT_GRID = Grid(0.03)
_UNPACKING = Lock()  # or two rules could each unpack the raster

FAIRWAY_GRID = Grid(40 / METRES_PER_NM)
LONGEST_STEP_NM = 1.0  # a longer one cuts corners
PASSES_FOR_A_HALT = 2
SHORE_GRID = Grid(0.5)  # steps are kept or left out by squares this large
STEPS_AT_ONCE = 8192  # the cells that they pass stay in the cache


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


@dataclass(frozen=True, eq=False)
class Fairways:
    """The water by the shore that ships sail through: land is near, but a slow ship there is not berthed."""

    cells: np.ndarray  # sorted

    @classmethod
    def among(cls, uses: pl.DataFrame) -> Fairways:
        """From `uses_of` all ships. Along a quay ships pass on one side only, so a cell needs all four."""
        passes, halts = pl.col("passes").round(6), pl.col("halts").round(6)  # summed in any order
        passed = np.sort(uses.filter(passes >= halts)["cell"].to_numpy())
        cells = uses.filter(passes > PASSES_FOR_A_HALT * halts)["cell"].to_numpy()
        for east, north in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            cells = cells[_among(FAIRWAY_GRID.beside(cells, east, north), passed)]
        return cls(np.sort(cells))

    def hold(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return _among(FAIRWAY_GRID.cells(lat, lon), self.cells)


def uses_of(tracks: Tracks) -> pl.DataFrame:
    """For each `cell` by the shore, how often ships went through (`passes`) or were slow (`halts`)."""
    thinned, shore_m = tracks.fixes.thinned, tracks.settings.shore_m
    passing = (
        (thinned.step_kn > PASSING_KN) & (thinned.step_kn < MAX_SPEED_KN) & ~tracks.misplaced[thinned.row]
    )
    passing &= (thinned.step_nm < LONGEST_STEP_NM) & (np.abs(np.diff(thinned.lon, append=0)) < 180)

    def passes(steps: np.ndarray) -> pl.DataFrame:
        counts = np.ceil(thinned.step_nm[steps] / FAIRWAY_GRID.cell_nm).astype(np.int64) + 1
        offsets = ragged.offsets_of(counts)
        share = ragged.places(offsets) / spread(counts, offsets)
        lat, lon = (
            spread(axis[steps], offsets) + share * spread(axis[steps + 1] - axis[steps], offsets)
            for axis in (thinned.lat, thinned.lon)
        )
        cells = FAIRWAY_GRID.cells(lat, lon)
        entered = changes(cells)
        entered[offsets[:-1]] = True  # or the count would depend on the steps that are worked on together
        return pl.DataFrame({"cell": cells[entered]}).group_by("cell").agg(passes=pl.len() * 1.0, halts=0.0)

    near = np.flatnonzero(passing)
    near = near[_by_shore(thinned, near, shore_m)]
    passed = in_threads(passes, np.array_split(near, len(near) // STEPS_AT_ONCE + 1))

    at = np.flatnonzero(tracks.slow)
    cells, begins = FAIRWAY_GRID.cells(thinned.lat[at], thinned.lon[at]), changes(at - np.arange(len(at)))
    enters = np.flatnonzero(changes(cells) | begins)
    hours = np.add.reduceat(thinned.step_s[at], enters) / 3600
    halted = pl.DataFrame({"cell": cells[enters], "spell": np.cumsum(begins)[enters], "hours": hours})
    halted = halted.filter(_by_shore(thinned, at[enters], shore_m))
    halts = pl.col("spell").n_unique() + pl.col("hours").sum() / WAIT_HOURS  # a long stay counts as several
    return pl.concat([halted.group_by("cell").agg(passes=0.0, halts=halts), *passed])


def merged_uses(uses: pl.DataFrame) -> pl.DataFrame:
    return uses.group_by("cell").sum().sort("cell")


def _by_shore(fixes: Fixes, at: np.ndarray, shore_m: float) -> np.ndarray:
    """Whether each of these fixes may be near land."""
    cells = SHORE_GRID.cells(fixes.lat[at], fixes.lon[at])
    stretches = runs(changes(cells))
    distinct, square = np.unique(cells[stretches[:-1]], return_inverse=True)
    near = near_shore(*SHORE_GRID.centres(distinct), shore_m + 1000, still=True)
    return spread(near[square], stretches)


def _among(cells: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.append(known, np.iinfo(np.int64).max)[np.searchsorted(known, cells)] == cells
