"""An index of the reports: one row for each ship, hour and trajectory, with where the ship was.

It is some tens of times smaller than the reports. It says which ships can have been near a spot, and gives
a ship's voyages and stays, without reading any report.
"""

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.steps import changes, runs

HOUR_MS = 3_600_000


def codes(column: pl.Series) -> np.ndarray:
    """Numbers that differ wherever the values of a Categorical do."""
    return column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def by_track(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows in order of ship and time, with those of ships that share an MMSI put apart."""
    return rows.sort(pl.col("mmsi").rle_id(), "track", maintain_order=True) if rows["track"].max() else rows


def hours_of(reports: pl.DataFrame) -> pl.DataFrame:
    """From reports in order of ship and time; in order of ship, track and time.

    `start, start_lat, start_lon` and `end, end_lat, end_lon` are the first and the last report, `south,
    north, west, east` the box round all, and `nm` the miles sailed between them.
    """
    reports = by_track(reports.select("mmsi", "track", "trajectory_id", "time", "lat", "lon"))
    first = changes(codes(reports["time"]) // HOUR_MS)
    for name in ("mmsi", "track", "trajectory_id"):
        first |= changes(codes(reports[name]))
    offsets = runs(first)
    starts, lat, lon = offsets[:-1], reports["lat"].to_numpy(), reports["lon"].to_numpy()
    step_nm = np.append(0, geo.distance_nm(lat[:-1], lon[:-1], lat[1:], lon[1:]))
    step_nm[starts] = 0
    ends = reports.select(end="time", end_lat="lat", end_lon="lon")[offsets[1:] - 1]
    return (
        reports[starts]
        .rename({"time": "start", "lat": "start_lat", "lon": "start_lon"})
        .with_columns(
            *ends,
            reports=np.diff(offsets).astype(np.uint32),
            nm=np.add.reduceat(step_nm, starts).astype(np.float32),
            south=np.minimum.reduceat(lat, starts),
            north=np.maximum.reduceat(lat, starts),
            west=np.minimum.reduceat(lon, starts),
            east=np.maximum.reduceat(lon, starts),
        )
    )
