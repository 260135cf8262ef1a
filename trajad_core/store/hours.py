"""An index of the reports: one row for each ship, hour and trajectory, with where the ship was.

It is some tens of times smaller than the reports. It says which ships can have been near a spot, and gives
a ship's voyages and stays, without reading any report.
"""

from pathlib import Path

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.options import Question
from trajad_core.ais.steps import changes, runs
from trajad_core.store.manifest import Manifest
from trajad_core.store.pieces import read_pieces
from trajad_core.store.sources import SOURCE, name_of
from trajad_core.words import position_text

HOUR_MS = 3_600_000
# A file is of a data set's waters if this share of its rows lies in or beside a cell with stored traffic.
WATERS_CELL_DEG, LEAST_SHARE_NEAR = 2, 0.01
FASTEST_PASSAGE_KN, LONGEST_PASSAGE_H = 25, 30 * 24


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


def refuse_other_waters(folder: Path, manifest: Manifest, rows: pl.DataFrame) -> None:
    """Raises a `Question` about the first file among these rows that lies far from all stored traffic."""

    def cell(lat: str, lon: str, north: int = 0, east: int = 0) -> pl.Expr:
        row, column = (pl.col(name).floordiv(WATERS_CELL_DEG).cast(pl.Int32) for name in (lat, lon))
        return ((row + north) * 360 + (column + east) % (360 // WATERS_CELL_DEG)).alias("cell")

    if rows.is_empty() or (rows := rows.drop_nulls("lat")).is_empty() or not (days := manifest.traffic_days):
        return
    far, own_day = rows.group_by(SOURCE, cell("lat", "lon")).len(), rows["time"][0].date()
    days.sort(key=lambda day: abs(day - own_day))
    for day in days:  # the first nearly always settles it
        stored = read_pieces(
            folder,
            manifest.days[day].pieces["hours"],
            lambda hours: hours.select("end_lat", "end_lon").unique(cell("end_lat", "end_lon")),
        )
        around = [cell("end_lat", "end_lon", north, east) for north in (-1, 0, 1) for east in (-1, 0, 1)]
        near = pl.col("cell").is_in(pl.concat(map(stored.select, around))["cell"].implode())
        far = far.filter((pl.col("len").filter(near).sum() < LEAST_SHARE_NEAR * pl.sum("len")).over(SOURCE))
        if far.is_empty():
            return
    hours = read_pieces(folder, manifest.days[days[0]].pieces["hours"])
    for source in sorted(far[SOURCE].unique()):
        if not _sailed_on(hours, its := rows.filter(pl.col(SOURCE) == source)):
            raise Question(
                f"{name_of(source)} is from other waters: its ships are round {_middle(its, 'lat', 'lon')}, "
                f"and this data set's round {_middle(hours, 'end_lat', 'end_lon')}. It has not been added.",
                "other_waters",
            )


def _sailed_on(hours: pl.DataFrame, rows: pl.DataFrame) -> bool:
    """Whether most ships of the rows are known, and can have sailed there: a fleet is followed anywhere."""
    ships = rows.unique("mmsi")
    known = ships.join(hours.unique("mmsi"), on="mmsi")
    nm = geo.distance_nm(*(known[name].to_numpy() for name in ("lat", "lon", "end_lat", "end_lon")))
    apart_h = (known["time"] - known["end"]).dt.total_hours().abs().to_numpy()
    return 2 * np.sum((nm <= FASTEST_PASSAGE_KN * apart_h) & (apart_h < LONGEST_PASSAGE_H)) > len(ships)


def _middle(rows: pl.DataFrame, lat: str, lon: str) -> str:
    return position_text(*rows.select(lat, lon).sort(lat).row(len(rows) // 2))
