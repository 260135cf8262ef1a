"""Every stop of every ship, however short, and where other ships have stopped near a position."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core import geo
from trajad_core.ais.speeds import STEERAGE_KN
from trajad_core.events.fixes import Fixes, Stretches

LEAST_S = 4 * 60  # a ferry's call at a landing
SAME_HALT_NM = 0.2  # a ship that moves less in between, heard or not, has not left
STRAY_S = 6 * 60  # too short to leave and come back
LONGEST_SILENCE_S = 24 * 3600  # boats switch off overnight at their berth
UNDER_POWER_KN = 4.0  # a position that stands still at a higher reported speed is a frozen receiver
APPROACH_S = 30 * 60  # a large ship needs about half of it to lose its way
PASSING_KN = 5.0  # a slower ship is manoeuvring or fishing
LONGEST_HAUL_S = 2 * 3600  # a ship that comes slowly and stays longer has anchored
SPOTS = geo.Grid(0.1)
KEPT_OF_A_SHIP, KEPT_AT_A_SPOT = 3, 48  # more say nothing new, and would fill memory over a year
NEAREST = 256


def halts_in(fixes: Fixes, heard: np.ndarray, speeds_derived: np.ndarray) -> Stretches:
    """Among thinned fixes, whose `heard` steps say what the ship did. `speeds_derived` is by row."""
    stopped = heard & (fixes.step_kn < STEERAGE_KN)
    stopped &= speeds_derived[fixes.row] | ~(fixes.numbers("sog") > UNDER_POWER_KN)
    halts = Stretches.of_steps(stopped)
    breaks = halts.breaks()
    break_s = fixes.seconds(breaks)
    # Out and straight back is a stray position.
    moved_nm = np.where(break_s <= STRAY_S, fixes.miles(breaks), breaks.total(fixes.step_nm))
    halts = halts.joined((moved_nm < SAME_HALT_NM) & (break_s <= LONGEST_SILENCE_S))
    return halts.where(fixes.seconds(halts) >= LEAST_S)


def table_of(fixes: Fixes, halts: Stretches) -> pl.DataFrame:
    """`mmsi, lat, lon, start_s, end_s, approach_kn`, placed where the ship lay half-way through."""
    midway = (halts.first + halts.last) // 2
    approach = Stretches(fixes.reach(halts.first, -APPROACH_S, 2 * APPROACH_S), halts.first)
    return pl.DataFrame(
        {
            "mmsi": fixes.reports["mmsi"].gather(fixes.row[midway]).cast(pl.String),
            "lat": fixes.lat[midway],
            "lon": fixes.lon[midway],
            "start_s": fixes.time_s[halts.first],
            "end_s": fixes.time_s[halts.last],
            "approach_kn": fixes.knots(approach),  # 0 if it was not heard
        }
    )


def is_haul() -> pl.Expr:
    """A brief halt out of slow work, such as a trawler's to haul its net."""
    return (pl.col("approach_kn") < PASSING_KN) & (pl.col("end_s") - pl.col("start_s") < LONGEST_HAUL_S)


def few_at_each_spot(halts: pl.DataFrame) -> pl.DataFrame:
    """The earliest halts at each spot."""
    halts = halts.unique().sort("start_s", "mmsi", "end_s", "approach_kn")
    number = pl.int_range(pl.len())
    return (
        halts.with_columns(spot=SPOTS.cells(halts["lat"].to_numpy(), halts["lon"].to_numpy()))
        .filter(number.over("spot", "mmsi") < KEPT_OF_A_SHIP)
        .filter(number.over("spot") < KEPT_AT_A_SPOT)
        .drop("spot")
    )


def near(
    halts: pl.DataFrame, lat: np.ndarray, lon: np.ndarray, within_nm: float, most: int = NEAREST
) -> pl.DataFrame:
    """The nearest halts to each position, with its index as `at`, and `apart_nm`."""
    tree = KDTree(geo.points_nm(halts["lat"].to_numpy(), halts["lon"].to_numpy()))
    apart_nm, halt = tree.query(geo.points_nm(lat, lon), most, distance_upper_bound=within_nm)
    at, rank = np.nonzero(np.isfinite(apart_nm))
    return halts[halt[at, rank]].with_columns(at=at, apart_nm=apart_nm[at, rank])
