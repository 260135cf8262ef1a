"""A case in motion: where its ship and the ships round it were at each moment."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.steps import silent_after_s
from trajad_core.cases.drawings.sheet import WIDTH, Sheet
from trajad_core.cases.review.evidence import Evidence
from trajad_core.geo import distance_nm, wrap_deg
from trajad_core.units import MOVING_KN

MOST_SHIPS = 40
MOMENTS = 200  # positions kept per neighbour
OWN_MOMENTS = 1500
NEAREST_WITHIN_NM = 12.0  # the nearest ship is looked for this far, also beyond the map
REACH = 0.6  # in map widths from the centre
LOST_AFTER_S = 1800  # a neighbour that is silent for longer is not drawn gliding between two reports


def replay(reports: pl.DataFrame, evidence: Evidence, sheet: Sheet) -> dict[str, Any]:
    """JSON for the time slider, with the ships on `sheet`. Times are seconds from the window's start."""
    case, track = evidence.case, evidence.track
    since, until = evidence.window
    start_s, duration_s = since.timestamp(), (until - since).total_seconds()
    own = pl.DataFrame({"t": track.time_s - start_s, "lat": track.lat, "lon": track.lon})
    own = _rounded(own.with_columns(sog=track.sog_kn, cog=track.cog_deg), sheet)
    step_s = max(duration_s / MOMENTS, 20)
    others = _others(reports, start_s, duration_s, step_s, sheet)

    own_lat, own_lon = (np.interp(others["t"], own["t"], own[axis]) for axis in ("lat", "lon"))
    apart = distance_nm(own_lat, own_lon, others["lat"].to_numpy(), others["lon"].to_numpy())
    namesake = pl.col("mmsi") == case["mmsi"]
    is_nearest = pl.col("apart") == pl.col("apart").min().over(pl.col("t") // step_s)
    ships = (
        others.with_columns(apart=apart)
        .filter(~namesake | (pl.col("track") != evidence.sender))
        .with_columns(is_nearest=is_nearest)
        .group_by("mmsi", "track", maintain_order=True)
        .agg(
            *("t", "lat", "lon", "sog", "cog"),
            pl.col("name").drop_nulls().last(),
            pl.col("apart").min(),
            pl.col("is_nearest").any(),
        )
        .with_columns(involved=pl.col("mmsi").is_in(case["ships"]))
        .sort(~pl.col("involved"), ~pl.col("is_nearest"), "apart")
    )
    # Any that is ever the nearest is drawn, however many there are, as the page names it.
    drawn = ships.filter(pl.col("involved") | pl.col("is_nearest") | (pl.int_range(pl.len()) < MOST_SHIPS))
    shown = own.gather(np.unique(np.linspace(0, len(own) - 1, OWN_MOMENTS).astype(int)))
    return {
        "start_s": start_s,
        "duration_s": duration_s,
        "opens_at_s": evidence.odd_spans[0][0].timestamp() - start_s if evidence.odd_spans else 0,
        "lost_after_s": max(LOST_AFTER_S, 3 * step_s),
        "silent_after_s": silent_after_s(shown["t"].to_numpy()),
        "moving_kn": MOVING_KN,
        "own": shown.to_dict(as_series=False),
        "ships": drawn.drop("track", "apart", "is_nearest").to_dicts(),
        "ship_count": len(ships),
        "nearest_within_nm": NEAREST_WITHIN_NM,
    }


def _others(
    reports: pl.DataFrame, start_s: float, duration_s: float, step_s: float, sheet: Sheet
) -> pl.DataFrame:
    """Reports on and round the sheet, moored ships' included, at most one per ship and step."""
    west, south, east, north = sheet.degrees(REACH + NEAREST_WITHIN_NM * sheet.units_per_nm / WIDTH)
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
    return _rounded(near.collect(), sheet)


def _rounded(fixes: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """Longitudes run on past 180°, so that the browser can interpolate them."""
    return fixes.with_columns(
        pl.col("t", "cog").fill_null(0).round().cast(pl.Int64),
        pl.col("sog").fill_null(0).cast(pl.Float64).round(1),
        pl.col("lat").round(5),
        lon=(sheet.lon + wrap_deg(fixes["lon"].to_numpy() - sheet.lon)).round(5),
    )
