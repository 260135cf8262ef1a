"""Where ships sail: their steps from one position to the next, of which a busy place keeps a sample."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.computing import computed_once
from trajad_core.geo import Grid, course_deg, moved, offset_nm, points_nm
from trajad_core.motion.fixes import Fixes
from trajad_core.units import PASSING_KN
from trajad_core.yardsticks import CUSTOM

SAMPLE_GRID = Grid(0.5)
MOST_OF_A_SHIP = 12  # rows in one cell, so that a ferry does not crowd out the others
MOST_IN_A_CELL = 400
MOST_ROWS = 1_500_000  # where there are more, every busy cell keeps fewer, so that memory stays bounded
LANE_GRIDS = (Grid(1.0), Grid(4.0))  # the wider one answers where too few ships passed in the finer
ASKED_AT_ONCE = 64  # positions: in a busy lane, thousands of steps pass near each
SHORTEST_CLASS_NM = 0.5  # steps are searched in classes by length, each four times the one before
CUT_CORNER = 0.03  # the straight line between two reports misses the ship's path by this share of its length
EITHER_SIDE = 1 / 3  # traffic goes through a spot, and not beside it, if this share passes on each side


def placed(fixes: Fixes, at: np.ndarray, **columns: np.ndarray) -> pl.DataFrame:
    """A row for each of these fixes, in the form that `sampled` takes."""
    names = fixes.mmsi_of_ships
    ship_draw = np.array([zlib.crc32(name.encode()) for name in names], np.uint64)
    # The same for ten minutes, so that a passage through a cell is mostly kept or left out whole.
    time_draw = (fixes.time_s[at] // 600).astype(np.uint64) * np.uint64(2_654_435_761) % np.uint64(2**32)
    table = {
        "mmsi": fixes.mmsi(at),
        "time_s": fixes.time_s[at],
        "lat": fixes.lat[at],
        "lon": fixes.lon[at],
        "cell": SAMPLE_GRID.cells(fixes.lat[at], fixes.lon[at]),
        "draw": ship_draw[fixes.ship[at]] << np.uint64(32) | time_draw,
    }
    return pl.DataFrame(table | columns)


def sampled(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with the lowest draws in each cell.

    A row's draw depends on its ship and time alone. So a sample of samples is the sample of the whole.
    """
    cell, ship = pl.col("cell"), pl.col("draw") // 2**32
    keys = rows.select("cell", "draw", "time_s").with_row_index("row")
    busy = keys.select(pl.len().over("cell") > MOST_OF_A_SHIP).to_series()
    new_cell = cell != cell.shift()
    ordered = keys.filter(busy).sort("cell", "draw", "time_s", "row")
    kept = ordered.filter(_place_in_run(new_cell | (ship != ship.shift())) < MOST_OF_A_SHIP)
    place = kept.select(_place_in_run(new_cell)).to_series().to_numpy()
    rows_up_to = len(rows) - len(ordered) + np.cumsum(np.bincount(place))
    kept = kept.filter(place < np.clip((rows_up_to <= MOST_ROWS).sum(), MOST_OF_A_SHIP, MOST_IN_A_CELL))
    return rows.filter((~busy).scatter(kept["row"], True))


def _place_in_run(begins: pl.Expr) -> pl.Expr:
    row = pl.int_range(pl.len())
    return row - (row * begins.fill_null(True)).cum_max()


def steps_of(fixes: Fixes, at: np.ndarray, **columns: np.ndarray) -> pl.DataFrame:
    """The steps that begin at these fixes."""
    east_nm, north_nm = offset_nm(fixes.lat[at], fixes.lon[at], fixes.lat[at + 1], fixes.lon[at + 1])
    figures = {"east_nm": east_nm, "north_nm": north_nm, "knots": fixes.step_kn[at]}
    return placed(
        fixes, at, **{name: values.astype(np.float32) for name, values in figures.items()}, **columns
    )


@dataclass(eq=False)
class Paths:
    steps: pl.DataFrame  # `steps_of`, sampled

    def __post_init__(self) -> None:
        self.steps = self.steps.rechunk()  # so that each search reads the columns without copying them
        self._lanes: dict[Grid, pl.DataFrame] = {}

    def near(self, lat: np.ndarray, lon: np.ndarray, within_nm: float) -> pl.DataFrame:
        """A row for each position and each step that passes this near it.

        The columns are `at` (which position), `apart_nm`, `east_nm` and `north_nm` (from the position to
        the nearest point of the step), and the step's `mmsi`, `time_s`, `knots`, `course_deg` and `step_nm`.
        """
        lots = np.array_split(np.arange(len(lat)), len(lat) // ASKED_AT_ONCE + 1)
        return pl.concat(
            self._passes(lat, lon, *self._candidates(lat, lon, lot, within_nm), within_nm) for lot in lots
        )

    def with_passers(self, spots: pl.DataFrame, within_nm: float) -> pl.DataFrame:
        """For rows of `mmsi, lat, lon`: how many others `passed`, and how many `through` and not beside."""
        if len(spots) > (most := 4 * ASKED_AT_ONCE):
            return pl.concat(self.with_passers(lot, within_nm) for lot in spots.iter_slices(most))
        passes = self.near(spots["lat"].to_numpy(), spots["lon"].to_numpy(), within_nm)
        passes = passes.filter(
            passes["mmsi"] != spots["mmsi"].gather(passes["at"]), pl.col("knots") >= PASSING_KN
        )
        nearest = passes.sort("apart_nm", "time_s").unique(["at", "mmsi"], keep="first", maintain_order=True)
        # Doubled, opposite courses are the same angle, and their mean gives the line of the traffic.
        doubled = 2 * pl.col("course_deg").radians()
        line = pl.arctan2(doubled.sin().sum().over("at"), doubled.cos().sum().over("at")) / 2
        abeam_nm = pl.col("east_nm") * line.cos() - pl.col("north_nm") * line.sin()
        doubt_nm = CUT_CORNER * pl.col("step_nm")
        sides = nearest.with_columns(left=abeam_nm < doubt_nm, right=abeam_nm > -doubt_nm)
        # Along a quay or the edge of an anchorage, all ships pass on one side.
        fewer_side = pl.min_horizontal(pl.sum("left"), pl.sum("right"))
        counts = sides.group_by("at").agg(
            passed=pl.len(), through=pl.min_horizontal(pl.len(), fewer_side / EITHER_SIDE)
        )
        counts = pl.DataFrame({"at": np.arange(len(spots))}).join(counts, "at", "left", maintain_order="left")
        return spots.with_columns(*counts.drop("at").fill_null(0))

    def _candidates(
        self, lat: np.ndarray, lon: np.ndarray, lot: np.ndarray, within_nm: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of one of these positions and a step that may pass near it."""
        at, step = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
        if len(lot):
            asked = KDTree(points_nm(lat[lot], lon[lot]))
            for members, middles, longest_nm in self._by_length:
                pairs = asked.sparse_distance_matrix(
                    middles, within_nm + longest_nm / 2, output_type="ndarray"
                )
                at.append(lot[pairs["i"]])
                step.append(members[pairs["j"]])
        return np.concatenate(at), np.concatenate(step)

    def _passes(
        self, lat: np.ndarray, lon: np.ndarray, at: np.ndarray, step: np.ndarray, within_nm: float
    ) -> pl.DataFrame:
        from_lat, from_lon, along_east, along_north = (
            self.steps[name].to_numpy()[step] for name in ("lat", "lon", "east_nm", "north_nm")
        )
        east, north = offset_nm(lat[at], lon[at], from_lat, from_lon)
        step_nm = np.hypot(along_east, along_north)
        share = np.clip(-(east * along_east + north * along_north) / np.maximum(step_nm**2, 1e-12), 0, 1)
        east, north = east + share * along_east, north + share * along_north
        near = np.flatnonzero(east**2 + north**2 <= within_nm**2)
        return self.steps.select("mmsi", "time_s", "knots")[step[near]].with_columns(
            at=at[near],
            apart_nm=np.hypot(east[near], north[near]),
            east_nm=east[near],
            north_nm=north[near],
            course_deg=course_deg(along_east[near], along_north[near]),
            step_nm=step_nm[near],
        )

    @computed_once
    def _by_length(self) -> list[tuple[np.ndarray, KDTree, float]]:
        """So that a few long steps do not widen the search among the many short ones."""
        lat, lon, east, north = (
            self.steps[name].to_numpy() for name in ("lat", "lon", "east_nm", "north_nm")
        )
        middles, step_nm = points_nm(*moved(lat, lon, east / 2, north / 2)), np.hypot(east, north)
        length_class = np.ceil(np.log2(np.maximum(step_nm / SHORTEST_CLASS_NM, 1)) / 2).astype(np.intp)
        classes = (np.flatnonzero(length_class == each) for each in np.flatnonzero(np.bincount(length_class)))
        return [
            (
                its,
                KDTree(middles[its], 64, compact_nodes=False, balanced_tree=False),
                float(step_nm[its].max()),
            )
            for its in classes
        ]

    def usual_kn(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """The median of the ships' speeds round each position; NaN where too few have passed."""
        usual_kn = np.full(len(lat), np.nan)
        for grid in LANE_GRIDS:
            if len(at := np.flatnonzero(np.isnan(usual_kn))):
                ships, knots = self._in_cells(grid, lat[at], lon[at])
                usual_kn[at] = np.where(ships >= CUSTOM, knots, np.nan)
        return usual_kn

    def ships_round(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """How many ships have passed within a few miles of each position."""
        return self._in_cells(LANE_GRIDS[-1], lat, lon)[0]

    def _in_cells(self, grid: Grid, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of ships in each position's cell, and the median of their speeds."""
        if grid not in self._lanes:
            cells = grid.cells(self.steps["lat"].to_numpy(), self.steps["lon"].to_numpy())
            ships = self.steps.select("mmsi", "knots", cell=cells).group_by("cell", "mmsi").median()
            self._lanes[grid] = ships.group_by("cell").agg(pl.median("knots"), ships=pl.len())
        asked = pl.DataFrame({"cell": grid.cells(lat, lon)})
        found = asked.join(self._lanes[grid], "cell", "left", maintain_order="left")
        return found["ships"].fill_null(0).to_numpy(), found["knots"].to_numpy()
