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
from trajad_core.geo import METRES_PER_NM, NM_PER_DEGREE

CELL_NM = 40 / METRES_PER_NM
ROW = 2**21  # more than the cells round the equator
PASSING_KN = 5.0  # faster than anyone goes along a quay
LONGEST_STEP_NM = 1.0  # a longer one cuts corners
PASSES_FOR_A_HALT = 2
HOURS_FOR_A_HALT = 2  # a long stay counts as several
SURVEY_DEG = 0.01  # steps are kept or left out by squares this large


@dataclass(frozen=True, eq=False)
class Fairways:
    cells: np.ndarray  # sorted

    @classmethod
    def among(cls, uses: pl.DataFrame) -> Fairways:
        """From `uses_of` all ships. Along a quay ships pass on one side only, so a cell needs all four."""
        passes, halts = pl.col("passes").round(6), pl.col("halts").round(6)  # summed in any order
        passed = np.sort(uses.filter(passes >= halts)["cell"].to_numpy())
        cells = uses.filter(passes > PASSES_FOR_A_HALT * halts)["cell"].to_numpy()
        for beside in (-1, 1, -ROW, ROW):
            cells = cells[_among(cells + beside, passed)]
        return cls(np.sort(cells))

    def hold(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return _among(_cells(lat, lon), self.cells)


def uses_of(thinned: Fixes, slow: np.ndarray, shore_m: float) -> pl.DataFrame:
    """For each `cell` by the shore, how often ships went through (`passes`) or were slow (`halts`)."""
    passing = (thinned.step_kn > PASSING_KN) & (thinned.step_kn < MAX_SPEED_KN)
    passing &= (thinned.step_nm < LONGEST_STEP_NM) & (np.abs(np.diff(thinned.lon, append=0)) < 180)

    def passes(lot: np.ndarray) -> pl.DataFrame:
        steps = sampled[lot]
        lat = thinned.lat[steps]
        start, end = (_on_grid(thinned.lat[at], thinned.lon[at], lat) for at in (steps, steps + 1))
        counts = np.ceil(np.abs(end - start).max(axis=0)).astype(np.int64) + 1
        offsets = ragged.offsets_of(counts)
        place = ragged.places(offsets)
        row, column = (
            (spread(first, offsets) + place * spread(stride, offsets)).astype(np.int32)
            for first, stride in zip(start, (end - start) / counts, strict=True)
        )
        cells = row * np.int64(ROW) + column
        entered = changes(cells)
        entered[offsets[:-1]] = True  # or the count would depend on the steps that are worked on together
        uses = pl.DataFrame({"cell": cells[entered], "passes": spread(weight[lot], offsets)[entered]})
        return added(uses).with_columns(halts=0.0)

    sampled, weight = thinned.sample(np.flatnonzero(passing))
    near = np.flatnonzero(_by_shore(thinned, sampled, shore_m))
    passed = in_threads(passes, np.array_split(near, len(near) * 8 // BLOCK + 1))

    at = np.flatnonzero(slow)
    cells, begins = _cells(thinned.lat[at], thinned.lon[at]), changes(at - np.arange(len(at)))
    moved = np.flatnonzero(changes(cells) | begins)
    hours = np.add.reduceat(thinned.step_s[at], moved) / 3600
    halted = pl.DataFrame({"cell": cells[moved], "spell": np.cumsum(begins)[moved], "hours": hours})
    halted = halted.filter(_by_shore(thinned, at[moved], shore_m))
    halts = pl.col("spell").n_unique() + pl.col("hours").sum() / HOURS_FOR_A_HALT
    return added(pl.concat([halted.group_by("cell").agg(passes=0.0, halts=halts), *passed]))


def added(uses: pl.DataFrame) -> pl.DataFrame:
    return uses.group_by("cell").sum()


def _by_shore(fixes: Fixes, at: np.ndarray, shore_m: float) -> np.ndarray:
    """Whether each of these fixes may be near land."""
    row, column = (np.rint(axis[at] / SURVEY_DEG).astype(np.int64) for axis in (fixes.lat, fixes.lon))
    stretches = runs(changes(row) | changes(column))
    row, column = row[stretches[:-1]], column[stretches[:-1]]
    _, first, square = np.unique(row * ROW + column, return_index=True, return_inverse=True)
    near = near_shore(row[first] * SURVEY_DEG, column[first] * SURVEY_DEG, shore_m + 1000, still=True)
    return spread(near[square], stretches)


def _on_grid(lat: np.ndarray, lon: np.ndarray, band_lat: np.ndarray) -> np.ndarray:
    """Rows and columns, above zero. Each degree of latitude has one width, so that columns run north."""
    shrink = np.cos(np.radians(np.arange(91)))[np.rint(np.abs(band_lat)).astype(np.int8)]
    return np.stack([lat + 90, (lon + 180) * shrink]) * (NM_PER_DEGREE / CELL_NM)


def _cells(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    row, column = _on_grid(lat, lon, lat).astype(np.int64)
    return row * ROW + column


def _among(cells: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.append(known, np.iinfo(np.int64).max)[np.searchsorted(known, cells)] == cells
