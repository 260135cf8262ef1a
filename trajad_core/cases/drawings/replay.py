"""A case in motion: where its ship and the ships round it were at each moment."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.drawings.case_map import Sheet
from trajad_core.cases.review.evidence import Case, Evidence

MOST_SHIPS = 40
MOMENTS = 200  # positions kept per neighbour
OWN_MOMENTS = 1500
REACH = 0.6  # in map widths from the centre
LOST_AFTER_S = 1800  # a neighbour that is silent for longer is not drawn gliding between two reports


def replay(reports: pl.DataFrame, evidence: Evidence, sheet: Sheet) -> dict[str, Any]:
    """JSON for the time slider. Times are seconds from the track's start, and places are on `sheet`."""
    case, track = evidence.case, evidence.track
    start_s, duration_s = float(track.time_s[0]), float(track.time_s[-1] - track.time_s[0])
    own = pl.DataFrame({"t": track.time_s - start_s, "lat": track.lat, "lon": track.lon})
    own = _placed(own.with_columns(sog=track.sog_kn, cog=track.cog_deg), sheet)
    step_s = max(duration_s / MOMENTS, 20)
    others = _others(reports, start_s, duration_s, step_s, sheet)

    apart = np.hypot(
        *(others[axis].to_numpy() - np.interp(others["t"], own["t"], own[axis]) for axis in "xy")
    )
    namesake = pl.col("mmsi") == case["mmsi"]
    ships = (
        others.with_columns(apart=apart)
        .group_by("mmsi", "track", maintain_order=True)
        .agg("t", "x", "y", "sog", "cog", pl.col("name").drop_nulls().last(), pl.col("apart").min())
        .with_columns(involved=namesake | pl.col("mmsi").eq_missing(case["other_mmsi"]))
        .filter(~namesake | (pl.col("track") != _own_track(reports, case, track)))
        .sort(~pl.col("involved"), "apart")
    )
    shown = own.gather(np.unique(np.linspace(0, len(own) - 1, OWN_MOMENTS).astype(int)))
    return {
        "start_s": start_s,
        "duration_s": duration_s,
        "opens_at_s": (case["odd_start"] or case["start"]).timestamp() - start_s,
        "lost_after_s": max(LOST_AFTER_S, 3 * step_s),
        "own": shown.to_dict(as_series=False),
        "ships": ships.head(MOST_SHIPS).drop("track", "apart").to_dicts(),
        "ship_count": len(ships),
    }


def _others(
    reports: pl.DataFrame, start_s: float, duration_s: float, step_s: float, sheet: Sheet
) -> pl.DataFrame:
    """Reports on the sheet, moored ships' included, at most one per ship and step."""
    west, south, east, north = sheet.degrees(REACH)
    since, until = (
        datetime.fromtimestamp(s, UTC) for s in (start_s - LOST_AFTER_S, start_s + duration_s + LOST_AFTER_S)
    )
    name = pl.col("name") if "name" in reports.columns else pl.lit(None)
    near = (
        reports.lazy()
        .filter(pl.col("time").is_between(since, until), pl.col("lat").is_between(south, north))
        .filter((pl.col("lon") - west) % 360 <= east - west)
        .select(
            "mmsi",
            "track",
            "lat",
            "lon",
            "sog",
            "cog",
            name.alias("name"),
            t=pl.col("time").dt.epoch("ms") / 1000 - start_s,
        )
        .filter(pl.struct("mmsi", "track", pl.col("t") // step_s).is_first_distinct())
        .with_columns(pl.col("mmsi", "name").cast(pl.String))
    )
    return _placed(near.collect(), sheet)


def _own_track(reports: pl.DataFrame, case: Case, track: Trajectories) -> int:
    """Which of the ships that send on this MMSI is the case's own."""
    first_fix = (
        (pl.col("lat") == track.lat[0]) & (pl.col("lon") == track.lon[0]) & (pl.col("mmsi") == case["mmsi"])
    )
    return reports.lazy().filter(first_fix).select(pl.col("track").min()).collect().item()


def _placed(fixes: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    x, y = sheet.place(fixes["lat"].to_numpy(), fixes["lon"].to_numpy())
    return (
        fixes.drop("lat", "lon")
        .with_columns(x=x, y=y, cog=pl.col("cog").fill_null(0))
        .with_columns(
            pl.col("t", "x", "y", "cog").round().cast(pl.Int64),
            pl.col("sog").fill_null(0).cast(pl.Float64).round(1),
        )
    )
