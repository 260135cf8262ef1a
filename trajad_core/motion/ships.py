"""What kind of ship each is: by what it says of itself and, where it says nothing, by how it moves."""

import numpy as np
import polars as pl

from trajad_core.ais.steps import changes
from trajad_core.geo import distance_nm, wrap_deg
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.ranking import ORDINARY_LENGTH_M, SMALL_CRAFT_M
from trajad_core.units import UNDER_WAY_KN

PARTICULARS = pl.Schema({"name": pl.String(), "ship_type": pl.String(), "length": pl.Float32()})
SMALL_CRAFT = ("Fishing", "Tug", "Pilot", "Leisure", "Search and rescue", "Law enforcement")
WORKING_KN = 5.5  # trawls, dredges and survey gear are towed more slowly
WORKBOAT_RANGE_NM = 150  # a ship that goes farther is on a voyage
WORKING_SHARE = 0.25  # of its time on the move, and twice that for a ship that can go twice as fast
CROSSINGS_A_DAY = 2.5  # of its own waters: a ship that calls sails in and out, and a harbour boat to and fro
OWN_SHARE = 0.85  # a ship's own speed is one that it stays under for this share of its time on the move


def particulars_of(fixes: Fixes, heard: np.ndarray) -> pl.DataFrame:
    """By ship: `mmsi`, latest PARTICULARS, `first_heard, last_heard, own_kn, is_small, works_slowly`."""
    first = np.flatnonzero(changes(fixes.ship))
    last = np.append(first[1:], len(fixes)) - 1
    given = fixes.reports.select("mmsi", pl.selectors.by_name(PARTICULARS, require_all=False))
    latest = given[np.maximum.reduceat(fixes.row, first)].cast({pl.Categorical: pl.String})
    east_deg = wrap_deg(fixes.lon - fixes.lon[first][fixes.ship])  # so that the date line is no edge
    corners = (
        pick.reduceat(axis, first) for pick in (np.minimum, np.maximum) for axis in (fixes.lat, east_deg)
    )
    ships = pl.concat([PARTICULARS.to_frame(), latest], how="diagonal_relaxed").with_columns(
        ship=fixes.ship[first],
        first_heard=fixes.reports["time"].gather(np.minimum.reduceat(fixes.row, first)),
        last_heard=fixes.reports["time"].gather(np.maximum.reduceat(fixes.row, first)),
        range_nm=distance_nm(*corners),
        from_home_nm=np.where(fixes.sog[first] < UNDER_WAY_KN, fixes.miles(Stretches(first, last)), np.inf),
    )

    at = np.flatnonzero(heard & (fixes.step_kn > UNDER_WAY_KN))
    steps = {"ship": fixes.ship, "knots": fixes.step_kn, "hours": fixes.step_s / 3600, "time_s": fixes.time_s}
    knots, hours = pl.col("knots"), pl.col("hours")
    own_kn = knots.quantile(OWN_SHARE)
    moving = (
        pl.DataFrame({name: column[at] for name, column in steps.items()})
        .group_by("ship")
        .agg(
            own_kn=own_kn,
            is_slow=hours.filter(knots < WORKING_KN).sum()
            >= (WORKING_SHARE * hours.sum() * own_kn / WORKING_KN).clip(1),
            nm_a_day=(knots * hours).sum() / (pl.col("time_s") // (24 * 3600)).n_unique(),
        )
    )
    may_be_short = pl.col("length").fill_null(0) < ORDINARY_LENGTH_M
    may_be_boat = (
        (pl.col("ship_type").fill_null("Other") == "Other")
        & may_be_short
        & (pl.col("range_nm") < WORKBOAT_RANGE_NM)
        & pl.col("own_kn").is_not_null()
    )
    shuttles = pl.col("nm_a_day") >= CROSSINGS_A_DAY * pl.col("range_nm")
    came_home = CROSSINGS_A_DAY * pl.col("from_home_nm") < pl.col("range_nm")
    is_small = (
        pl.col("ship_type").is_in(SMALL_CRAFT)
        | pl.col("length").is_between(0, SMALL_CRAFT_M, "none")
        | may_be_boat & (pl.col("is_slow") | shuttles | came_home)
        | (pl.col("ship_type") == "Passenger") & may_be_short & shuttles  # a harbour ferry
    )
    return ships.join(moving, "ship", "left", maintain_order="left").select(
        *("mmsi", *PARTICULARS, "first_heard", "last_heard", "own_kn"),
        is_small=is_small.fill_null(False),
        works_slowly=may_be_boat & pl.col("is_slow"),
    )


# What a ship's draught says about cargo. It is typed in by the crew, and often late.

TYPED_WITHIN_S = 3 * 3600
CHANGED_M = 0.5  # less is fuel, trim or rounding
CARGO_M = 1.0  # more is cargo or ballast


def draught_m(fixes: Fixes, at: np.ndarray, seconds: float = 0) -> np.ndarray:
    """As it was given so many seconds after these fixes, or at the nearest time to that. NaN if never."""
    return fixes.take(fixes.reach(at, seconds, TYPED_WITHIN_S)).numbers("draught")


def change_text(before_m: float | None, after_m: float | None) -> str | None:
    """None unless it has changed."""
    if before_m is None or after_m is None or round(abs(after_m - before_m), 2) < CHANGED_M:
        return None
    return f"draught {before_m:.1f} m before, {after_m:.1f} m after"
