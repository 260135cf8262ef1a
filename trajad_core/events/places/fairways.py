"""The water by the shore that ships sail through: land is near, but a slow ship there is not berthed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from trajad_core import ragged
from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.steps import changes, runs, spread
from trajad_core.ais.threads import in_threads
from trajad_core.events.fixes import BLOCK, Fixes
from trajad_core.events.places.shore import near_shore
from trajad_core.geo import METRES_PER_NM, Grid

GRID = Grid(40 / METRES_PER_NM)
PASSING_KN = 5.0  # faster than anyone goes along a quay
LONGEST_STEP_NM = 1.0  # a longer one cuts corners
PASSES_FOR_A_HALT = 2
HOURS_FOR_A_HALT = 2  # a long stay counts as several
SHORE_GRID = Grid(0.5)  # steps are kept or left out by squares this large


@dataclass(frozen=True, eq=False)
class Fairways:
    cells: np.ndarray  # sorted

    @classmethod
    def among(cls, uses: pl.DataFrame) -> Fairways:
        """From `uses_of` all ships. Along a quay ships pass on one side only, so a cell needs all four."""
        passes, halts = pl.col("passes").round(6), pl.col("halts").round(6)  # summed in any order
        passed = np.sort(uses.filter(passes >= halts)["cell"].to_numpy())
        cells = uses.filter(passes > PASSES_FOR_A_HALT * halts)["cell"].to_numpy()
        for east, north in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            cells = cells[_among(GRID.beside(cells, east, north), passed)]
        return cls(np.sort(cells))

    def hold(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return _among(GRID.cells(lat, lon), self.cells)


def uses_of(thinned: Fixes, slow: np.ndarray, shore_m: float) -> pl.DataFrame:
    """For each `cell` by the shore, how often ships went through (`passes`) or were slow (`halts`)."""
    passing = (thinned.step_kn > PASSING_KN) & (thinned.step_kn < MAX_SPEED_KN)
    passing &= (thinned.step_nm < LONGEST_STEP_NM) & (np.abs(np.diff(thinned.lon, append=0)) < 180)

    def passes(lot: np.ndarray) -> pl.DataFrame:
        steps = sampled[lot]
        counts = np.ceil(thinned.step_nm[steps] / GRID.cell_nm).astype(np.int64) + 1
        offsets = ragged.offsets_of(counts)
        share = ragged.places(offsets) / spread(counts, offsets)
        lat, lon = (
            spread(axis[steps], offsets) + share * spread(axis[steps + 1] - axis[steps], offsets)
            for axis in (thinned.lat, thinned.lon)
        )
        cells = GRID.cells(lat, lon)
        entered = changes(cells)
        entered[offsets[:-1]] = True  # or the count would depend on the steps that are worked on together
        uses = pl.DataFrame({"cell": cells[entered], "passes": spread(weight[lot], offsets)[entered]})
        return merged_uses(uses).with_columns(halts=0.0)

    sampled, weight = thinned.sample(np.flatnonzero(passing))
    near = np.flatnonzero(_by_shore(thinned, sampled, shore_m))
    passed = in_threads(passes, np.array_split(near, len(near) * 8 // BLOCK + 1))

    at = np.flatnonzero(slow)
    cells, begins = GRID.cells(thinned.lat[at], thinned.lon[at]), changes(at - np.arange(len(at)))
    moved = np.flatnonzero(changes(cells) | begins)
    hours = np.add.reduceat(thinned.step_s[at], moved) / 3600
    halted = pl.DataFrame({"cell": cells[moved], "spell": np.cumsum(begins)[moved], "hours": hours})
    halted = halted.filter(_by_shore(thinned, at[moved], shore_m))
    halts = pl.col("spell").n_unique() + pl.col("hours").sum() / HOURS_FOR_A_HALT
    return pl.concat([halted.group_by("cell").agg(passes=0.0, halts=halts), *passed])


def merged_uses(uses: pl.DataFrame) -> pl.DataFrame:
    return uses.group_by("cell").sum()


def _by_shore(fixes: Fixes, at: np.ndarray, shore_m: float) -> np.ndarray:
    """Whether each of these fixes may be near land."""
    cells = SHORE_GRID.cells(fixes.lat[at], fixes.lon[at])
    stretches = runs(changes(cells))
    distinct, square = np.unique(cells[stretches[:-1]], return_inverse=True)
    near = near_shore(*SHORE_GRID.centres(distinct), shore_m + 1000, still=True)
    return spread(near[square], stretches)


def _among(cells: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.append(known, np.iinfo(np.int64).max)[np.searchsorted(known, cells)] == cells
